"""Which trials train, calibrate and test each fold, and what a reader must know of that split."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dorf.datasets import Dataset
from dorf.datasets.dataset import MAX_CLASSES
from dorf.datasets.names import abbreviate, in_order
from dorf.errors import DorfError

MAX_FOLDS = 500

Positions = NDArray[np.intp]


@dataclass(frozen=True)
class Fold:
    """Positions in the data set."""

    name: str
    train: Positions
    calibration: Positions
    test: Positions


class Split:
    """Each value of the field ``by`` is held out in turn.

    With ``calibrate``, its earliest trials of each label adapt the model, and only the later ones are tested.
    """

    def __init__(self, dataset: Dataset, by: str, calibrate: int | None) -> None:
        self.by = by
        self.calibrate = calibrate or 0
        self.classes, self.labels = _numbered(dataset.labels)
        self._names, self._groups = _numbered(dataset.field(by))
        self._has_people = "subject" in dataset.field_names
        self.people = _numbered(dataset.subjects)[1] if self._has_people else self._groups
        self._check_counts()
        self._early = _ranks(self._groups * len(self.classes) + self.labels) < self.calibrate
        self._counts = np.zeros((len(self._names), len(self.classes)), int)
        np.add.at(self._counts, (self._groups, self.labels), 1)
        self._check_folds()

    def folds(self) -> list[Fold]:
        folds = []
        for group, name in enumerate(self._names):
            held = self._groups == group
            parts = (~held, held & self._early, held & ~self._early)
            folds.append(Fold(name, *map(np.flatnonzero, parts)))
        return folds

    @property
    def new_people(self) -> bool:
        """Whether it is known that nobody is both trained on and tested."""
        pairs = np.unique(self.people * len(self._names) + self._groups)
        return self._has_people and len(pairs) == len(np.unique(self.people))

    @property
    def majority(self) -> float:
        """The mean accuracy of the best constant answer."""
        tested = np.maximum(self._counts - self.calibrate, 0)
        return float((tested / tested.sum(axis=1, keepdims=True)).mean(axis=0).max())

    def notes(self) -> list[str]:
        """The ways in which this split could be misread."""
        notes = []
        if not self.new_people:
            are = "are" if self._has_people else "may be"
            notes.append(
                f"The same people {are} on both sides of this split by {self.by}, so it says nothing of new "
                f"people. If trials of one sitting are on both sides too, the still room gives labels away."
            )
        private = [
            self.classes[label] for label in np.flatnonzero(np.count_nonzero(self._counts, axis=0) == 1)
        ]
        if private and not self.calibrate:
            notes.append(
                f"Labels that only one {self.by} has cannot be learned from the others, and count as errors: "
                f"{abbreviate(private)}."
            )
        few = np.argwhere((self._counts > 0) & (self._counts <= self.calibrate))
        if len(few):
            pairs = abbreviate(f"{self.classes[label]} of {self._names[group]}" for group, label in few)
            notes.append(f"Not tested, since all their trials went to calibration: {pairs}.")
        if self.majority > 1.2 / len(self.classes):
            notes.append(f"The labels are unbalanced: one constant answer scores {self.majority:.1%}.")
        return notes

    def _check_counts(self) -> None:
        if len(self._names) < 2:
            what = "people" if self.by == "subject" else f"values of {self.by}"
            raise DorfError(
                f"a split by {self.by} needs at least two {what}, but the usable trials have only "
                f"{abbreviate(map(repr, self._names)) or 'none'}. One person's data can be split by "
                f"another field, as with --by day"
            )
        if len(self.classes) < 2:
            raise DorfError(f"at least two labels are needed, but every usable trial is {self.classes[0]!r}")
        for field, names, most in ((self.by, self._names, MAX_FOLDS), ("label", self.classes, MAX_CLASSES)):
            if len(names) > most:
                raise DorfError(
                    f"{field} has {len(names):,} values ({abbreviate(names)}); the limit is {most:,}"
                )

    def _check_folds(self) -> None:
        if not self.calibrate and np.count_nonzero(self._counts, axis=0).max() < 2:
            raise DorfError(
                f"no label is shared by two values of {self.by}, so no held-out trial could be recognised. "
                f"The labels are {abbreviate(self.classes)}; check the pattern and --by"
            )
        for name, counts, others in zip(
            self._names, self._counts, self._counts.sum(0) - self._counts, strict=True
        ):
            if np.count_nonzero(others) < 2:
                raise DorfError(f"without {self.by} {name!r} only one label is left to train on")
            if counts.max() <= self.calibrate:
                raise DorfError(
                    f"calibrating on {self.calibrate} trials per label leaves none to test for {self.by} "
                    f"{name!r}, which has at most {counts.max()}"
                )


def _numbered(values: NDArray[np.str_]) -> tuple[list[str], Positions]:
    names = in_order(values.tolist())
    numbers = {name: number for number, name in enumerate(names)}
    return names, np.array([numbers[value] for value in values.tolist()], np.intp)


def _ranks(kinds: Positions) -> Positions:
    """How many earlier items are of the same kind."""
    seen: Counter[int] = Counter()
    ranks = np.empty_like(kinds)
    for position, kind in enumerate(kinds.tolist()):
        ranks[position] = seen[kind]
        seen[kind] += 1
    return ranks
