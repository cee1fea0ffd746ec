"""Scoring the events that each fold's model finds in held-out streams."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from dorf._util.progress import progress_bar
from dorf.datasets import Dataset
from dorf.datasets.recording_info import RecordingInfo
from dorf.errors import DorfError
from dorf.evaluation.splits import Split
from dorf.methods import Method
from dorf.recognizer import Recognizer
from dorf.recognizer.detection.background import with_background
from dorf.recognizer.detection.decoder import LEAST_SCORE
from dorf.recognizer.detection.fitting import groups_of
from dorf.recognizer.detection.matching import HIT, REPEAT, Found, Replay, rate_bound
from dorf.recognizer.detection.streams import Streams, plans_of
from dorf.recognizer.detection.training import replay

OVERLAPS = (0.3, 0.4, 0.5, 0.6, 0.7)
"""The intersections over unions at which the average precision is taken, as in THUMOS."""

_KEPT_STREAM_BYTES = 1_000_000_000


class Span(NamedTuple):
    """A true action or an event, in seconds of its stream."""

    label: str
    start: float
    end: float
    is_right: bool
    """Whether an action was found, or an event was true."""


class Timeline(NamedTuple):
    """One stream."""

    fold: str
    start: float
    end: float
    truth: list[Span]
    events: list[Span]


@dataclass(frozen=True, eq=False)
class StreamScore:
    """The events of all folds together. Shares are fractions."""

    actions: int
    hits: int
    false: int
    """Events outside every action, with a wrong label, or for an action that has its event already."""
    hours: float
    map: float
    """The mean over labels and over ``OVERLAPS`` of the average precision."""
    delay_s: float | None
    """The median time from the end of an action to its event. ``None`` without a hit."""
    joined: bool
    played: bool
    """Whether pre-cut trials were joined, and whether marked recordings were played as they are."""
    still: list[str]
    """The labels in which nothing moves. They are no actions."""
    timelines: list[Timeline] = field(repr=False)

    @property
    def recall(self) -> float:
        return self.hits / self.actions

    @property
    def precision(self) -> float:
        return self.hits / max(1, self.hits + self.false)

    @property
    def f1(self) -> float:
        return 2 * self.hits / (self.hits + self.false + self.actions)

    @property
    def false_per_hour(self) -> float:
        return self.false / self.hours

    @property
    def false_per_hour_bound(self) -> float:
        """The one-sided 95% upper bound."""
        return rate_bound(self.false, self.hours)

    def to_dict(self) -> dict[str, Any]:
        names = (
            "recall",
            "precision",
            "f1",
            "map",
            "delay_s",
            "hours",
            "false_per_hour",
            "false_per_hour_bound",
        )
        counts = ("actions", "hits", "false", "joined", "played", "still")
        return {name: getattr(self, name) for name in (*names, *counts)}


def score_streams(
    method: Method, dataset: Dataset, infos: dict[str, RecordingInfo], split: Split, *, title: str = ""
) -> StreamScore:
    """Train a ``Recognizer`` on each fold as ``dorf train`` does, and play the held-out trials to it."""
    streams, heard, kinds = Streams(_KEPT_STREAM_BYTES), [], set()
    with progress_bar(title, len(split.folds), shown=bool(title)) as advance:
        for fold in split.folds:
            trained = Recognizer(method).fit_streams(dataset[fold.train], None, streams, estimate=False)
            if trained.trial_s_ is None:
                raise DorfError(
                    "a stream needs the frames' times; give their rate with --rate, or as rate_hz"
                )
            for held in fold.held_out:
                model = (
                    copy(trained).calibrate(dataset[held.calibration]) if len(held.calibration) else trained
                )
                tested = with_background(dataset[held.test])
                plans = plans_of(tested, infos, [person for person, _ in groups_of(tested)[0]])
                heard += [(split.unit_names[held.unit], each) for each in replay(model, plans, streams)]
                kinds |= {plan.stretch is None for plan in plans}
            advance(1)
    return _score(heard, joined=True in kinds, played=False in kinds)


def _score(heard: Sequence[tuple[str, Replay]], *, joined: bool, played: bool) -> StreamScore:
    replays = [each for _, each in heard]
    if not (actions := sum(len(each.actions) for each in replays)):
        raise DorfError(
            "the motion meter sees no action in these recordings, so there are no events to score"
        )
    found = [each.events(each.detector.threshold) for each in replays]
    hits = [
        (each, event)
        for each, events in zip(replays, found, strict=True)
        for event in events
        if event.outcome == HIT
    ]
    delays_s = [
        event.told_s - each.actions[event.action].end
        for each, event in hits
        if event.action is not None and not each.is_sustained(event.label)
    ]
    return StreamScore(
        actions=actions,
        hits=len(hits),
        false=sum(event.is_false for events in found for event in events),
        hours=sum(each.hours for each in replays),
        map=mean_average_precision(replays),
        delay_s=float(np.median(delays_s)) if delays_s else None,
        joined=joined,
        played=played,
        still=sorted({label for each in replays for label in each.still}),
        timelines=[_timeline(*each, events) for each, events in zip(heard, found, strict=True)],
    )


def _timeline(fold: str, stream: Replay, events: list[Found]) -> Timeline:
    are_found = {event.action for event in events if event.outcome == HIT}
    truth = [Span(*action[:3], at in are_found) for at, action in enumerate(stream.actions)]
    return Timeline(fold, *stream.span, truth, [Span(*event[:3], not event.is_false) for event in events])


def mean_average_precision(replays: Sequence[Replay]) -> float:
    """Events are ranked by their scores, with no threshold. Each action can be matched once."""
    ranked = [
        (event, number) for number, each in enumerate(replays) for event in _spans(each.events(LEAST_SCORE))
    ]
    ranked.sort(key=lambda pair: -pair[0].score)
    labels = [action.label for each in replays for action in each.actions]
    precisions = []
    for label in set(labels):
        overlaps = []
        for event, number in (pair for pair in ranked if pair[0].label == label):
            action = None if event.action is None else replays[number].actions[event.action]
            is_own = action is not None and action.label == label
            overlaps.append(
                ((number, event.action), _overlap(event[1:3], action[1:3]) if action and is_own else 0)
            )
        precisions += [average_precision(overlaps, least, labels.count(label)) for least in OVERLAPS]
    return float(np.mean(precisions))


def average_precision(overlaps: Sequence[tuple[object, float]], least: float, actions: int) -> float:
    """The area under the interpolated precision-recall curve of ranked events, each with its action."""
    matched, is_right = set(), np.zeros(len(overlaps), bool)
    for rank, (action, overlap) in enumerate(overlaps):
        if overlap >= least and action not in matched:
            matched.add(action)
            is_right[rank] = True
    precision = np.cumsum(is_right) / np.arange(1, len(overlaps) + 1)
    return float(np.maximum.accumulate(precision[::-1])[::-1][is_right].sum() / actions)


def _spans(events: list[Found]) -> list[Found]:
    """The repeated events of a sustained action make one span."""
    spans: list[Found] = []
    for event in events:
        if event.outcome == REPEAT and spans[-1].action == event.action and not spans[-1].is_false:
            spans[-1] = spans[-1]._replace(end=event.end, score=max(event.score, spans[-1].score))
        else:
            spans.append(event)
    return spans


def _overlap(first: Sequence[Any], second: Sequence[Any]) -> float:
    """Their intersection over their union."""
    common = max(0.0, min(first[1], second[1]) - max(first[0], second[0]))
    return float(common / (first[1] - first[0] + second[1] - second[0] - common or 1))
