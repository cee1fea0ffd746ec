"""Fitting a detector on streams, and replaying the streams that it has not heard."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from dorf._jobs.local import checkpoint, run_jobs
from dorf._util.types import Arrays, Floats
from dorf.errors import DorfError
from dorf.fast.meter import MeterUpdate
from dorf.methods import Method
from dorf.recognizer.detection.detector import Course, Detector
from dorf.recognizer.detection.matching import Replay
from dorf.recognizer.detection.peaks import TRAILING_HOPS, Windows, is_hop, peaks_of
from dorf.recognizer.detection.streams import Plan, Stream, Streams
from dorf.recognizer.labels import class_numbers, is_background

if TYPE_CHECKING:
    from dorf.recognizer import Recognizer

T = TypeVar("T")

# benches/streams.py set these numbers. Times are in hops after an action's end.
_LABELLED = (-2.5, 4.0)
"""The windows that get the action's label."""
_END, _END_SPREAD = 1.0, 1.6
"""The end score's target is a bell curve with this middle and this standard deviation."""
_NEAR_ROWS, _FAR_ROWS = 2, 1
"""For each action: labelled windows, and windows of other motion."""
_WANTED_ROWS = 600
"""A small set gets more rows for each action, until it has this many."""
_MOST_ACTIONS = 300
"""In joined streams, and again alone. It bounds the time of a fit."""
_BACKGROUND_ROWS = 600
_PER_COURSE = 60
"""The actions from which a class's course is taken."""
_LEAST_ROWS = 20


def learns_streams(method: Method) -> bool:
    return type(method).fit_windows is not Method.fit_windows


class Row(NamedTuple):
    """The windows that end at one time of a stream, and what they should score."""

    windows: list[Arrays]
    targets: Floats
    """For each class, and last the end score."""
    position: int
    """That of the stream's first trial, which tells the row's fold."""


def courses_of(classes: Sequence[object], plans: Sequence[Plan], streams: Streams) -> list[Course]:
    """Each class's course, from marked recordings and from pre-cut trials as they are."""
    unjoined = [each for plan in plans for each in plan.apart() or [plan]]
    by_label = defaultdict(list)
    for plan in unjoined:
        by_label[frozenset(trial.fields["label"] for trial in plan.trials)].append(plan)
    chosen = [plan for each in by_label.values() for plan in sample(each, _PER_COURSE, is_background=False)]
    actions = [each for found in _each(lambda _, stream: stream.actions, chosen, streams) for each in found]
    numbers = class_numbers(classes, [action.label for action in actions])
    return [
        Course.of([action for action, own in zip(actions, numbers, strict=True) if own == number])
        for number in range(len(classes))
    ]


def rows_of(model: "Recognizer", detector: Detector, plans: Sequence[Plan], streams: Streams) -> list[Row]:
    """A sample of the streams' windows to learn from."""
    # A trial alone shows what a joined one cannot: the start of a stream, and an untouched channel.
    alone = [each for plan in plans for each in plan.apart()]
    chosen = [
        plan
        for kind in (plans, alone)
        for plan in sample(kind, _MOST_ACTIONS, is_background=False)
        + sample(kind, _BACKGROUND_ROWS, is_background=True)
    ]
    trials = [trial for plan in chosen for trial in plan.trials]
    pieces = sum(is_background(trial.fields["label"]) for trial in trials)
    per_action = max(1.0, _WANTED_ROWS / max(len(trials) - pieces, 1) / (_NEAR_ROWS + _FAR_ROWS))
    work = partial(_rows, model, detector, per_action, _BACKGROUND_ROWS / max(pieces, 1))
    return [row for found in _each(work, chosen, streams) for row in found]


def learn(model: "Recognizer", detector: Detector, rows: Sequence[Row]) -> Detector:
    """Teach the model's method where actions end. With too few rows, they end at pauses."""
    if is_learned := len(rows) >= _LEAST_ROWS:
        model.method_.fit_windows([row.windows for row in rows], np.array([row.targets for row in rows]))
    return replace(detector, is_learned=is_learned)


