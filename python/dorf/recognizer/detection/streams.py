"""Streams with a known truth: marked recordings as they are, and pre-cut trials joined."""

import math
import threading
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np

from dorf._util.types import Arrays
from dorf.capture import Capture, Recording
from dorf.datasets import Dataset, Trial
from dorf.datasets.marks import Marked, Span
from dorf.datasets.recording_info import RecordingInfo
from dorf.errors import DorfError
from dorf.fast.meter import MeterUpdate, Movement, in_order, updates_of
from dorf.recognizer.detection.background import by_recording
from dorf.recognizer.detection.joining import joined
from dorf.recognizer.labels import is_background

MINOR = 0.25
"""A movement with less than this share of the strongest one's strength is a fidget beside it."""

_JOINED = 12
"""The trials in one stream, about."""
_WINDOW_BYTES_PER_S = 170_000
"""The size of the windows' features, with the default method and the shortest hop."""


class Action(NamedTuple):
    """What truly happens in a stream, in its seconds."""

    label: str
    start: float
    end: float
    """Those of the motion in its slot."""
    slot: Span
    """The time in which an event counts as its own: the mark, or the whole trial."""
    strength: float
    """Of its movements, or 0 if the meter sees none."""
    is_marked: bool = False


@dataclass(frozen=True, eq=False)
class Plan:
    """The trials of one stream."""

    trials: tuple[Trial, ...]
    positions: tuple[int, ...]
    """In their data set."""
    stretch: Span | None = None
    """The part of a marked recording that is played. ``None`` if the trials are joined."""

    @property
    def is_background(self) -> bool:
        return all(is_background(trial.fields["label"]) for trial in self.trials)

    def apart(self) -> list["Plan"]:
        """A stream for each trial that this one joins to others."""
        pairs = zip(self.trials, self.positions, strict=True)
        return [Plan((trial,), (at,)) for trial, at in pairs if self.stretch is None and len(self.trials) > 1]


@dataclass(eq=False)
class Stream:
    """A recording, what happens in it, and what the motion meter makes of it."""

    recording: Recording
    actions: list[Action]
    pieces: int
    """How many trials of background it holds."""
    updates: list[MeterUpdate]
    extracted: dict[Hashable, Arrays] | None = field(default=None, repr=False)
    """The features of its windows, if it is kept for another pass."""

    @property
    def span(self) -> Span:
        clocks = [np.asarray(capture.times) for capture in self.recording]
        return float(min(times[0] for times in clocks)), float(max(times[-1] for times in clocks))

    def frames(self, start_s: float, end_s: float) -> Recording | None:
        parts = tuple(between(capture, start_s, end_s) for capture in self.recording)
        return parts if all(part.csi.shape[-1] for part in parts) else None


class Streams:
    """Opens plans, and keeps the first ``most_bytes`` of their streams for later passes and other folds."""

    def __init__(self, most_bytes: int) -> None:
        self._free_bytes, self._lock = most_bytes, threading.Lock()
        self._kept: dict[Hashable, Stream] = {}

    def open(self, plan: Plan) -> Stream:
        key = plan.stretch, *(trial.name for trial in plan.trials)
        if key in self._kept:
            return self._kept[key]
        stream = _played(plan.trials, plan.stretch) if plan.stretch else _joined(plan.trials)
        size = sum(each.csi.nbytes for each in stream.recording) + _WINDOW_BYTES_PER_S * np.ptp(stream.span)
        with self._lock:
            if size <= self._free_bytes:
                self._free_bytes -= size
                self._kept[key], stream.extracted = stream, {}
        return stream

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[int]]:
        """Another process gets none of the streams."""
        return Streams, (0,)


