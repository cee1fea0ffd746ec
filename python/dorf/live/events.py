"""Naming the motions of a stream."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from dorf._util import blas
from dorf.errors import DorfError, NotApplicableError
from dorf.live.framing import framed
from dorf.live.segmenter import Segment, Segmenter

if TYPE_CHECKING:
    from dorf.recognizer import Recognizer

UNKNOWN = "unknown"

_HESITATION_S = 0.7
_BRIEF_S = 0.8


@dataclass(frozen=True)
class Event:
    """One motion, in seconds of the stream."""

    start: float
    end: float
    label: Any
    """One of the model's classes, or ``"unknown"``."""
    confidence: float
    """The label's probability; 0 for ``"unknown"``."""
    probabilities: dict[Any, float] = field(default_factory=dict)
    reason: str | None = None
    """Why the motion is unknown."""

    def to_dict(self) -> dict[str, Any]:
        """What ``dorf live --json`` prints."""
        line = vars(self) | {"start": round(self.start, 2), "end": round(self.end, 2)}
        return {name: value for name, value in line.items() if value is not None}

    def __str__(self) -> str:
        verdict = self.reason or f"{self.confidence:.0%}"
        return f"{self.start:8.2f} to {self.end:8.2f} s\t{self.label}\t{verdict}"


class Labeller:
    """Turns a segmenter's motions into events.

    A brief or unknown motion may be part of a gesture in which the hand hesitated, so it waits for the rest.
    A brief one right after a longer gesture is that gesture's tail, and gives no event.
    """

    def __init__(self, model: "Recognizer", segmenter: Segmenter) -> None:
        self._model, self._segmenter = model, segmenter
        self._held: Event | None = None
        self._gesture_end_s = -math.inf

    def events(self, segments: Iterable[Segment]) -> Iterator[Event]:
        for segment in segments:
            if self._held and segment.start - self._held.end < _HESITATION_S:
                yield from self._after_hesitation(self._held, segment)
            else:
                yield from self._release()
                yield from self._offer(self._event(segment))
        if self._held and self._segmenter.settled_s - self._held.end >= _HESITATION_S:
            yield from self._release()

    def _after_hesitation(self, held: Event, segment: Segment) -> Iterator[Event]:
        event = self._event(self._segmenter.cut(held.start, segment.end))
        if event.reason and not ((alone := self._event(segment)).reason and held.reason):
            yield from self._release()
            event = alone
        yield from self._offer(event)

    def _offer(self, event: Event) -> Iterator[Event]:
        self._held = event
        if not (event.reason or _is_brief(event)):
            yield from self._release()
            self._gesture_end_s = event.end

    def _release(self) -> Iterator[Event]:
        held, self._held = self._held, None
        if held and not (_is_brief(held) and 0 <= held.start - self._gesture_end_s < _HESITATION_S):
            yield held

    @blas.at_most(1)
    def _event(self, segment: Segment) -> Event:
        start, end, capture = segment
        if capture is None:
            return Event(start, end, UNKNOWN, 0.0, reason="too long for a gesture")
        if trial_s := self._model.trial_s_:
            capture = framed(capture, start, end, trial_s)
        try:
            found = self._model.recognize(capture)
        except NotApplicableError:
            raise
        except DorfError as error:
            return Event(start, end, UNKNOWN, 0.0, reason=str(error))
        if not found.familiar:
            return Event(start, end, UNKNOWN, 0.0, found.probabilities, "unlike the model's gestures")
        return Event(start, end, found.label, found.confidence, found.probabilities)


def _is_brief(event: Event) -> bool:
    return event.end - event.start < _BRIEF_S
