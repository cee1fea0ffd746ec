"""Parting a marked recording that holds trials of both sides of a split, so that no frame is on both."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cache

from dorf._util.types import Indices
from dorf.datasets import Dataset
from dorf.datasets.marks import Marked, Span, files_of


def side_of(dataset: Dataset, positions: Indices) -> Dataset:
    """The trials at ``positions``, whose recordings are marked wherever they belong to other trials.

    A model learns the time outside the marks as background, and a stream plays it. So a pause between two
    sides is parted in its middle, and trials that are in no mark, or in another manifest's, get one.
    """
    trials, own = list(dataset), set(positions.tolist())
    for sources in _by_file(dataset):
        if own.isdisjoint(sources) or own.issuperset(sources):
            continue
        spans = sorted(((source.start_s, source.end_s), at in own) for at, source in sources.items())
        # Trials of one manifest share one tuple of marks, which may be long.
        written = {id(source.marks): source.marks for source in sources.values()}
        marks = tuple(sorted({*(mark for each in written.values() for mark in each), *_foreign(spans)}))
        for at in own.intersection(sources):
            trials[at] = replace(trials[at], source=replace(sources[at], marks=marks))
    return dataset.with_trials(trials)[positions]


def _by_file(dataset: Dataset) -> Iterable[dict[int, Marked]]:
    """Each recording's marked trials by their positions. Two manifests may spell its path differently."""
    found: dict[Hashable, dict[int, Marked]] = defaultdict(dict)
    resolved = cache(os.path.realpath)
    for at, trial in enumerate(dataset):
        if isinstance(source := trial.source, Marked):
            files = files_of(source)
            found[frozenset(map(resolved, files.paths)) if files else id(source.recording)][at] = source
    return found.values()


def _foreign(spans: list[tuple[Span, bool]]) -> Iterator[Span]:
    """The spans of the other trials. One that follows an own trial starts in the middle of the pause.

    Their ends stay, since the pause after a foreign mark is never learned, and is played from its middle.
    """
    own_end_s = None
    for (start_s, end_s), is_own in spans:
        if is_own:
            own_end_s = max(own_end_s or 0.0, end_s)
            continue
        yield (start_s if own_end_s is None else min(start_s, (own_end_s + start_s) / 2)), end_s
        own_end_s = None
