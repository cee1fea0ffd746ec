"""Whether the radios stand well enough for sensing."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dorf.fast.meter import UPDATE_S
from dorf.live.detect.tracker import MIXED
from dorf.live.events import Status

_MEMORY = 250
"""Statuses: a minute."""
_HANDS_HZ = 45
"""A hand at 1 m/s shifts a 2.4 GHz signal by up to 16 Hz, and a quick one by more than half of this rate."""
_GAP_S = 0.2
_MOST_LOST = 0.1
_LEAST_SNR_DB = 12
_LEAST_RSSI_DBM = -85
_LEAST_MOTION_DB = 8
_RESTLESS = 240
_LONGEST_GESTURE_S = 4.0
_PAUSE_S = 0.7
_STRONG = 0.4
"""A motion's length counts the time above this share of its peak level, since ``moving`` lingers after it."""
_FEWEST_GESTURES, _JUDGED_GESTURES = 2, 3
"""A single short motion may be the steps to the spot, so two are needed. The weakest of the latest counts."""


def too_slow(rate_hz: float) -> str | None:
    """What to tell a user whose board has this rate, if it is too low for gestures."""
    if rate_hz >= _HANDS_HZ:
        return None
    return (
        f"{rate_hz:.0f} frames a second are too few. The board is too slow for hands, and shows only "
        f"presence and large motions: send on a timer, 100 a second"
    )


class Verdict(NamedTuple):
    is_good: bool | None
    """``None`` until someone has made a gesture twice."""
    text: str


class Placement:
    """Judges the last minute of what ``monitor`` gives, and the user's latest gestures in it.

    >>> placement = Placement()
    >>> for status in dorf.live.monitor(dorf.simulate.stream(["circle", "circle"]).capture):
    ...     placement.add(status)
    >>> placement.verdict.is_good
    True
    """

    def __init__(self) -> None:
        self._statuses: deque[Status] = deque(maxlen=_MEMORY)

    def add(self, status: Status) -> None:
        if status.rate_hz and not (self._statuses and status.time == self._statuses[-1].time):
            self._statuses.append(status)

    @property
    def verdict(self) -> Verdict:
        if not self._statuses:
            return Verdict(False, "no frames have come")
        if faults := self._signal_faults():
            return Verdict(False, "; ".join(faults))
        if len(self._statuses) >= _RESTLESS and all(status.moving for status in self._statuses):
            return Verdict(False, "the room is never still: is a fan on, or does a radio sway?")
        levels = list(self._gesture_levels())[-_JUDGED_GESTURES:]
        if len(levels) < _FEWEST_GESTURES:
            return Verdict(
                None,
                "the signal is good. Stand where you will use it and make your gesture three times, with "
                "stillness between. If no motion shows, put the radios on either side of you",
            )
        if (level_db := min(levels)) < _LEAST_MOTION_DB:
            return Verdict(
                False, f"your gesture is faint ({level_db:.0f} dB): put the radios on either side of you"
            )
        return Verdict(True, f"your gesture stands {level_db:.0f} dB above the still room")

    def _gesture_levels(self) -> Iterator[float]:
        """The level of each short motion that has stillness on both sides."""
        moving = [status for status in self._statuses if status.moving]
        times, levels = np.array([each.time for each in moving]), np.array([each.level_db for each in moving])
        starts = np.flatnonzero(np.diff(times) > _PAUSE_S + UPDATE_S) + 1
        for own_times, own in zip(np.split(times, starts), np.split(levels, starts), strict=True):
            strong_s = own_times[own >= _STRONG * own.max(initial=0)]
            is_inside = (
                len(own) and self._statuses[0].time < own_times[0] and strong_s[-1] < self._statuses[-1].time
            )
            if is_inside and strong_s[-1] - strong_s[0] <= _LONGEST_GESTURE_S:
                yield float(np.quantile(own, 0.9))

    def _signal_faults(self) -> list[str]:
        statuses = self._statuses
        faults = list(filter(None, [too_slow(self._median("rate_hz") or 0)]))
        lost_s = sum(status.gap_s for status in statuses if status.gap_s > _GAP_S)
        lost = lost_s / max(statuses[-1].time - statuses[0].time, lost_s, 1)
        if lost > _MOST_LOST and not faults:
            faults.append(f"{lost:.0%} of the time is lost in gaps: try a quieter channel")
        if statuses[-1].problem and (statuses[-1].snr_db is None or statuses[-1].problem == MIXED):
            faults.append(statuses[-1].problem)
        snr_db, rssi_dbm = self._median("snr_db"), self._median("rssi_dbm")
        if (snr_db is not None and snr_db < _LEAST_SNR_DB) or (rssi_dbm or 0) < _LEAST_RSSI_DBM:
            faults.append(
                "the signal is weak: move the radios closer together, or clear the way between them"
            )
        return faults

    def _median(self, field: str) -> float | None:
        values = [value for status in self._statuses if (value := getattr(status, field)) is not None]
        return float(np.median(values)) if values else None
