"""A lazy sequence of trials."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from numbers import Integral
from pathlib import Path
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dorf._util.notebook import html_table
from dorf.capture import Capture, Recording
from dorf.datasets.agreement import read_alike
from dorf.datasets.names import abbreviate, canonical_name, in_order, respellings
from dorf.datasets.simulated import are_marked_simulated
from dorf.datasets.trial import Files, InMemory, Skipped, Trial
from dorf.errors import DorfError

MAX_TRIALS = 1_000_000
MAX_CLASSES = 1000
MAX_NAME_LENGTH = 255
_MOST_DISPLAYED = 30

Selection = slice | Sequence[int] | NDArray[Any] | tuple[Any, ...]


class Dataset(Sequence[Trial]):
    """Trials, each person's trials of a label in the order of recording. Files are read only when needed.

    An integer selects a ``Trial``; a slice, a mask or an array of positions selects a ``Dataset``.

    >>> data = load_dataset("recordings")
    >>> (capture,) = data[data.labels == "circle"][0].load()
    """

    def __init__(
        self,
        trials: Iterable[Trial],
        *,
        skipped: Iterable[Skipped] = (),
        notes: Iterable[str] = (),
        simulated: bool = False,
        name: str = "",
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self._trials = list(trials)
        self.skipped = tuple(skipped)
        """Files that did not become trials. Those that cannot be read show later, when they are used."""
        self.notes = tuple(notes)
        """What the user should know of how the data set was put together."""
        self.simulated = simulated
        self.name = name
        self.options = dict(options or {})
        """What it was loaded with, for a report."""

    @classmethod
    def from_arrays(
        cls,
        csi: Any,
        labels: ArrayLike | None = None,
        subjects: ArrayLike | None = None,
        *,
        rate_hz: float | None = None,
        carrier_hz: float | None = None,
        subcarriers: ArrayLike | None = None,
        fields: Mapping[str, ArrayLike] | None = None,
        simulated: bool = False,
    ) -> "Dataset":
        """From a (trial, link, subcarrier, time) array, or a list of any lengths. Real means amplitudes."""
        if isinstance(csi, np.ndarray) and csi.dtype != object and csi.ndim != 4:
            raise DorfError(f"csi must be shaped (trial, link, subcarrier, time), got shape {csi.shape}")
        captures = []
        for index, trial in enumerate(csi):
            try:
                captures.append(
                    Capture.from_array(trial, rate_hz=rate_hz, carrier_hz=carrier_hz, subcarriers=subcarriers)
                )
            except DorfError as error:
                raise DorfError(f"trial {index}: {error}") from None
        return cls.from_captures(captures, labels, subjects, fields=fields, simulated=simulated)

    @classmethod
    def from_captures(
        cls,
        captures: Iterable[Capture | Recording | Trial | str | os.PathLike[str]],
        labels: ArrayLike | None = None,
        subjects: ArrayLike | None = None,
        *,
        fields: Mapping[str, ArrayLike] | None = None,
        simulated: bool = False,
    ) -> "Dataset":
        """From a capture, a path or a tuple of several receivers' captures for each trial."""
        trials = [_as_trial(item, index) for index, item in enumerate(captures)]
        if not trials:
            raise DorfError("there are no trials")
        columns = {**(fields or {}), "label": labels, "subject": subjects}
        (trials,), notes = ([trials], []) if labels is None else read_alike([trials])
        simulated = simulated or are_marked_simulated(trials)
        return cls(trials, notes=notes, simulated=simulated).with_fields(**columns)

    def with_fields(self, **columns: ArrayLike | None) -> "Dataset":
        """The same trials, with these fields added or replaced: one value per trial."""
        given = {name.lower(): self._column(name, v) for name, v in columns.items() if v is not None}
        trials = [
            replace(trial, fields={**trial.fields, **{name: values[index] for name, values in given.items()}})
            for index, trial in enumerate(self)
        ]
        trials, notes = unify_spellings(trials)
        return self.with_trials(trials, notes)

    def with_trials(self, trials: Iterable[Trial], notes: Iterable[str] = ()) -> "Dataset":
        """Other trials under this data set's name, options and notes, to which ``notes`` are added."""
        return Dataset(
            trials,
            skipped=self.skipped,
            notes=(*self.notes, *notes),
            simulated=self.simulated,
            name=self.name,
            options=self.options,
        )

    def join(self, *others: "Dataset") -> "Dataset":
        """One data set of all their trials, with each trial's origin in the field ``dataset``.

        A person or label of the same name is the same in all. ``a + b`` is ``a.join(b)``.
        """
        if not others:
            return self
        parts = [self, *others]
        taken = {trial.fields["dataset"] for part in parts for trial in part if "dataset" in trial.fields}
        trials: list[Trial] = []
        skipped: list[Skipped] = []
        options: dict[str, Any] = {}
        for part, title in zip(parts, _titles(parts, taken), strict=True):
            prefix = f"{title}/" if title else ""
            trials += [Trial(prefix + t.name, {"dataset": title, **t.fields}, t.source) for t in part]
            skipped += [Skipped(prefix + path, reason) for path, reason in part.skipped]
            options |= {prefix + name: value for name, value in part.options.items()}
        trials, notes = unify_spellings(trials)
        return Dataset(
            trials,
            skipped=skipped,
            notes=dict.fromkeys([*(note for part in parts for note in part.notes), *notes]),
            simulated=any(part.simulated for part in parts),
            name=" + ".join(part.name for part in parts if part.name),
            options=options,
        )

    @property
    def field_names(self) -> tuple[str, ...]:
        """The fields that the trials have."""
        return tuple(dict.fromkeys(name for trial in self for name in trial.fields))

    def field(self, name: str) -> NDArray[np.str_]:
        """Each trial's value of a field; empty where a trial has none."""
        key = name.strip().lower()
        if self._trials and not any(key in trial.fields for trial in self):
            fix = f"Name it as {{{key}}} in the pattern, as a column of the manifest, or beside the arrays"
            if key == "receiver":
                fix = "That name joins files into one trial; under another, each file is a trial of its own"
            raise DorfError(
                f"the data set has no field {name!r}; it has {', '.join(self.field_names) or 'none'}. {fix}"
            )
        values = [trial.fields.get(key, "") for trial in self]
        if max(map(len, values), default=0) > MAX_NAME_LENGTH:
            raise DorfError(f"the field {name!r} has a value longer than {MAX_NAME_LENGTH} characters")
        return np.array(values, dtype=str)

    @property
    def labels(self) -> NDArray[np.str_]:
        """Each trial's class."""
        return self.field("label")

    @property
    def subjects(self) -> NDArray[np.str_]:
        """Each trial's person; empty where nobody is named."""
        return self.field("subject") if "subject" in self.field_names else np.full(len(self), "")

    @property
    def shape(self) -> tuple[int]:
        """With a shape, scikit-learn selects folds by indexing, and they stay data sets."""
        return (len(self),)

    def __add__(self, other: "Dataset") -> "Dataset":
        return self.join(other) if isinstance(other, Dataset) else NotImplemented

    def __len__(self) -> int:
        return len(self._trials)

    def __iter__(self) -> Iterator[Trial]:
        return iter(self._trials)

    @overload
    def __getitem__(self, index: int | np.integer) -> Trial: ...
    @overload
    def __getitem__(self, index: Selection) -> "Dataset": ...
    def __getitem__(self, index: Any) -> "Trial | Dataset":
        if isinstance(index, Integral):
            return self._trials[index]
        return self.with_trials(select(self._trials, index))

    def __repr__(self) -> str:
        return f"<Dataset of {len(self):,} trials with fields {', '.join(self.field_names) or 'none'}>"

    def _repr_html_(self) -> str:
        """The trials of each person and label."""
        pairs = Counter((trial.fields.get("subject", ""), trial.fields.get("label", "")) for trial in self)
        people, labels = (in_order(pair[side] for pair in pairs) for side in (0, 1))
        is_cut = max(len(people), len(labels)) > _MOST_DISPLAYED
        people, labels = people[:_MOST_DISPLAYED], labels[:_MOST_DISPLAYED]
        sentences = [
            f"{self.name or 'A data set'}: {len(self):,} {'simulated ' if self.simulated else ''}trials, "
            f"with the fields {', '.join(self.field_names) or 'none'}; {len(self.skipped):,} files skipped.",
            *self.notes,
            *([f"Only the first {_MOST_DISPLAYED} people and labels are shown."] if is_cut else []),
        ]
        rows = ([person, *(pairs[person, label] for label in labels)] for person in people)
        return html_table(" ".join(sentences), ["subject", *labels], rows)

    def _column(self, name: str, values: ArrayLike) -> list[str]:
        column = np.asarray(values, dtype=object)
        if column.shape != (len(self),):
            raise DorfError(f"{len(self):,} trials need one {name} each, got shape {column.shape}")
        for trial, value in zip(self, column, strict=True):
            if value is None or value != value:
                raise DorfError(f"{trial.name} has {value} for its {name}")
        return [value.decode() if isinstance(value, bytes) else str(value) for value in column]


