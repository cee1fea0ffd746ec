"""A method's features for a whole data set, computed in parallel and kept on disk."""

import sys
import weakref
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from dorf._jobs.local import checkpoint, run_jobs
from dorf._util.build import key_of
from dorf._util.progress import progress_bar
from dorf._util.types import Arrays
from dorf.datasets import Dataset, Skipped, Trial
from dorf.datasets.dataset import Selection, select
from dorf.datasets.trial import Files, Identity
from dorf.errors import DorfError, NotApplicableError
from dorf.features.fingerprint import fingerprint, is_cached
from dorf.features.store import Store, decode, encode, open_store
from dorf.methods.base import Method

_BATCH = 4


class _Stored(NamedTuple):
    identity: Identity
    size: int
    fresh: bool
    unwritten: bytes | None
    """The entry itself, if the disk would not take it."""


@dataclass(frozen=True)
class _Extractor:
    method: Method
    recipe: str
    store: Store

    def store_all(self, trials: list[Trial], strict: bool) -> list[_Stored | DorfError]:
        outcomes = [self._store(trial) for trial in trials]
        for trial, outcome in zip(trials, outcomes, strict=True):
            if strict and isinstance(outcome, DorfError):
                raise _named(trial, outcome)
        return outcomes

    def read(self, trial: Trial, stored: _Stored) -> Arrays:
        checkpoint()
        key = key_of(self.recipe, stored.identity.digest)
        entry = stored.unwritten or self.store.get(key)
        if entry is None:  # It was damaged or pruned since, or written on another machine.
            entry = self._compute(trial, stored.identity)
            self.store.put(key, entry)
        return decode(entry)

    def _store(self, trial: Trial) -> _Stored | DorfError:
        checkpoint()
        try:
            trial = replace(trial, source=trial.source.held())
            identity = trial.source.identify()
            key = key_of(self.recipe, identity.digest)
            if (entry := self.store.get(key, renew=True)) is not None:
                return _Stored(identity, len(entry), False, None)
            entry = self._compute(trial, identity)
        except (DorfError, OSError) as error:
            return _reason(trial, error)
        return _Stored(identity, len(entry), True, None if self.store.put(key, entry) else entry)

    def _compute(self, trial: Trial, identity: Identity) -> bytes:
        entry = encode(self.method.extract(trial.load()))
        if trial.source.identify().contents != identity.contents:
            raise DorfError(f"{trial.name} changed while it was in use")
        return entry


class Features(Sequence[Arrays]):
    """The features of a data set's usable trials. Each access reads a fresh copy from disk."""

    def __init__(
        self,
        extractor: _Extractor,
        items: list[tuple[Trial, _Stored]],
        usable: NDArray[np.bool_] | None = None,
        errors: Sequence[tuple[Trial, DorfError]] = (),
    ) -> None:
        self._extractor = extractor
        self._items = items
        self.usable = np.ones(len(items), bool) if usable is None else usable
        """Which trials of the data set these are."""
        self.skipped = [Skipped(trial.name, str(error)) for trial, error in errors]
        """The other trials, and why they have no features."""

    @property
    def identities(self) -> list[Identity]:
        """What each trial held when its features were computed."""
        return [stored.identity for _, stored in self._items]

    @property
    def nbytes(self) -> int:
        """The size of all features together."""
        return sum(stored.size for _, stored in self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __add__(self, other: "Features") -> "Features":
        return Features(self._extractor, self._items + other._items)

    def __iter__(self) -> Iterator[Arrays]:
        return (self._extractor.read(*item) for item in self._items)

    @overload
    def __getitem__(self, index: int | np.integer) -> Arrays: ...
    @overload
    def __getitem__(self, index: Selection) -> "Features": ...
    def __getitem__(self, index: Any) -> "Arrays | Features":
        if isinstance(index, Integral):
            return self._extractor.read(*self._items[index])
        return Features(self._extractor, select(self._items, index))


def extract_features(
    method: Method,
    dataset: Dataset,
    *,
    progress: bool | str = False,
    strict: bool = False,
    prune: bool = True,
) -> Features:
    """Extract each trial's features, unless the cache has them.

    A trial that cannot be read or used is named in ``skipped``. It is an error if ``strict``, or if no trial
    is usable. ``progress`` may be the bar's title. Without ``prune`` the cache may pass its limit.
    """
    extractor = _Extractor(deepcopy(method), fingerprint(method), open_store())
    trials = list(dataset)
    batches = [trials[start : start + _BATCH] for start in range(0, len(trials), _BATCH)]
    finished = {}
    description = progress if isinstance(progress, str) else f"{method.name}: features"
    with progress_bar(description, len(trials), shown=bool(progress)) as advance:
        for index, batch in run_jobs([partial(extractor.store_all, batch, strict) for batch in batches]):
            finished[index] = batch
            advance(len(batch))
    outcomes = [outcome for index in range(len(batches)) for outcome in finished[index]]
    pairs = list(zip(trials, outcomes, strict=True))
    items = [(trial, outcome) for trial, outcome in pairs if isinstance(outcome, _Stored)]
    errors = [(trial, outcome) for trial, outcome in pairs if isinstance(outcome, DorfError)]
    if not is_cached(method):
        keys = [key_of(extractor.recipe, stored.identity.digest) for _, stored in items]
        weakref.finalize(extractor, extractor.store.discard, keys)
    if not items:
        raise _nothing_usable(errors)
    if progress and any(stored.unwritten for _, stored in items):
        folder = extractor.store.folder.parent
        print(
            f"The cache {folder} cannot be written, so features stay in memory. DORF_CACHE moves it.",
            file=sys.stderr,
        )
    if prune:
        extractor.store.prune_after(sum(stored.size for _, stored in items if stored.fresh))
    return Features(extractor, items, np.array([isinstance(o, _Stored) for o in outcomes]), errors)


def _reason(trial: Trial, error: DorfError | OSError) -> DorfError:
    """The error without its traceback, which holds the recording, or the path of a trial's only file."""
    text = (
        f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
    )
    if isinstance(trial.source, Files) and len(trial.source.paths) == 1:
        text = text.removeprefix(f"{trial.source.paths[0]}: ")
    return type(error)(text) if isinstance(error, DorfError) else DorfError(text)


def _named(trial: Trial, error: DorfError) -> DorfError:
    return error if str(error).startswith(f"{trial.name} ") else type(error)(f"{trial.name}: {error}")


def _nothing_usable(errors: list[tuple[Trial, DorfError]]) -> DorfError:
    if not errors:
        return DorfError("there are no trials")
    for _, error in errors:
        if isinstance(error, NotApplicableError):
            return error
    first = _named(*errors[0])
    return first if len(errors) == 1 else DorfError(f"none of the {len(errors):,} trials is usable; {first}")
