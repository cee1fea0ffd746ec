"""Running the motion meter on frames as they come."""

import math
from collections.abc import Collection, Iterator
from functools import partial

import numpy as np

from dorf.capture import Capture
from dorf.errors import DorfError
from dorf.fast.meter import LONGEST_WINDOW_S, PAUSE_S, WINDOW_FRAMES, WINDOW_S, Meter, MeterUpdate
from dorf.live.detect.history import History, recording_between
from dorf.recognizer.detection.peaks import Frames

_AT_ONCE_S = 30.0
_UNFIT_S = 2.0
_NOTICE_S = 5.0
"""How long a change of transmitter stands as the problem."""
MIXED = (
    "the frames come from two channels or more, so gestures are unreliable. The router switches its "
    "antennas, or the board hears several transmitters: use a sender with one antenna, and filter by its MAC"
)


class Tracker:
    """Gives the meter's updates at one or more receivers, and keeps ``kept_s`` of their frames.

    Its iterators must be run to their end.
    """

    def __init__(self, receivers: int = 1, *, pause_s: float = PAUSE_S, kept_s: float = 0.0) -> None:
        self.histories = [History() for _ in range(receivers)]
        self.frames: Frames = partial(recording_between, self.histories)
        """The frames as they were at the latest update."""
        self._pause_s, self._kept_s = pause_s, max(kept_s, LONGEST_WINDOW_S)
        self._meter: Meter | None = None
        self._updated_s = -math.inf
        self._is_flushed = True
        self._failure, self._failing_since_s = "the stream has no frames", math.inf
        self._has_measured = self._is_mixed = False
        self._notice, self._notice_until_s = "", -math.inf

    @property
    def problem(self) -> str | None:
        """Why frames have not been fit to measure for a while, or what has just changed in them."""
        if self._updated_s - self._failing_since_s > _UNFIT_S:
            return self._failure
        if self._updated_s < self._notice_until_s:
            return self._notice
        return MIXED if self._is_mixed else None

    def configure(self, *, pause_s: float, kept_s: float) -> None:
        """Take a model's pause, and keep frames for as long as it needs them."""
        if pause_s != self._pause_s:
            self._meter = None
        self._pause_s, self._kept_s = pause_s, max(self._kept_s, kept_s)

    def grow(self, receivers: int) -> Iterator[MeterUpdate]:
        """Make room for that many receivers. A new one ends what was under way."""
        if receivers > len(self.histories):
            yield from self.flush()
            self.histories += [History() for _ in range(receivers - len(self.histories))]
            self._meter = None

    def check(self) -> None:
        """Raise a ``DorfError`` that says why, if no frames were ever fit to measure."""
        if not self._has_measured:
            raise DorfError(f"cannot look for motion: {self._failure}")

    def add(self, capture: Capture, receiver: int = 0) -> Iterator[MeterUpdate]:
        """Take a receiver's next frames. Those of another transmitter or shape end what was under way."""
        history = self.histories[receiver]
        if not history.fits(capture):
            yield from self.flush()
            self._meter = None
            if history.transmitter != capture.info.transmitter:
                self._notice = (
                    f"the transmitter changed from {history.transmitter} to {capture.info.transmitter}"
                )
                self._notice_until_s = np.asarray(capture.times)[0] + _NOTICE_S
        history.add(capture)
        if self._meter is None and (start_s := history.next_s(self._updated_s)) < math.inf:
            self._meter = Meter(len(self.histories), start_s, self._pause_s)
        self._is_flushed = False

    def advance(self, absent: Collection[int] = ()) -> Iterator[MeterUpdate]:
        """The updates that the frames so far allow, without waiting for the ``absent`` receivers."""
        present = [each.latest_s for number, each in enumerate(self.histories) if number not in absent]
        return self._updates(min(present, default=-math.inf))

    def flush(self) -> Iterator[MeterUpdate]:
        """The last updates, since no more frames will come for now."""
        if self._meter and not self._is_flushed:
            self._is_flushed, latest_s = True, max(each.latest_s for each in self.histories)
            yield from self._updates(latest_s)
            yield from self._step(self._meter, latest_s, is_last=True)

    def _updates(self, until_s: float) -> Iterator[MeterUpdate]:
        while self._meter and self._meter.due_s <= until_s and self._updated_s < until_s:
            resumed_s = min(history.next_s(self._updated_s) for history in self.histories)
            yield from self._step(self._meter, min(until_s, resumed_s + _AT_ONCE_S))

    def _step(self, meter: Meter, until_s: float, *, is_last: bool = False) -> Iterator[MeterUpdate]:
        due_s, recent = min(meter.due_s, until_s), []
        for history in self.histories:
            is_dense = history.count(due_s - WINDOW_S, due_s) >= WINDOW_FRAMES
            recent.append(history.between(due_s - (WINDOW_S if is_dense else LONGEST_WINDOW_S), until_s))
        self.frames = partial(recording_between, [history.snapshot() for history in self.histories])
        for update in meter.advance(recent, until_s, is_last=is_last):
            self._updated_s = update.time
            self._is_mixed = update.reading.is_mixed if update.reading else self._is_mixed
            if update.reading and update.reading.failure:
                self._failure = update.reading.failure
                self._failing_since_s = min(self._failing_since_s, update.time)
            elif update.reading:
                self._has_measured, self._failing_since_s = True, math.inf
            yield update
        self._updated_s = until_s
        for history in self.histories:
            history.forget(min(until_s, meter.due_s) - self._kept_s)
