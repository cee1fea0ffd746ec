"""Finding where each motion starts and ends in a stream of frames.

Every decision is made at a time of the stream and from the frames before it, so the result does not depend on
how the frames were grouped when they came.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dorf._util.checks import check_positive
from dorf.capture import Capture
from dorf.errors import DorfError
from dorf.live.activity import TICK_S, activities, excess
from dorf.live.history import History
from dorf.live.meter import CUES, motion_levels

PAUSE_S = 0.38
LONGEST_S = 10.0
MOST_SECONDS = 600

_MARGIN_S = 0.4
_BREAK_S = 0.9
_STALE_S = 2.0
_MEMORY_S = 30.0

_LOOK_EVERY_S = 0.24
_LOOK_AHEAD_S = 0.03
_REVISED_S = 0.08
_WINDOWS_S = (0.56, 1.4)
_WINDOW_FRAMES = 16
_METER_RATE_HZ = 200


class Segment(NamedTuple):
    """One motion, in seconds of the stream."""

    start: float
    end: float
    capture: Capture | None
    """Its frames and some stillness on both sides; ``None`` if it went on for too long to keep."""


class Segmenter:
    """Cuts a stream into motions. Each ends with ``pause_s`` of stillness, or when the frames break off."""

    _previous_s: float
    _next_look: int

    def __init__(self, *, pause_s: float = PAUSE_S, longest_s: float = LONGEST_S) -> None:
        if max(check_positive(pause_s, "pause_s"), check_positive(longest_s, "longest_s")) > MOST_SECONDS:
            raise DorfError(f"pause_s and longest_s are in seconds, at most {MOST_SECONDS}")
        self._pause, self._longest_s = max(1, _ticks(pause_s)), longest_s
        self._kept_s = longest_s + pause_s + _MARGIN_S + _STALE_S
        self._failure = "the stream has no frames"
        self._measured_s: float | None = None
        self._layout: object = None
        self.level_db = 0.0
        """How far the latest motion stands above the still room."""
        self.moving = False
        self._restart(0.0)

    @property
    def problem(self) -> str | None:
        """Why frames have not been fit to measure for a while."""
        return (
            self._failure if self._previous_s - (self._measured_s or 0) > _STALE_S and self._failure else None
        )

    @property
    def settled_s(self) -> float:
        """No motion that is still to come starts before this time."""
        if self._layout is None:
            return math.inf
        return self._time(self._now - _ticks(_REVISED_S) if self._opened is None else self._opened)

    def check(self) -> None:
        """Raise a ``DorfError`` that says why, if no frames were ever fit to measure."""
        if self._measured_s is None:
            raise DorfError(f"cannot look for motion: {self._failure}")

    def push(self, capture: Capture) -> Iterator[Segment]:
        """Take the next frames, and give the motions that they complete."""
        if capture.times is None:
            raise DorfError("finding motion needs the frames' times; give the capture times= or rate_hz=")
        info, times = capture.info, capture.times
        layout = (info.links, info.subcarriers.tobytes(), info.carrier_hz)
        steps = np.diff(times, prepend=self._previous_s if layout == self._layout else np.inf)
        breaks = set(np.flatnonzero(np.abs(steps) > _BREAK_S).tolist())
        for first, stop in pairwise(sorted({0, *breaks, len(times)})):
            if first in breaks:
                yield from self.flush()
                self._restart(float(times[first]))
            self._layout, self._previous_s = layout, float(times[stop - 1])
            self._history.add(Capture(capture.csi[..., first:stop], None, info), times[first:stop])
            while (now_s := self._time(self._next_look) + _LOOK_AHEAD_S) <= self._history.latest_s:
                self._measure(self._next_look, now_s)
                yield from self._judge(final=False)
                self._history.forget(now_s - self._kept_s)

    def flush(self) -> Iterator[Segment]:
        """End the motion that is under way, since no more of it will come."""
        if self._layout is not None:
            self._measure(_ticks(self._history.latest_s - self._origin_s), math.inf)
            yield from self._judge(final=True)
            self._restart(0.0)

    def cut(self, start_s: float, end_s: float) -> Segment:
        """The recent frames between two times, such as those of two motions that were just given."""
        if end_s - start_s > self._longest_s:
            return Segment(start_s, end_s, None)
        capture = self._history.between(start_s - _MARGIN_S, min(end_s + _MARGIN_S, self._seen_s))
        return Segment(start_s, end_s, capture)

    def _restart(self, origin_s: float) -> None:
        self._history, self._layout = History(), None
        self._origin_s = self._previous_s = self._seen_s = origin_s
        self._levels = np.empty((0, CUES))
        self._now = self._settled = 0
        self._next_look = _ticks(_WINDOWS_S[0])
        self._opened: int | None = None
        self.level_db, self.moving = 0.0, False

    def _time(self, tick: int) -> float:
        return self._origin_s + tick * TICK_S

    def _measure(self, until: int, now_s: float) -> None:
        """Add the levels of the ticks before ``until``, and revise those at the last window's edge."""
        self._seen_s = now_s
        first = max(self._now - _ticks(_REVISED_S), 0)
        instants = self._origin_s + np.arange(first, max(until, self._now)) * TICK_S
        levels = np.full((len(instants), CUES), np.nan)
        for window_s in _WINDOWS_S:
            start_s = self._time(until) + _LOOK_AHEAD_S - window_s
            if (count := self._history.count(start_s, now_s)) >= _WINDOW_FRAMES:
                break
        every = max(1, round(count / window_s / _METER_RATE_HZ))
        if (window := self._history.between(start_s, now_s, every)) is not None:
            try:
                levels = motion_levels(window, instants)
                self._failure, self._measured_s = "", self._time(until)
            except DorfError as error:
                self._failure = str(error)
        older = self._levels[: len(self._levels) - (self._now - first)]
        self._levels = np.concatenate([older, levels])[-_ticks(max(_MEMORY_S, self._kept_s)) :]
        self._now = max(until, self._now)

    def _judge(self, *, final: bool) -> Iterator[Segment]:
        """Go over all that is unreported again, since a stream that began in motion shows its floor late."""
        above, first = excess(self._levels), self._now - len(self._levels)
        opened, self._opened, self.moving = self._opened, None, False
        self._next_look = self._now + _ticks(_LOOK_EVERY_S)
        self.level_db = float(np.fmax.reduce(above[-_ticks(_LOOK_EVERY_S) :], axis=None, initial=0))

        for activity in activities(above, self._pause, self._settled - first):
            start, end = first + activity.start, first + activity.end
            if opened is not None and activity.start <= self._pause:
                start = min(start, opened)
            if (missing := math.ceil(self._pause - activity.stillness - 1e-6)) > 0 and not final:
                self._opened, self.moving = start, activity.is_clear
                self._next_look = min(self._next_look, self._now + missing)
            elif activity.is_clear and activity.stillness < self._pause + _ticks(_STALE_S) / 2:
                self._settled = end
                yield self.cut(self._time(start), self._time(end))


def _ticks(seconds: float) -> int:
    return round(seconds / TICK_S)
