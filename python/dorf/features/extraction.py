"""A method's features for a whole data set, computed in parallel and kept on disk."""

import sys
import weakref
from collections.abc import Callable, Iterator, Sequence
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
from dorf.capture import Recording
from dorf.datasets import Dataset, Skipped, Trial
from dorf.datasets.dataset import Selection, select
from dorf.datasets.failures import named_error, none_usable, plain_error
from dorf.datasets.trial import Identity
from dorf.errors import DorfError
from dorf.features.fingerprint import fingerprint, is_built_in, is_cached
from dorf.features.store import Store, decode, encode, open_store
from dorf.methods.base import Method

_BATCH = 4


class _Stored(NamedTuple):
    identity: Identity
    size: int
    fresh: bool
    unwritten: bytes | None
    """The entry itself, if the disk would not take it."""
    description: Any


_Outcome = _Stored | DorfError


@dataclass(frozen=True)
class _Extractor:
    method: Method
    recipe: str
    store: Store

    def key(self, identity: Identity) -> str:
        return key_of(self.recipe, identity.digest)

    def read(self, trial: Trial, stored: _Stored) -> Arrays:
        checkpoint()
        key = self.key(stored.identity)
        entry = stored.unwritten or self.store.get(key)
        if entry is None:  # It was damaged or pruned since, or written on another machine.
            entry = encode(self.method.extract(_load(trial, stored.identity)))
            self.store.put(key, entry)
        return decode(entry)


@dataclass(frozen=True)
class _Pass:
    """One visit to each trial, for all methods."""

    extractors: list[_Extractor]
    describe: Callable[[Recording], Any] | None
    strict: bool

    def __call__(self, trials: list[Trial]) -> list[list[_Outcome]]:
        outcomes = [self._visit(trial) for trial in trials]
        for trial, (outcome, *_) in zip(trials, outcomes, strict=True):
            if self.strict and isinstance(outcome, DorfError):
                raise named_error(trial, outcome)
        return outcomes

    def _visit(self, trial: Trial) -> list[_Outcome]:
        checkpoint()
        try:
            trial = replace(trial, source=trial.source.held())
            identity = trial.source.identify()
            entries = [each.store.get(each.key(identity), renew=True) for each in self.extractors]
            recording = _load(trial, identity) if None in entries or self.describe else ()
            description = self.describe(recording) if self.describe else None
        except (DorfError, OSError) as error:
            return [plain_error(trial, error)] * len(self.extractors)
        outcomes: list[_Outcome] = []
        for extractor, cached in zip(self.extractors, entries, strict=True):
            try:
                entry = cached or encode(extractor.method.extract(self._for(extractor, recording)))
            except (DorfError, OSError) as error:
                outcomes.append(plain_error(trial, error))
                continue
            is_stored = cached or extractor.store.put(extractor.key(identity), entry)
            outcomes.append(
                _Stored(identity, len(entry), not cached, None if is_stored else entry, description)
            )
        return outcomes

    def _for(self, extractor: _Extractor, recording: Recording) -> Recording:
        """A user's method may change its input in place, which the next method must not see."""
        is_shared = len(self.extractors) > 1 and not is_built_in(extractor.method)
        return deepcopy(recording) if is_shared else recording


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
    def descriptions(self) -> list[Any]:
        """What ``describe`` said of each trial."""
        return [stored.description for _, stored in self._items]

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
    describe: Callable[[Recording], Any] | None = None,
) -> Features:
    """Extract each trial's features, unless the cache has them.

    A trial that cannot be read or used is named in ``skipped``. It is an error if ``strict``, or if no trial
    is usable. ``progress`` may be the bar's title. Without ``prune`` the cache may pass its limit.
    ``describe`` sees each recording while it is loaded; its results are not cached.
    """
    title = progress and (progress if isinstance(progress, str) else f"{method.name}: features")
    (features,) = _extract(_Pass([_extractor(method)], describe, strict), dataset, title, prune)
    if isinstance(features, DorfError):
        raise features
    return features


def extract_together(
    methods: Sequence[Method], dataset: Dataset, *, progress: bool | str = False, prune: bool = True
) -> list[Features | DorfError]:
    """``extract_features`` for several methods, with each trial read once, and each error in its place."""
    title = progress and (progress if isinstance(progress, str) else "Features")
    return _extract(_Pass(list(map(_extractor, methods)), None, False), dataset, title, prune)


def _extractor(method: Method) -> _Extractor:
    return _Extractor(deepcopy(method), fingerprint(method), open_store())


def _extract(visit: _Pass, dataset: Dataset, title: str | bool, prune: bool) -> list[Features | DorfError]:
    trials, store = list(dataset), visit.extractors[0].store
    jobs = [partial(visit, trials[start : start + _BATCH]) for start in range(0, len(trials), _BATCH)]
    finished = {}
    with progress_bar(str(title), len(trials), shown=bool(title)) as advance:
        for index, batch in run_jobs(jobs):
            finished[index] = batch
            advance(len(batch))
    rows = [row for index in range(len(jobs)) for row in finished[index]]
    stored = [outcome for row in rows for outcome in row if isinstance(outcome, _Stored)]
    if title and any(each.unwritten for each in stored):
        print(
            f"The cache {store.folder.parent} cannot be written, so features stay in memory. "
            f"DORF_CACHE moves it.",
            file=sys.stderr,
        )
    if prune:
        store.prune_after(sum(each.size for each in stored if each.fresh))
    return [_features(each, trials, [row[at] for row in rows]) for at, each in enumerate(visit.extractors)]


def _features(extractor: _Extractor, trials: list[Trial], outcomes: list[_Outcome]) -> Features | DorfError:
    pairs = list(zip(trials, outcomes, strict=True))
    items = [(trial, outcome) for trial, outcome in pairs if isinstance(outcome, _Stored)]
    errors = [(trial, outcome) for trial, outcome in pairs if isinstance(outcome, DorfError)]
    if not items:
        return none_usable(errors)
    if not is_cached(extractor.method):
        keys = [extractor.key(stored.identity) for _, stored in items]
        weakref.finalize(extractor, extractor.store.discard, keys)
    return Features(extractor, items, np.array([isinstance(o, _Stored) for o in outcomes]), errors)


def _load(trial: Trial, identity: Identity) -> Recording:
    recording = trial.load()
    if trial.source.identify().contents != identity.contents:
        raise DorfError(f"{trial.name} changed while it was in use")
    return recording
