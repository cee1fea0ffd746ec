"""From peaks to events: the threshold, overlaps, sequences and the cooldown."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from dorf._util.types import Floats
from dorf.datasets.names import abbreviate
from dorf.errors import DorfError
from dorf.recognizer.detection.detector import Detector
from dorf.recognizer.detection.event import UNKNOWN, Event
from dorf.recognizer.detection.peaks import Bout, Peak
from dorf.recognizer.labels import class_numbers, is_background

LEAST_SCORE = 0.005
"""No peak below this becomes an event, at any sensitivity."""
SEQUENCE_GAP_S = 3.0
"""The longest pause between two gestures of a sequence."""
UNLIKE = "unlike the model's gestures"

# benches/streams.py set these numbers.
SEQUENCE_LENIENCY = 0.4
"""Gestures in order seldom come by chance, so their mean score needs only this share of the threshold."""
_APART = 0.75
"""An action ends at least this share of its class's usual length after the one before."""

_LONGEST_S = 10.0
_MOST_STEPS = 8


class Decision(NamedTuple):
    event: Event
    score: float = 0.0
    peak: Peak | None = None
    """``None`` for unknown motion and for a sequence."""
    steps: tuple[Peak, ...] = ()
    """The gestures of a sequence."""


class Decoder:
    """Takes what a ``PeakFinder`` gives, in order."""

    def __init__(
        self,
        detector: Detector,
        classes: Sequence[Any],
        threshold: float,
        *,
        sequences: Mapping[str, Sequence[Any]] | None = None,
        cooldown_s: float = 0.0,
        longest_s: float | None = None,
    ) -> None:
        self._detector, self._classes = detector, classes
        self.set_threshold(threshold)
        self._sequences = {name: _steps(name, steps, classes) for name, steps in (sequences or {}).items()}
        for (name, steps), (other, longer) in permutations(self._sequences.items(), 2):
            if any(longer[at : at + len(steps)] == steps for at in range(len(longer))):
                raise DorfError(
                    f"the sequence {other!r} holds {name!r}, and a gesture counts for only one of them"
                )
        self._cooldown_s, self._longest_s = cooldown_s, longest_s
        self._reported_s = -math.inf
        """The end of the last action."""
        self._last_s: dict[Any, float] = {}
        """The end of each label's last event."""
        self._recent: list[Peak] = []

    def set_threshold(self, threshold: float) -> None:
        self._threshold = max(threshold, LEAST_SCORE)

    def decide(self, found: Iterable[Peak | Bout]) -> Iterator[Decision]:
        for each in found:
            for decision in self._unknown(each) if isinstance(each, Bout) else self._actions(each):
                event = decision.event
                if event.reason or event.end - self._last_s.get(event.label, -math.inf) >= self._cooldown_s:
                    self._last_s[event.label] = event.end
                    yield decision

    def _actions(self, peak: Peak) -> Iterator[Decision]:
        if not peak.is_alone:
            weighted = self._detector.amid_odds * peak.scores
            peak = peak._replace(scores=weighted / (weighted + 1 - peak.scores))
        best, score = int(peak.scores.argmax()), float(peak.scores.max())
        if score < LEAST_SCORE:
            return
        if self._longest_s and not (peak.is_alone and peak.end - peak.start <= self._longest_s):
            return  # Only motion with stillness on both sides is known to be short enough.
        if score >= self._threshold and self._follows(peak, self._reported_s):
            start_s, self._reported_s = max(peak.start, self._reported_s), peak.end
            confidence = float(peak.probabilities[best])
            event = Event(start_s, peak.end, self._classes[best], confidence, self._named(peak.probabilities))
            yield Decision(event, score, peak)
        if self._sequences:
            reach_s = max(map(len, self._sequences.values())) * (SEQUENCE_GAP_S + 2 * self._detector.window_s)
            self._recent = [*(each for each in self._recent if peak.end - each.end <= reach_s), peak]
            yield from self._sequence(peak)

    def _follows(self, peak: Peak, earlier_s: float) -> bool:
        """Whether its action has had the time to happen since an earlier one ended."""
        course = self._detector.courses[peak.scores.argmax()]
        seconds = course.seconds if course.seconds and not course.is_sustained else self._detector.window_s
        return peak.start >= earlier_s or peak.end - earlier_s >= _APART * seconds

    def _sequence(self, last: Peak) -> Iterator[Decision]:
        """The sequence that ``last`` completes, if the geometric mean of its scores is high enough."""
        for name, steps in self._sequences.items():
            chain = [last] if last.scores.argmax() == steps[-1] else []
            for step in steps[-2::-1]:
                earlier = [each for each in self._recent if chain and self._leads_to(each, step, chain[0])]
                chain = [max(earlier, key=lambda each: each.scores.max()), *chain] if earlier else []
            score = math.prod(float(each.scores.max()) for each in chain) ** (1 / len(steps))
            if chain and score >= SEQUENCE_LENIENCY * self._threshold:
                self._recent.clear()  # One gesture belongs to one sequence.
                self._reported_s = max(self._reported_s, last.end)
                confidence = math.prod(float(each.probabilities[each.scores.argmax()]) for each in chain)
                yield Decision(Event(chain[0].start, last.end, name, confidence), score, steps=tuple(chain))
                return

    def _leads_to(self, peak: Peak, step: int, following: Peak) -> bool:
        is_near = following.start - peak.end <= SEQUENCE_GAP_S
        return peak.scores.argmax() == step and is_near and self._follows(following, peak.end)

    def _unknown(self, bout: Bout) -> Iterator[Decision]:
        """Motion that gave no event is reported, unless it is slight or the model knows it as background."""
        if self._reported_s > bout.start or bout.strength < self._detector.least_strength:
            return
        if bout.background_lead > 0:
            return
        row = bout.probabilities
        longest_s = self._longest_s or max(_LONGEST_S, 1.5 * self._detector.window_s)
        reason = "too long for a gesture" if bout.end - bout.start > longest_s else UNLIKE
        reason = bout.flaw if row is None and bout.flaw else reason
        yield Decision(Event(bout.start, bout.end, UNKNOWN, 0.0, self._named(row), reason))

    def _named(self, probabilities: Floats | None) -> dict[Any, float]:
        return {} if probabilities is None else dict(zip(self._classes, probabilities.tolist(), strict=True))