def plans_of(dataset: Dataset, infos: Mapping[str, RecordingInfo], groups: Sequence[Hashable]) -> list[Plan]:
    """Streams that hold every trial once. Only trials of one group, radio and rate share a stream."""
    plans = [plan for each in by_recording(dataset) for plan in _stretches(dataset, each, groups)]
    alike = defaultdict(list)
    for at, trial in enumerate(dataset):
        if not isinstance(trial.source, Marked):
            info = infos[trial.name]
            alike[groups[at], info.receivers, round(math.log2(min(info.rates_hz) / 10))].append(at)
    for positions in alike.values():
        shuffled = np.random.default_rng(len(positions)).permutation(positions)
        for part in np.array_split(shuffled, max(1, len(shuffled) // _JOINED)):
            plans.append(Plan(tuple(dataset[part]), tuple(part.tolist())))
    return plans


def between(capture: Capture, start_s: float, end_s: float) -> Capture:
    """A view of the frames between two times of an ordered clock, which it keeps."""
    times = np.asarray(capture.times)
    kept = slice(times.searchsorted(start_s), times.searchsorted(end_s, "right"))
    levels = None if capture.rssi_dbm is None else capture.rssi_dbm[kept]
    return Capture.unchecked(capture.csi[..., kept], times[kept], capture.info, levels)


def _stretches(dataset: Dataset, positions: list[int], groups: Sequence[Hashable]) -> Iterator[Plan]:
    """A recording is parted halfway between a group's marks and any others, which it must not hear."""
    sources = [source for trial in dataset[positions] if isinstance(source := trial.source, Marked)]
    own = {(source.start_s, source.end_s): at for source, at in zip(sources, positions, strict=True)}
    # A long mark of background was cut into pieces, which stand for it. Any other mark is not the group's.
    piece_starts = sorted(start_s for start_s, _ in own.keys() - set(sources[0].marks))
    others = [
        (start_s, end_s)
        for start_s, end_s in sources[0].marks
        if (start_s, end_s) not in own
        and bisect_left(piece_starts, start_s) == bisect_left(piece_starts, end_s)
    ]
    spans = sorted([*own, *others])
    runs = [list(run) for _, run in groupby(spans, lambda span: span in own and (groups[own[span]],))]
    edges = []
    for before, after in pairwise(runs):
        end_s, start_s = max(end_s for _, end_s in before), after[0][0]
        # Where an ignored mark overlaps an action, the action stays whole.
        edges.append((end_s + start_s) / 2 if end_s <= start_s else end_s if before[0] in own else start_s)
    for run, stretch in zip(runs, pairwise([0, *edges, math.inf]), strict=True):
        if members := [own[span] for span in run if span in own]:
            yield Plan(tuple(dataset[members]), tuple(members), stretch)


def _played(trials: Sequence[Trial], stretch: Span) -> Stream:
    marked = [(trial, source) for trial in trials if isinstance(source := trial.source, Marked)]
    recording = tuple(between(capture, *stretch) for capture in marked[0][1].whole())
    if not all(capture.csi.shape[-1] for capture in recording):
        raise DorfError("a receiver gave no frames")
    updates = updates_of(recording)
    movements = [movement for update in updates for movement in update.ended]
    actions = []
    for trial, source in marked:
        if not is_background(label := trial.fields["label"]):
            span = source.start_s, min(source.end_s, updates[-1].time)
            # A mark may be generous, as those of ``dorf record`` are.
            actions.append(action_in(label, span, list(clipped(movements, *span)))._replace(is_marked=True))
    return Stream(recording, actions, len(trials) - len(actions), updates)


def action_in(label: str, slot: Span, movements: Sequence[Movement]) -> Action:
    """The action of a trial or a mark with these movements."""
    least = MINOR * max((each.strength for each in movements), default=0)
    clear = [each for each in movements if each.strength >= least]
    start_s, end_s = (clear[0].start, clear[-1].end) if clear else slot
    return Action(label, start_s, end_s, slot, sum(each.strength for each in clear))


def _joined(trials: Sequence[Trial]) -> Stream:
    recordings = [tuple(map(in_order, trial.load())) for trial in trials]
    recording, slots = joined(recordings) if recordings[1:] else (recordings[0], [])
    pieces = sum(is_background(trial.fields["label"]) for trial in trials)
    stream = Stream(recording, [], pieces, updates_of(recording))
    for trial, slot in zip(trials, slots or [stream.span], strict=True):
        if not is_background(label := trial.fields["label"]) and (part := stream.frames(*slot)):
            # The meter takes a trial for itself, or its neighbours would lengthen its action.
            updates = updates_of(part) if slots else stream.updates
            stream.actions.append(
                action_in(label, slot, [each for update in updates for each in update.ended])
            )
    return stream


def clipped(movements: Sequence[Movement], start_s: float, end_s: float) -> Iterator[Movement]:
    """The movements' parts between two times, each with its share of the strength."""
    for start, end, strength in movements:
        if (last := min(end, end_s)) > (first := max(start, start_s)):
            yield Movement(first, last, strength * (last - first) / (end - start))
