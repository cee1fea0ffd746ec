"""Which trials train, calibrate and test each fold, and what a reader must know of that split."""

from dataclasses import dataclass

import numpy as np

from dorf._util.types import Indices
from dorf.datasets import Dataset
from dorf.datasets.dataset import MAX_CLASSES
from dorf.datasets.names import abbreviate, numbered
from dorf.errors import DorfError
from dorf.evaluation.protocols import Partition, Protocol, ranks


@dataclass(frozen=True)
class HeldOut:
    """The positions of one person, room or day that a fold's model has not seen."""

    unit: int
    calibration: Indices
    test: Indices


@dataclass(frozen=True)
class Fold:
    """The positions that train one model, and all that it is tested on."""

    train: Indices
    held_out: list[HeldOut]


class Split:
    """A protocol applied to a data set.

    Of each held-out unit, the earliest ``max(calibrate)`` trials of each label are never tested, so that
    every size of calibration is scored on the same trials. ``overlaps`` are pairs of positions that share
    frames: no such pair stands on both sides.
    """

    def __init__(
        self,
        dataset: Dataset,
        protocol: Protocol,
        calibrate: tuple[int, ...],
        overlaps: Indices | None = None,
    ) -> None:
        self.calibrate = calibrate
        self.most_calibration = max(calibrate, default=0)
        self.classes, self.labels = numbered(dataset.labels)
        partitions = protocol.partitions(dataset)
        self.unit, values = protocol.units(dataset)
        self.unit_names, self.units = numbered(values)
        self._has_people = all(dataset.subjects)
        self.people = numbered(dataset.subjects)[1] if any(dataset.subjects) else self.units
        self._check_classes()
        self.ranks = np.zeros(len(dataset), np.intp)
        """How many held-out trials of the same unit and label came before each."""
        for _, test in partitions:
            self.ranks[test] = ranks(self.units[test] * len(self.classes) + self.labels[test])
        self._overlaps = np.empty((0, 2), np.intp) if overlaps is None else overlaps
        self.folds = [self._fold(partition) for partition in partitions]
        self.held_out = [held for fold in self.folds for held in fold.held_out]
        self.tested = np.sort(np.concatenate([held.test for held in self.held_out]))
        self._purged = any(len(f.train) < len(p.train) for f, p in zip(self.folds, partitions, strict=True))
        self._check_folds()

    @property
    def new_people(self) -> bool:
        """Whether it is known that nobody is both trained on and tested."""
        return self._has_people and self.keeps_apart(self.people)

    def keeps_apart(self, values: Indices) -> bool:
        """Whether no fold has the same one of the trials' ``values`` in training and in testing."""
        pairs = ((fold.train, held.test) for fold in self.folds for held in fold.held_out)
        return not any(np.isin(values[test], values[train]).any() for train, test in pairs)

    @property
    def majority(self) -> float:
        """The mean accuracy of the best constant answer."""
        units = self.units[self.tested]
        shares = np.bincount(self.labels[self.tested], 1 / np.bincount(units)[units])
        return float(shares.max() / shares.sum())

    def halves(self, seed: int) -> Indices:
        """Each tested trial's half, for adapting: ``n`` and ``n ^ 1`` are the two of one person.

        Labels play no part in it.
        """
        shuffled = np.random.default_rng(seed).permutation(self.tested)
        halves = 2 * self.people
        for held in self.held_out:
            own = shuffled[np.isin(shuffled, held.test)]
            halves[own] += ranks(self.people[own]) % 2
        return halves

    def notes(self) -> list[str]:
        """The ways in which this split could be misread."""
        notes = []
        if not self.new_people:
            are = "are" if self._has_people else "may be"
            notes.append(
                f"The same people {are} on both sides of this split, so it says nothing of new people."
            )
        if self._purged:
            notes.append("Some trials share frames. None was trained on while another of them was tested.")
        unseen = sorted({label for fold in self.folds for label in self._unseen(fold)})
        if unseen and not self.calibrate:
            names = abbreviate(self.classes[label] for label in unseen)
            notes.append(
                f"Labels that a fold's training lacks cannot be learned, and count as errors: {names}."
            )
        untested = [
            f"{self.classes[label]} of {self.unit_names[held.unit]}"
            for held in self.held_out
            for label in np.setdiff1d(self.labels[held.calibration], self.labels[held.test])
        ]
        if untested:
            notes.append(f"Not tested, since all their trials went to calibration: {abbreviate(untested)}.")
        if self.majority > 1.2 / len(self.classes):
            notes.append(f"The labels are unbalanced: one constant answer scores {self.majority:.1%}.")
        return notes

    def _fold(self, partition: Partition) -> Fold:
        held_out = []
        for unit in np.unique(self.units[partition.test]).tolist():
            own = partition.test[self.units[partition.test] == unit]
            early = self.ranks[own] < self.most_calibration
            held_out.append(HeldOut(unit, own[early], self._apart(own[~early], own[early])))
        return Fold(self._apart(partition.train, partition.test), held_out)

    def _apart(self, positions: Indices, others: Indices) -> Indices:
        """The ``positions`` that share no frames with ``others``."""
        return positions[~np.isin(positions, self._overlaps[:, ::-1][np.isin(self._overlaps, others)])]

    def _unseen(self, fold: Fold) -> list[int]:
        tested = np.concatenate([self.labels[held.test] for held in fold.held_out])
        return list(np.setdiff1d(tested, self.labels[fold.train]))

    def _check_classes(self) -> None:
        if len(self.classes) < 2:
            raise DorfError(f"at least two labels are needed, but every usable trial is {self.classes[0]!r}")
        if len(self.classes) > MAX_CLASSES:
            raise DorfError(
                f"label has {len(self.classes):,} values ({abbreviate(self.classes)}); "
                f"the limit is {MAX_CLASSES:,}"
            )

    def _check_folds(self) -> None:
        pairs = [(fold.train, held) for fold in self.folds for held in fold.held_out]
        for train, held in pairs:
            if not len(train):
                raise DorfError(f"every trial shares something with {self._title(held)}, so none can train")
        learnable = (np.isin(self.labels[held.test], self.labels[train]).any() for train, held in pairs)
        if not self.calibrate and not any(learnable):
            raise DorfError(
                f"no label is shared by training and testing, so no held-out trial could be recognised. "
                f"The labels are {abbreviate(self.classes)}; check the pattern and the split"
            )
        for train, held in pairs:
            if len(np.unique(self.labels[train])) < 2:
                raise DorfError(f"without {self._title(held)} only one label is left to train on")
            if not len(held.test):
                raise DorfError(
                    f"calibrating on {self.most_calibration} trials per label leaves none to test for "
                    f"{self._title(held)}, which has at most {self.ranks[held.calibration].max() + 1}"
                )

    def _title(self, held: HeldOut) -> str:
        return f"{self.unit} {self.unit_names[held.unit]!r}"
