"""Cutting a stream into motions, with no model."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from dorf._util.checks import check_positive
from dorf.capture import Capture
from dorf.errors import DorfError
from dorf.fast.meter import PAUSE_S, MeterUpdate, in_order
from dorf.live.detect.tracker import Tracker

LONGEST_S = 10.0
MOST_SECONDS = 600
MARGIN_S = 0.4
"""The stillness that is kept on each side of a motion."""

_LATE_S = 0.25
"""A step back of less than this is a late frame, and a longer one a clock that restarts."""
_RESTART_GAP_S = 1.0


class Segment(NamedTuple):
    """One motion, in seconds of the stream."""

    start: float
    end: float
    capture: Capture | None
    """Its frames and some stillness on both sides; ``None`` if it went on for too long to keep."""


class Segmenter:
    """Cuts a stream into motions. Each ends with ``pause_s`` of stillness, or when the frames break off.

    >>> segmenter = Segmenter()
    >>> motions = [*segmenter.push(dorf.simulate.stream(["circle"]).capture), *segmenter.flush()]
    """

    def __init__(self, *, pause_s: float = PAUSE_S, longest_s: float = LONGEST_S) -> None:
        self._longest_s = checked_seconds(longest_s, "longest_s")
        kept_s = longest_s + 4 * checked_seconds(pause_s, "pause_s") + 2 * MARGIN_S
        self._tracker = Tracker(pause_s=pause_s, kept_s=kept_s)
        self._offset_s = 0.0
        self.level_db = 0.0
        """How far the latest motion stands above the still room."""
        self.moving = False

    @property
    def problem(self) -> str | None:
        """Why frames have not been fit to measure for a while."""
        return self._tracker.problem

    def check(self) -> None:
        """Raise a ``DorfError`` that says why, if no frames were ever fit to measure."""
        self._tracker.check()

    def push(self, capture: Capture) -> Iterator[Segment]:
        """Take the next frames, and give the motions that they complete."""
        capture = self._continued(in_order(capture))
        return chain(self._segments(self._tracker.add(capture)), self._segments(self._tracker.advance()))

    def flush(self) -> Iterator[Segment]:
        """End the motion that is under way, since no more of it will come."""
        segments = self._segments(self._tracker.flush())
        self.level_db, self.moving = 0.0, False
        return segments

    def _continued(self, capture: Capture) -> Capture:
        """The caller's captures may each count from zero, unlike those of a stream."""
        times, latest_s = np.asarray(capture.times), self._tracker.histories[0].latest_s
        if len(times) and times[0] + self._offset_s < latest_s - _LATE_S:
            self._offset_s = latest_s + _RESTART_GAP_S - times[0]
        return Capture.unchecked(capture.csi, times + self._offset_s, capture.info, capture.rssi_dbm)

    def _segments(self, updates: Iterable[MeterUpdate]) -> Iterator[Segment]:
        """All the work is done before this returns, so a caller may ignore the result."""
        segments = []
        for update in updates:
            if update.reading:
                self.level_db, self.moving = update.reading.level_db, update.reading.moving
            for start, end, _ in update.ended:
                is_kept = end - start <= self._longest_s
                frames = is_kept and self._tracker.frames(start - MARGIN_S, min(end + MARGIN_S, update.time))
                segments.append(Segment(start, end, frames[0] if frames else None))
        return iter(segments)


def checked_seconds(seconds: float, name: str) -> float:
    if check_positive(seconds, name) > MOST_SECONDS:
        raise DorfError(f"{name} is in seconds, at most {MOST_SECONDS}; got {seconds:g}")
    return seconds
