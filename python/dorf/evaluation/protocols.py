"""The named ways to split a data set. Each is also a cross-validator for scikit-learn."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dorf._util.checks import check_int
from dorf._util.types import Indices
from dorf.datasets import Dataset, Trial
from dorf.datasets.names import abbreviate, canonical_name, numbered
from dorf.datasets.order import check_order_is_known, recording_order
from dorf.datasets.roles import TEST, TRAIN, VALIDATION, is_split, split_role
from dorf.datasets.trial import InMemory
from dorf.errors import DorfError

MAX_FOLDS = 500


class Partition(NamedTuple):
    """The positions of the trials that train one model, and of those that test it."""

    train: Indices
    test: Indices


class Statement(NamedTuple):
    """A protocol in words."""

    summary: str
    shows: str
    does_not_show: str


class Protocol(ABC):
    """Which trials are held out together. No trial is tested twice."""

    @property
    @abstractmethod
    def fields(self) -> tuple[str, ...]:
        """The fields whose values must not cross from training to testing."""

    @abstractmethod
    def partitions(self, dataset: Dataset) -> list[Partition]:
        """Raises ``DorfError`` if the data set cannot be split this way."""

    @abstractmethod
    def units(self, dataset: Dataset) -> tuple[str, NDArray[np.str_]]:
        """What gets a score of its own, such as ``subject``, and each trial's value of it."""

    @abstractmethod
    def statement(self, new_people: bool) -> Statement:
        """``new_people`` is whether nobody turned out to be on both sides."""

    def split(
        self, X: Any, y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Iterator[Partition]:
        """scikit-learn's interface. ``X`` is a ``Dataset``, or ``groups`` has a column for each field."""
        return iter(self.partitions(self._table(X, y, groups)))

    def get_n_splits(self, X: Any = None, y: ArrayLike | None = None, groups: ArrayLike | None = None) -> int:
        """How many models ``split`` asks for."""
        return len(list(self.split(X, y, groups)))

    def get_metadata_routing(self) -> Any:
        """Asks scikit-learn for ``groups``."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        request.split.add_request(param="groups", alias=True)
        return request

    def _table(self, X: Any, y: ArrayLike | None, groups: ArrayLike | None) -> Dataset:
        if not isinstance(X, Dataset):
            rows = next((part for part in (groups, y, X) if part is not None), None)
            if rows is None or (groups is None and self.fields):
                raise DorfError(f"{self} needs a Dataset, or groups with each trial's {_and(self.fields)}")
            X = Dataset(Trial(f"trial {at}", {}, InMemory(())) for at in range(np.shape(rows)[0]))
        fields = self.fields or ("subject",)
        columns = [] if groups is None else list(np.asarray(groups, object).reshape(len(X), -1).T)
        if len(columns) not in (0, len(fields)):
            raise DorfError(f"groups must have a column for {_and(fields)}, got {len(columns)}")
        return X.with_fields(label=y, **dict(zip(fields, columns, strict=False)))


@dataclass(frozen=True)
class HoldOut(Protocol):
    """Each value of the field ``by`` is tested in turn, after training on the others.

    With several fields each combination is tested, after training on the trials that share none of its
    values. With ``folds``, the values are dealt into that many groups, to train fewer models.

    >>> cross_val_score(dorf.Recognizer(), data, data.labels, cv=HoldOut(("subject", "room")))
    """

    by: str | Sequence[str] = "subject"
    folds: int | None = None

    def __post_init__(self) -> None:
        if self.folds is not None:
            check_int(self.folds, "folds", 2, MAX_FOLDS)
        if len(self.fields) > 1 and self.folds:
            raise DorfError("folds group the values of one field; with several, each combination is a fold")

    @property
    def fields(self) -> tuple[str, ...]:
        names = list(self.by) if np.iterable(self.by) and not isinstance(self.by, str) else [self.by]
        parts = [part for name in names if isinstance(name, str) for part in name.lower().split(",")]
        if not parts or not all(isinstance(name, str) for name in names) or not all(map(str.strip, parts)):
            raise DorfError(f"by must name a field or several, as in 'subject,room'; got {self.by!r}")
        return tuple(dict.fromkeys(map(str.strip, parts)))

    def partitions(self, dataset: Dataset) -> list[Partition]:
        table = np.stack([self._numbers(dataset, field) for field in self.fields], axis=1)
        combinations = np.unique(table, axis=0)
        if len(combinations) > MAX_FOLDS:
            raise DorfError(
                f"a split by {_and(self.fields)} gives {len(combinations):,} folds; the limit is {MAX_FOLDS}"
            )
        masks = (((table != held).all(axis=1), (table == held).all(axis=1)) for held in combinations)
        return [Partition(*map(np.flatnonzero, pair)) for pair in masks]

    def units(self, dataset: Dataset) -> tuple[str, NDArray[np.str_]]:
        rows = zip(*map(dataset.field, self.fields), strict=True)
        return _and(self.fields), np.array([" / ".join(row) for row in rows], str)

    def statement(self, new_people: bool) -> Statement:
        what = _and(self.fields)
        if len(self.fields) > 1:
            summary = f"Each combination of {what} was held out in turn, and no training trial shared either"
        else:
            summary = f"Each {what} was held out " + (
                f"in one of {self.folds} folds" if self.folds else "in turn"
            )
        if self.fields == ("trial",):
            summary += ", so the trials recorded just before and after it were trained on"
            return Statement(
                summary,
                "that a trial resembles its neighbours in time, which the still room alone can achieve",
                "accuracy on another day or for a new person; --folds keeps neighbours together",
            )
        if new_people and "subject" not in self.fields:
            return Statement(
                f"{summary}. The people differ too, as nobody is on both sides",
                f"accuracy for a new {' and a new '.join(self.fields)} and a new person at once",
                f"the effect of a new {what} alone, which the data cannot tell from that of a new person",
            )
        others = "rooms or radios" if new_people else "new people, or for rooms or radios"
        shows = "accuracy for a new " + " and a new ".join(self.fields).replace("subject", "person")
        at_once = " at once" * (len(self.fields) > 1)
        return Statement(summary, shows + at_once, f"accuracy for {others} unlike any in the data")

    def _numbers(self, dataset: Dataset, field: str) -> Indices:
        names, numbers = numbered(dataset.field(field))
        if len(names) < (self.folds or 2):
            what = "people" if field == "subject" else f"values of {field}"
            raise DorfError(
                f"a split by {field} needs at least {self.folds or 'two'} {what}, but the usable trials have "
                f"only {abbreviate(map(repr, names)) or 'none'}. One person's data can be split in the order "
                f"of recording, as with --folds 5, or by another field, as with --by day"
            )
        return numbers % self.folds if self.folds else numbers


@dataclass(frozen=True)
class InOrder(Protocol):
    """Each person alone: their trials of each label are cut into ``folds`` blocks in the order of recording.

    Each block is tested after training on that person's other blocks.

    >>> train, test = next(InOrder(5).split(data))
    """

    folds: int = 5

    def __post_init__(self) -> None:
        check_int(self.folds, "folds", 2, MAX_FOLDS)

    @property
    def fields(self) -> tuple[str, ...]:
        return ()

    def partitions(self, dataset: Dataset) -> list[Partition]:
        people, blocks = numbered(dataset.subjects)[1], self._blocks(dataset)
        pairs = [(person, block) for person in np.unique(people) for block in range(self.folds)]
        if len(pairs) > MAX_FOLDS:
            raise DorfError(
                f"{self.folds} folds for each person make {len(pairs):,}; the limit is {MAX_FOLDS}"
            )
        partitions = []
        for person, block in pairs:
            own, held = people == person, blocks == block
            if not (own & held).any():
                who = dataset.subjects[own][0] or "the data set"
                raise DorfError(
                    f"{who} has fewer than {self.folds} trials of each label; ask for fewer folds"
                )
            partitions.append(Partition(np.flatnonzero(own & ~held), np.flatnonzero(own & held)))
        return partitions

    def units(self, dataset: Dataset) -> tuple[str, NDArray[np.str_]]:
        if len(np.unique(dataset.subjects)) > 1:
            return "subject", dataset.subjects
        return "fold", (self._blocks(dataset) + 1).astype(str)

    def statement(self, new_people: bool) -> Statement:
        return Statement(
            f"Each person's own trials were split into {self.folds} folds, in the order of recording",
            "accuracy for a person who trained the model, in the same sittings",
            "accuracy for a new person or on a later day",
        )

    def _blocks(self, dataset: Dataset) -> Indices:
        check_order_is_known(dataset)
        order = recording_order(dataset)
        names, labels = numbered(dataset.labels)
        series = numbered(dataset.subjects)[1] * len(names) + labels
        blocks = np.empty(len(dataset), np.intp)
        blocks[order] = ranks(series[order]) * self.folds // np.bincount(series)[series[order]]
        return blocks


@dataclass(frozen=True)
class CrossDataset(Protocol):
    """One model is tested on the trials whose field ``by`` is ``test``, after training on all others.

    >>> train, test = next(CrossDataset("office").split(lab + office))
    """

    test: str
    by: str = "dataset"

    @property
    def fields(self) -> tuple[str, ...]:
        return (self.by.strip().lower(),)

    def partitions(self, dataset: Dataset) -> list[Partition]:
        names, numbers = numbered(dataset.field(self.by))
        wanted = canonical_name(self.by, str(self.test))
        held = np.array([canonical_name(self.by, name) == wanted for name in names], bool)[numbers]
        if held.all() or not held.any():
            raise DorfError(
                f"testing on {self.test!r} needs usable trials of it and of another {self.by}, but there are "
                f"only those of {abbreviate(map(repr, names))}"
            )
        return [Partition(np.flatnonzero(~held), np.flatnonzero(held))]

    def units(self, dataset: Dataset) -> tuple[str, NDArray[np.str_]]:
        if all(dataset.subjects[self.partitions(dataset)[0].test]):
            return "subject", dataset.subjects
        return "data set", dataset.field(self.by)

    def statement(self, new_people: bool) -> Statement:
        return Statement(
            "One model was trained, and tested on another data set",
            "how training carries over to that data set's rooms, radios and ways of performing",
            "which of those differences costs the accuracy",
        )


@dataclass(frozen=True)
class PredefinedSplit(Protocol):
    """One model is trained on the trials whose field ``split`` is ``train``, and tested on those of ``test``.

    Validation trials are tested only if there are no test trials.

    >>> train, test = next(PredefinedSplit().split(data))
    """

    @property
    def fields(self) -> tuple[str, ...]:
        return ("split",)

    @staticmethod
    def applies_to(dataset: Dataset) -> bool:
        return "split" in dataset.field_names and is_split(dataset.field("split").tolist())

    def partitions(self, dataset: Dataset) -> list[Partition]:
        names, numbers = numbered(dataset.field("split"))
        if not is_split(names):
            raise DorfError(
                f"the field split needs usable trials of both train and test, but there are only those of "
                f"{abbreviate(map(repr, names))}"
            )
        roles = np.array([split_role(name) for name in names], object)[numbers]
        tested = TEST if TEST in roles else VALIDATION
        return [Partition(np.flatnonzero(roles == TRAIN), np.flatnonzero(roles == tested))]

    def units(self, dataset: Dataset) -> tuple[str, NDArray[np.str_]]:
        return "split", dataset.field("split")

    def statement(self, new_people: bool) -> Statement:
        return Statement(
            "One model was trained and tested on the data set's own split",
            "accuracy on that split's test trials"
            + (", whose people were not trained on" if new_people else ""),
            "accuracy for other " + ("rooms or radios" if new_people else "people, rooms or days"),
        )


def ranks(kinds: Indices) -> Indices:
    """How many earlier items are of the same kind."""
    order = np.argsort(kinds, kind="stable")
    counts = np.empty_like(kinds)
    counts[order] = np.arange(len(kinds)) - np.searchsorted(kinds[order], kinds[order])
    return counts


def _and(fields: Sequence[str]) -> str:
    return " and ".join(fields)
