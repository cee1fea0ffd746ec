"""Comparing a stream's events with what truly happened in it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from dorf.datasets.marks import Span
from dorf.recognizer.detection.decoder import Decoder
from dorf.recognizer.detection.detector import Detector
from dorf.recognizer.detection.peaks import Bout, Peak
from dorf.recognizer.detection.streams import Action
from dorf.recognizer.labels import class_numbers

HIT, REPEAT, WRONG, STRAY = "hit", "repeat", "wrong", "stray"
"""An action's first right event; a further one of a sustained action; any other in an action; one outside."""


class Found(NamedTuple):
    """One event, and how it fared."""

    label: str
    start: float
    end: float
    score: float
    told_s: float
    outcome: str
    action: int | None
    """The position of the action that it overlaps most."""
    is_alone: bool = False

    @property
    def is_false(self) -> bool:
        return self.outcome in (WRONG, STRAY)


class Replay(NamedTuple):
    """A stream that a model has heard. It can be decoded at any threshold."""

    span: Span
    actions: list[Action]
    peaks: list[Peak | Bout]
    detector: Detector
    classes: list[Any]
    still: set[str]
    """The labels of the trials that were left out of ``actions``, since their class does not move."""

    @property
    def hours(self) -> float:
        return (self.span[1] - self.span[0]) / 3600

    @property
    def background_hours(self) -> float:
        return max(0.0, self.hours - sum(action.slot[1] - action.slot[0] for action in self.actions) / 3600)

    def is_sustained(self, label: str) -> bool:
        return self.detector.courses[class_numbers(self.classes, [label])[0]].is_sustained

    def events(self, threshold: float) -> list[Found]:
        return list(self._judged(threshold))

    def _judged(self, threshold: float) -> Iterator[Found]:
        slots = np.reshape([action.slot for action in self.actions], (-1, 2))
        truth = class_numbers(self.classes, [action.label for action in self.actions])
        are_found = set()
        for event, score, peak, _ in Decoder(self.detector, self.classes, threshold).decide(self.peaks):
            if peak is None:
                continue
            number = int(peak.scores.argmax())
            overlaps = np.minimum(slots[:, 1], event.end) - np.maximum(slots[:, 0], event.start)
            at = int(overlaps.argmax()) if overlaps.max(initial=0) >= (event.end - event.start) / 3 else None
            if at is None or truth[at] != number:
                outcome = STRAY if at is None else WRONG
            elif at in are_found:
                outcome = REPEAT if self.detector.courses[number].is_sustained else WRONG
            else:
                outcome = HIT
                are_found.add(at)
            label = str(event.label) if outcome in (WRONG, STRAY) or at is None else self.actions[at].label
            yield Found(label, event.start, event.end, score, peak.told_s, outcome, at, peak.is_alone)


def rate_bound(count: int, hours: float) -> float:
    """The one-sided 95% upper bound of a Poisson rate. With no event it is about 3 / hours."""
    from scipy.special import gammaincinv

    return float(gammaincinv(count + 1, 0.95)) / hours