def replay(model: "Recognizer", plans: Sequence[Plan], streams: Streams) -> list[Replay]:
    """What the model finds in each stream. The trials of a class that is still are no actions."""
    detector, classes = model.detector_, model.classes_.tolist()

    def heard(_: Plan, stream: Stream) -> Replay:
        numbers = class_numbers(classes, [action.label for action in stream.actions])
        actions = [
            action
            for action, number in zip(stream.actions, numbers, strict=True)
            if number < 0 or detector.courses[number].seconds
        ]
        still = {action.label for action in stream.actions} - {action.label for action in actions}
        return Replay(stream.span, actions, peaks_of(model, stream), detector, classes, still)

    return _each(heard, plans, streams)


def _each(work: Callable[[Plan, Stream], T], plans: Iterable[Plan], streams: Streams) -> list[T]:
    """In parallel and in order. A stream that cannot be made is left out."""

    def job(plan: Plan) -> list[T]:
        try:
            stream = streams.open(plan)
        except (DorfError, OSError):
            return []
        return [work(plan, stream)]

    done = dict(run_jobs([partial(job, plan) for plan in plans]))
    return [result for at in sorted(done) for result in done[at]]


def sample(plans: Sequence[Plan], most_trials: int, *, is_background: bool) -> list[Plan]:
    """Evenly spread plans with about this many trials: those of background alone, or the others."""
    kind = [plan for plan in plans if plan.is_background == is_background]
    share = min(1, most_trials / max(1, sum(len(plan.trials) for plan in kind)))
    return spread(kind, share * len(kind))


def spread(items: Sequence[T], count: float) -> list[T]:
    """``count`` of the items, at equal distances."""
    count = min(math.ceil(count), len(items))
    return [items[int((at + 0.5) * len(items) / count)] for at in range(count)]


def _rows(
    model: "Recognizer", detector: Detector, per_action: float, per_piece: float, plan: Plan, stream: Stream
) -> list[Row]:
    """Some of the windows that would be scored live, with their targets."""
    times = np.array(list(_scored_times(stream.updates, detector.hop_s)))
    classes = model.classes_.tolist()
    targets = np.zeros((len(times), len(classes) + 1))
    in_actions = np.zeros(len(times), bool)
    for action, number in zip(
        stream.actions, class_numbers(classes, [each.label for each in stream.actions]), strict=True
    ):
        hops, course = (times - action.end) / detector.hop_s, detector.courses[number]
        in_actions |= (times >= action.slot[0]) & (times <= action.slot[1] + detector.hop_s)
        first = min(_LABELLED[0], (action.start + detector.window_s - action.end) / detector.hop_s)
        is_near = (hops > (first if course.is_sustained else _LABELLED[0])) & (hops < _LABELLED[1])
        if number >= 0 and course.seconds:
            targets[is_near, :-1] = np.eye(len(classes))[number]
            targets[:, -1] = np.maximum(targets[:, -1], np.exp(-0.5 * ((hops - _END) / _END_SPREAD) ** 2))
    is_labelled = targets[:, :-1].any(axis=1)
    is_outside = ~in_actions & ~is_labelled
    targets[is_outside, :-1] = list(map(is_background, classes))
    counts = [
        (_NEAR_ROWS * per_action * len(stream.actions), is_labelled),
        (_FAR_ROWS * per_action * len(stream.actions), in_actions & ~is_labelled),
        (per_piece * stream.pieces or per_action * (len(plan.trials) > 1), is_outside),
    ]
    windows, rows = Windows(model, stream.extracted), []
    for at in (at for count, kind in counts for at in spread(np.flatnonzero(kind).tolist(), count)):
        checkpoint()
        with suppress(DorfError):
            features, _ = windows.ending_at(stream.frames, times[at], detector.windows_s)
            rows.append(Row(features, targets[at], plan.positions[0]))
    return rows


def _scored_times(updates: Iterable[MeterUpdate], hop_s: float) -> Iterable[float]:
    moved_s = -math.inf
    for update in updates:
        moved_s = max([moved_s, *(each.end for each in [*update.ended, update.under_way] if each)])
        if is_hop(update, hop_s) and update.time - moved_s < (TRAILING_HOPS + 0.5) * hop_s:
            yield update.time