def threshold_at(detector: Detector, sensitivity: float) -> float:
    """The fitted threshold holds at a sensitivity of 0.5. Another scales its odds.

    Sensitivities from 0 to 0.5 count as 0.1 to 0.5. At a true 0 the threshold would be 1, which no gesture
    reaches.
    """
    sensitivity = max(sensitivity, 0.1 + 0.8 * sensitivity)
    odds = detector.threshold * (1 - sensitivity)
    return odds / (odds + (1 - detector.threshold) * sensitivity)


def _steps(name: str, labels: Sequence[Any], classes: Sequence[Any]) -> list[int]:
    """The classes of a sequence's gestures."""
    gestures = [label for label in classes if not is_background(label)]
    if not isinstance(name, str) or not name.strip():
        raise DorfError(f"a sequence needs a name, got {name!r}")
    if name == UNKNOWN or class_numbers(classes, [name])[0] >= 0:
        raise DorfError(f"the sequence {name!r} needs a name that is no label")
    if isinstance(labels, str) or not np.iterable(labels) or not 2 <= len(labels) <= _MOST_STEPS:
        raise DorfError(f"the sequence {name!r} needs a list of 2 to {_MOST_STEPS} gestures, got {labels!r}")
    for label, number in zip(labels, class_numbers(gestures, list(labels)), strict=True):
        if number < 0:
            known = abbreviate(map(str, gestures))
            raise DorfError(f"the sequence {name!r} has {label!r}, but the model's gestures are {known}")
    return class_numbers(classes, list(labels)).tolist()
