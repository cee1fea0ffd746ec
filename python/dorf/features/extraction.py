"""An extractor's features for a whole data set, computed in parallel and kept on disk."""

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
from dorf.capture import Recording
from dorf.datasets import Dataset, Trial
from dorf.datasets.dataset import Selection, select
from dorf.datasets.failures import named_error, none_usable, plain_error
from dorf.datasets.recording_info import RecordingInfo, odd_clocks
from dorf.datasets.trial import Identity
from dorf.errors import DorfError
from dorf.features.fingerprint import fingerprint, is_built_in, is_cached
from dorf.features.store import Store, decode, encode, open_store
from dorf.methods.base import Extractor

_BATCH = 4


class _Stored(NamedTuple):
    """What is known of one trial's entry in the cache."""

    identity: Identity
    info: RecordingInfo
    size: int
    is_new: bool
    unwritten: bytes | None
    """The entry itself, if the disk would not take it."""


@dataclass(frozen=True)
class _Cache:
    """One extractor's entries. Each holds a line with the ``RecordingInfo``, and then the features."""

    extractor: Extractor
    fingerprint: str
    store: Store

    def key(self, identity: Identity) -> str:
        return key_of(self.fingerprint, identity.digest)

    def entry(self, recording: Recording, info: RecordingInfo) -> bytes:
        return info.to_json() + b"\n" + encode(self.extractor.extract(recording))


class _Row(NamedTuple):
    trial: Trial
    cache: _Cache
    outcome: _Stored | DorfError

    @property
    def stored(self) -> _Stored:
        if isinstance(self.outcome, DorfError):
            raise named_error(self.trial, self.outcome)
        return self.outcome

    def read(self) -> Arrays:
        checkpoint()
        stored, cache = self.stored, self.cache
        key = cache.key(stored.identity)
        entry = stored.unwritten or cache.store.get(key)
        if entry is None:  # It was damaged or pruned since, or written on another machine.
            entry = cache.entry(_load(self.trial, stored.identity), stored.info)
            cache.store.put(key, entry)
        return decode(entry[entry.index(b"\n") + 1 :])


class Features(Sequence[Arrays]):
    """The features of a data set. A trial has the same position here as there, even if it is unusable.

    Each access reads a fresh copy from disk, or raises the error of an unusable trial.
    """

    def __init__(self, rows: list[_Row]) -> None:
        self._rows = rows

    @property
    def trials(self) -> list[Trial]:
        return [row.trial for row in self._rows]

    @property
    def usable(self) -> NDArray[np.bool_]:
        """Whether each trial has features."""
        return np.array([isinstance(row.outcome, _Stored) for row in self._rows], bool)

    @property
    def errors(self) -> dict[int, DorfError]:
        """Why the others have none, by position."""
        return {at: row.outcome for at, row in enumerate(self._rows) if isinstance(row.outcome, DorfError)}

    @property
    def identities(self) -> list[Identity]:
        """What each trial held when its features were computed. All must be usable."""
        return [row.stored.identity for row in self._rows]

    @property
    def infos(self) -> list[RecordingInfo]:
        """The description of each trial's recording. All must be usable."""
        return [row.stored.info for row in self._rows]

    @property
    def nbytes(self) -> int:
        """The size of all features together."""
        return sum(row.outcome.size for row in self._rows if isinstance(row.outcome, _Stored))

    def odd_clocks(self) -> dict[int, str]:
        """The usable trials that differ from nearly all others in having a clock, with the reason."""
        infos = [row.outcome.info if isinstance(row.outcome, _Stored) else None for row in self._rows]
        return odd_clocks(self.trials, infos)

    def checked(self) -> "Features":
        """These features, if any trial is usable."""
        if not self.usable.any():
            raise none_usable([(self._rows[at].trial, error) for at, error in self.errors.items()])
        return self

    def updated(self, positions: Sequence[int], other: "Features") -> "Features":
        """A copy with the usable trials of ``other`` at these ``positions``."""
        rows = list(self._rows)
        for position, row in zip(positions, other._rows, strict=True):
            if isinstance(row.outcome, _Stored):
                rows[position] = row
        return Features(rows)

    def __len__(self) -> int:
        return len(self._rows)

    def __add__(self, other: "Features") -> "Features":
        return Features(self._rows + other._rows)

    def __iter__(self) -> Iterator[Arrays]:
        return (row.read() for row in self._rows)

    @overload
    def __getitem__(self, index: int | np.integer) -> Arrays: ...
    @overload
    def __getitem__(self, index: Selection) -> "Features": ...
    def __getitem__(self, index: Any) -> "Arrays | Features":
        if isinstance(index, Integral):
            return self._rows[index].read()
        return Features(select(self._rows, index))


