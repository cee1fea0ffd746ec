"""The motion meter: whether anything moves, and where each motion starts and ends."""

from collections.abc import Sequence
from typing import NamedTuple

from dorf._core import meter
from dorf._core.meter import LONGEST_WINDOW_S, WINDOW_FRAMES, WINDOW_S
from dorf._util.checks import check_positive
from dorf.capture import Capture, Recording
from dorf.errors import DorfError
from dorf.fast._trial import CoreCapture, checked
from dorf.fast.clock import timing_of

__all__ = [
    "LONGEST_WINDOW_S",
    "PAUSE_S",
    "UPDATE_S",
    "WINDOW_FRAMES",
    "WINDOW_S",
    "Meter",
    "MeterReading",
    "MeterUpdate",
    "Movement",
    "find_movements",
    "in_order",
    "updates_of",
]

PAUSE_S = 0.36
"""The stillness that ends a movement."""
UPDATE_S = 0.24
"""The time from one reading of the core's meter to the next."""
_LATEST_S = 1e11


class Movement(NamedTuple):
    """Motion without a pause, in seconds of the stream."""

    start: float
    end: float
    strength: float
    """Its height above the still room, summed over its time, in decibel seconds."""


class MeterReading(NamedTuple):
    """The last quarter second. Of several receivers it has the most motion and the worst signal."""

    moving: bool = False
    """After more than 2 s of motion, it stays true for a few seconds of stillness."""
    level_db: float = 0.0
    """Above the still room."""
    rate_hz: float = 0.0
    """Over the last two seconds."""
    gap_s: float = 0.0
    """The longest time between two frames."""
    snr_db: float | None = None
    """The power of a tone over that of its noise."""
    failure: str | None = None
    """Why the frames were not fit to measure."""
    is_mixed: bool = False
    """Whether the frames keep switching between channels, of which only the commonest is measured."""


class MeterUpdate(NamedTuple):
    """What the meter knows at one time of the stream."""

    time: float
    ended: list[Movement]
    under_way: Movement | None
    settled_s: float
    """No movement that is still to end starts before this time."""
    reading: MeterReading | None
    """``None`` for an early endpoint check."""
    is_last: bool = False
    """Whether the frames break off here."""


class Meter:
    """Follows a stream whose first frame comes at ``start_s``. ``dorf.live`` feeds it."""

    def __init__(self, receivers: int, start_s: float, pause_s: float = PAUSE_S) -> None:
        self._meter = meter.Meter(receivers, start_s, check_positive(pause_s, "pause_s"))

    @property
    def due_s(self) -> float:
        """The time of the next update. It reads ``WINDOW_S`` of frames, or more to have ``WINDOW_FRAMES``."""
        return self._meter.due_s

    def advance(
        self, recent: Sequence[Capture | None], until_s: float, *, is_last: bool = False
    ) -> list[MeterUpdate]:
        """The updates that are due by ``until_s``, from each receiver's frames in the order of their times.

        With ``is_last`` the frames have broken off, so a movement under way ends.
        """
        inputs = [None if each is None else (CoreCapture.of(each), each.info.spacing_hz) for each in recent]
        updates = [
            MeterUpdate(
                time,
                [Movement(*each) for each in ended],
                Movement(*under_way) if under_way else None,
                settled_s,
                MeterReading(*reading) if reading else None,
            )
            for time, ended, under_way, settled_s, reading in self._meter.advance(inputs, until_s, is_last)
        ]
        return [*updates[:-1], updates[-1]._replace(is_last=True)] if is_last else updates


def find_movements(recording: Capture | Recording, *, pause_s: float = PAUSE_S) -> list[Movement]:
    """The movements that a stream of these frames would show. A tuple has a capture from each receiver.

    >>> len(dorf.fast.find_movements(dorf.simulate.stream(["circle", "push-pull"]).capture))
    2
    """
    captures = recording if isinstance(recording, tuple) else (recording,)
    updates = updates_of(tuple(in_order(checked(each)) for each in captures), pause_s)
    return [movement for update in updates for movement in update.ended]


def updates_of(captures: Recording, pause_s: float = PAUSE_S) -> list[MeterUpdate]:
    """All of the meter's updates on a recording whose clocks are in order."""
    clocks = [capture.times for capture in captures if capture.times is not None]
    start_s, end_s = min(times[0] for times in clocks), max(times[-1] for times in clocks)
    return Meter(len(captures), start_s, pause_s).advance(captures, end_s, is_last=True)


def in_order(capture: Capture) -> Capture:
    """``capture`` on a clock that never runs backwards, and without frames whose timestamp is a stray."""
    if (times := capture.times) is None:
        raise DorfError("finding motion needs the frames' times; give their rate with --rate, or as rate_hz")
    if len(times) and max(times.max(), -times.min()) > _LATEST_S:
        raise DorfError(f"times must be in seconds, but they reach {max(times.max(), -times.min()):.3g}")
    if (times[1:] >= times[:-1]).all() or (timing := timing_of(capture)) is None:
        return capture
    kept = capture.take(timing.frames)
    return Capture.unchecked(kept.csi, timing.times, kept.info, kept.rssi_dbm)