def select(items: list[Any], index: Selection) -> list[Any]:
    """Index a list as NumPy would index its first axis."""
    if isinstance(index, slice):
        return items[index]
    return [items[position] for position in np.arange(len(items))[index].tolist()]


def unify_spellings(trials: list[Trial]) -> tuple[list[Trial], list[str]]:
    """Give one spelling to names that differ only in case or spaces, and say which were merged."""
    notes = []
    for name in dict.fromkeys(name for trial in trials for name in trial.fields if name != "trial"):
        changes = respellings(name, (trial.fields[name] for trial in trials if name in trial.fields))
        if changes:
            notes.append(
                f"Read as one {name}: {abbreviate(f'{old!r} as {new!r}' for old, new in changes.items())}."
            )
            trials = [
                replace(trial, fields={**trial.fields, name: changes[trial.fields[name]]})
                if trial.fields.get(name) in changes
                else trial
                for trial in trials
            ]
    return trials, notes


def _titles(parts: list[Dataset], taken: set[str]) -> list[str]:
    """A name of its own for each data set, and none for one whose trials have theirs."""
    titles: list[str] = []
    for part in parts:
        name = Path(part.name).absolute().stem if part.name else "data"
        numbered = (name if number == 1 else f"{name} {number}" for number in count(1))
        spelled = {canonical_name("dataset", title) for title in (*taken, *titles)}
        free = (title for title in numbered if canonical_name("dataset", title) not in spelled)
        titles.append("" if all("dataset" in trial.fields for trial in part) else next(free))
    return titles


def _as_trial(item: object, index: int) -> Trial:
    if isinstance(item, Trial):
        return item
    parts = tuple(item) if isinstance(item, tuple | list) and item else (item,)
    captures = tuple(part for part in parts if isinstance(part, Capture))
    paths = [os.fspath(part) for part in parts if isinstance(part, str | os.PathLike)]
    if len(captures) == len(parts):
        return Trial(f"trial {index}", {}, InMemory(captures))
    if len(paths) == len(parts):
        return Trial(" + ".join(paths), {}, Files(tuple(map(os.path.abspath, paths)), {}))
    raise DorfError(
        f"trial {index} must be a Capture, a path or a tuple of either, got {type(item).__name__}"
    )