def extract_features(
    extractor: Extractor,
    dataset: Dataset,
    *,
    progress: bool | str = False,
    strict: bool = False,
    prune: bool = True,
) -> Features:
    """Extract each trial's features, unless the cache has them.

    A trial that cannot be read or used is listed in ``errors``. Its error is raised if ``strict``, or if no
    trial is usable. ``progress`` may be the bar's title. Without ``prune`` the cache may pass its limit.
    """
    title = f"{extractor.name}: features" if progress is True else progress
    return extract_together([extractor], dataset, progress=title, strict=strict, prune=prune)[0].checked()


def extract_together(
    extractors: Sequence[Extractor],
    dataset: Dataset,
    *,
    progress: bool | str = False,
    strict: bool = False,
    prune: bool = True,
) -> list[Features]:
    """``extract_features`` for several extractors, with each trial read once. No trial need be usable."""
    trials, store = list(dataset), open_store()
    caches = [_Cache(deepcopy(each), fingerprint(each), store) for each in extractors]
    batches = (trials[start : start + _BATCH] for start in range(0, len(trials), _BATCH))
    jobs = [partial(_visit_each, caches, batch, strict) for batch in batches]
    finished = {}
    title = progress if isinstance(progress, str) else "Features"
    with progress_bar(title, len(trials), shown=bool(progress)) as advance:
        for index, batch in run_jobs(jobs):
            finished[index] = batch
            advance(len(batch))
    visits = [visit for index in range(len(jobs)) for visit in finished[index]]
    stored = [outcome for visit in visits for outcome in visit if isinstance(outcome, _Stored)]
    if progress and any(each.unwritten for each in stored):
        print(
            f"The cache {store.folder.parent} cannot be written, so features stay in memory. "
            f"DORF_CACHE moves it.",
            file=sys.stderr,
        )
    if prune:
        store.prune_after(sum(each.size for each in stored if each.is_new))
    return [_features(cache, trials, [visit[at] for visit in visits]) for at, cache in enumerate(caches)]


def _visit_each(caches: list[_Cache], trials: list[Trial], strict: bool) -> list[list[_Stored | DorfError]]:
    visits = [_visit(caches, trial) for trial in trials]
    for trial, (outcome, *_) in zip(trials, visits, strict=True):
        if strict and isinstance(outcome, DorfError):
            raise named_error(trial, outcome)
    return visits


def _visit(caches: list[_Cache], trial: Trial) -> list[_Stored | DorfError]:
    """Fill every cache for one trial, which is loaded only if one of them lacks it."""
    checkpoint()
    try:
        trial = replace(trial, source=trial.source.held())
        identity = trial.source.identify()
        entries = [cache.store.get(cache.key(identity), renew=True) for cache in caches]
        recording = _load(trial, identity) if None in entries else ()
        first = entries[0]
        info = RecordingInfo.from_json(first[: first.index(b"\n")]) if first else RecordingInfo.of(recording)
    except (DorfError, OSError) as error:
        return [plain_error(trial, error)] * len(caches)
    outcomes: list[_Stored | DorfError] = []
    for cache, cached in zip(caches, entries, strict=True):
        # A user's method may change its input in place, which the next method must not see.
        needs_copy = len(caches) > 1 and not is_built_in(cache.extractor)
        try:
            entry = cached or cache.entry(deepcopy(recording) if needs_copy else recording, info)
        except (DorfError, OSError) as error:
            outcomes.append(plain_error(trial, error))
            continue
        is_stored = cached or cache.store.put(cache.key(identity), entry)
        outcomes.append(_Stored(identity, info, len(entry), not cached, None if is_stored else entry))
    return outcomes


def _features(cache: _Cache, trials: list[Trial], outcomes: list[_Stored | DorfError]) -> Features:
    if not is_cached(cache.extractor):
        keys = [cache.key(each.identity) for each in outcomes if isinstance(each, _Stored)]
        weakref.finalize(cache, cache.store.discard, keys)
    return Features([_Row(trial, cache, outcome) for trial, outcome in zip(trials, outcomes, strict=True)])


def _load(trial: Trial, identity: Identity) -> Recording:
    recording = trial.load()
    if trial.source.identify().contents != identity.contents:
        raise DorfError(f"{trial.name} changed while it was in use")
    return recording
