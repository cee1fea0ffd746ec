"""Finding trials that hold the same frames, whatever their format, scale or length.

The core's survey gives each trial hashes of some frames, and two traces through time. Sorting all hashes
brings the candidates together, and the traces confirm them.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from dorf._core import survey
from dorf._util.types import Arrays, Floats, Indices
from dorf.capture import Recording
from dorf.features import Features

_NEIGHBOURS = 8
"""Each hash meets only this many equal ones, which keeps a thousand copies from making a million pairs."""
_LEAST_VOTES = 2
_RUN = 16
_ROUNDED, _EXACT = 3e-3, 1e-5
"""Shares of a trace's variance by which runs of frames may differ. A whole copy may be rounded to about 12
bits. A stretch must be exact, since two simulations with one seed are almost equal while nobody moves."""
_COPY, _OVERLAP = 0.95, 0.1
"""Shares of the shorter trial's frames."""


class Copies(NamedTuple):
    """Positions in the data set."""

    groups: list[list[int]]
    """Trials of which each holds all of another, or is held in another."""
    overlaps: Indices
    """Pairs that share only a stretch, as windows cut from one recording do."""


def signature(recording: Recording) -> Arrays:
    """The hashes, the (link, frame) of each, and the traces shaped (link, frame, 2) and padded with NaN."""
    parts = [survey.signature(np.ascontiguousarray(capture.csi)) for capture in recording]
    starts = np.cumsum([0, *(len(trace) for *_, trace in parts)])
    traces = np.full((starts[-1], max(trace.shape[1] for *_, trace in parts), 2), np.nan, np.float32)
    for start, (_, own_places, trace) in zip(starts, parts, strict=False):
        traces[start : start + len(trace), : trace.shape[1]] = trace
        own_places[:, 0] += start
    hashes, places = (np.concatenate([part[column] for part in parts]) for column in (0, 1))
    return {"hashes": hashes, "places": places, "traces": traces}


def find_copies(
    features: Features, hashes: Sequence[NDArray[np.uint64]], places: Sequence[NDArray[np.int32]]
) -> Copies:
    """``features`` hold each trial's signature. Its hashes and places are given too, to save reading all."""
    same = list(_identical(features))
    overlaps: list[tuple[int, int]] = []
    known = set(same)
    for first, second, link, other_link, offset in _candidates(hashes, places).tolist():
        if (first, second) not in known:
            traces = features[first]["traces"][link], features[second]["traces"][other_link]
            share = _shared(*traces, offset)
            if share >= _OVERLAP:
                (same if share >= _COPY else overlaps).append((first, second))
    return Copies(_connected(same), np.array(overlaps, np.intp).reshape(-1, 2))


def _identical(features: Features) -> Iterator[tuple[int, int]]:
    """Trials with the same bytes. They may be too short or too still to have hashes."""
    holders: dict[str, int] = {}
    usable = np.flatnonzero(features.usable)
    for trial, identity in zip(usable.tolist(), features[usable].identities, strict=True):
        for content in identity.contents:
            if holders.setdefault(content, trial) != trial:
                yield holders[content], trial


def _candidates(hashes: Sequence[NDArray[np.uint64]], places: Sequence[NDArray[np.int32]]) -> Indices:
    """Rows of two trials, a link of each and the offset of their frames, on which most hashes agree."""
    values = np.concatenate(hashes)
    ordered = np.sort(values)
    repeated = np.unique(ordered[1:][ordered[1:] == ordered[:-1]])
    if not len(repeated):
        return np.empty((0, 5), np.intp)
    found = np.flatnonzero(repeated.take(np.searchsorted(repeated, values), mode="clip") == values)
    found = found[np.argsort(values[found], kind="stable")]
    trial = np.repeat(np.arange(len(hashes)), list(map(len, hashes)))[found]
    (link, frame), values = np.concatenate(places)[found].T, values[found]
    votes = []
    for gap in range(1, _NEIGHBOURS + 1):
        at = np.flatnonzero((values[gap:] == values[:-gap]) & (trial[gap:] != trial[:-gap]))
        to = at + gap
        votes.append(np.stack([trial[at], trial[to], link[at], link[to], frame[to] - frame[at]], axis=1))
    rows, counts = np.unique(np.concatenate(votes), axis=0, return_counts=True)
    rows = rows[np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= _LEAST_VOTES)]]
    return rows[np.unique(rows[:, :2], axis=0, return_index=True)[1]]


def _shared(first: Floats, second: Floats, offset: int) -> float:
    """The share of the shorter trace that lies in long runs of frames equal to the other's."""
    first, second = first[~np.isnan(first[:, 0])], second[~np.isnan(second[:, 0])]
    shorter = min(len(first), len(second))
    first, second = first[max(0, -offset) :], second[max(0, offset) :]
    first, second = first[: len(second)], second[: len(first)]
    if len(first) < _RUN:
        return 0
    errors = sliding_window_view((first - second) ** 2, _RUN, axis=0).mean(axis=-1)
    sizes = (errors / (first.var(axis=0) + 1e-10)).max(axis=1)
    rounded, exact = (np.convolve(sizes < limit, np.ones(_RUN)) > 0 for limit in (_ROUNDED, _EXACT))
    return float((rounded if rounded.sum() >= _COPY * shorter else exact).sum() / shorter)


def _connected(pairs: list[tuple[int, int]]) -> list[list[int]]:
    parents: dict[int, int] = {}

    def root(trial: int) -> int:
        while (parent := parents.setdefault(trial, trial)) != trial:
            parents[trial] = trial = parents[parent]
        return trial

    for first, second in pairs:
        parents[root(second)] = root(first)
    groups = defaultdict(list)
    for trial in sorted(parents):
        groups[root(trial)].append(trial)
    return list(groups.values())
