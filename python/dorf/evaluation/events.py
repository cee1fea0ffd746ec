"""Scoring the events that each fold's model finds in held-out streams."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from dorf._util.progress import progress_bar
from dorf._util.types import Indices
from dorf.datasets import Dataset
from dorf.datasets.recording_info import RecordingInfo
from dorf.errors import DorfError
from dorf.evaluation.folds import calibrates
from dorf.evaluation.sides import side_of
from dorf.evaluation.splits import Fold, HeldOut, Split
from dorf.methods import Method
from dorf.recognizer import Recognizer
from dorf.recognizer.detection.background import with_background
from dorf.recognizer.detection.decoder import LEAST_SCORE
from dorf.recognizer.detection.fitting import groups_of
from dorf.recognizer.detection.matching import HIT, REPEAT, Found, Replay, rate_bound
from dorf.recognizer.detection.streams import Plan, Streams, plans_of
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
    recording: str | None
    """The marked recording that was played. ``None`` if trials were joined."""
    start: float
    end: float
    truth: list[Span]
    events: list[Span]

    def to_dict(self) -> dict[str, Any]:
        spans = {name: [span._asdict() for span in getattr(self, name)] for name in ("truth", "events")}
        return self._asdict() | spans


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
    """The median time from the end of an action to its event. Sustained actions do not count."""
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
        timelines = [each.to_dict() for each in self.timelines]
        return {name: getattr(self, name) for name in (*names, *counts)} | {"timelines": timelines}


class _Heard(NamedTuple):
    fold: str
    plan: Plan
    replay: Replay


def check_clocks(infos: Iterable[RecordingInfo]) -> None:
    if not all(info.rates_hz for info in infos):
        raise DorfError("a stream needs the frames' times; give their rate with --rate, or as rate_hz")


def score_streams(
    method: Method, dataset: Dataset, infos: dict[str, RecordingInfo], split: Split, *, title: str = ""
) -> tuple[StreamScore, list[str]]:
    """Train a ``Recognizer`` on each fold as ``dorf train`` does, and play the held-out trials to it.

    The second result has a note if some of them could not be played.
    """
    streams, heard = Streams(_KEPT_STREAM_BYTES), []
    failures: dict[Plan, str] = {}
    with progress_bar(title, len(split.folds), shown=bool(title)) as advance:
        for fold in split.folds:
            for held, model in _models(method, dataset, fold, streams):
                tested = with_background(side_of(dataset, held.test))
                plans = plans_of(tested, infos, [person for person, _ in groups_of(tested)[0]])
                replays = replay(model, plans, streams)
                if len(replays) < len(plans):
                    failures |= {plan: why for plan in plans if (why := _failure(plan, streams))}
                pairs = zip((plan for plan in plans if plan not in failures), replays, strict=True)
                heard += [_Heard(split.unit_names[held.unit], *pair) for pair in pairs]
            advance(1)
    notes = [
        f"{len(failures):,} of {len(failures) + len(heard):,} streams could not be made, so their trials "
        f"count in no score of events. One holds {plan.trials[0].name}: {why}."
        for plan, why in list(failures.items())[:1]
    ]
    if not heard:
        raise DorfError(notes[0][:-1])
    return _score(heard), notes


def _models(
    method: Method, dataset: Dataset, fold: Fold, streams: Streams
) -> Iterator[tuple[HeldOut, Recognizer]]:
    """The model for each held-out unit. A method that cannot calibrate is trained again with those trials."""

    def trained_on(positions: Indices) -> Recognizer:
        return Recognizer(method).fit_streams(side_of(dataset, positions), None, streams)

    trained = cache(lambda: trained_on(fold.train))
    for held in fold.held_out:
        if not len(held.calibration):
            yield held, trained()
        elif calibrates(method):
            yield held, copy(trained()).calibrate(side_of(dataset, held.calibration))
        else:
            yield held, trained_on(np.append(fold.train, held.calibration))


def _failure(plan: Plan, streams: Streams) -> str | None:
    try:
        streams.open(plan)
    except (DorfError, OSError) as error:
        return str(error)
    return None


def _score(heard: Sequence[_Heard]) -> StreamScore:
    replays = [each.replay for each in heard]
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
        joined=any(each.plan.stretch is None for each in heard),
        played=any(each.plan.stretch is not None for each in heard),
        still=sorted({label for each in replays for label in each.still}),
        timelines=[_timeline(*each, events) for each, events in zip(heard, found, strict=True)],
    )


def _timeline(fold: str, plan: Plan, stream: Replay, events: list[Found]) -> Timeline:
    are_found = {event.action for event in events if event.outcome == HIT}
    return Timeline(
        fold,
        None if plan.stretch is None else plan.trials[0].name.rsplit("@", 1)[0],
        *stream.span,
        [Span(*action[:3], at in are_found) for at, action in enumerate(stream.actions)],
        [Span(*event[:3], not event.is_false) for event in events],
    )


def mean_average_precision(replays: Sequence[Replay]) -> float:
    """Events are ranked by their scores, with no threshold. Each action can be matched once."""
    ranked = [
        (event, number) for number, each in enumerate(replays) for event in _spans(each.events(LEAST_SCORE))
    ]
    ranked.sort(key=lambda pair: -pair[0].score)
    labels = [action.label for each in replays for action in each.actions]
    precisions = []
    for label in sorted(set(labels)):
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
