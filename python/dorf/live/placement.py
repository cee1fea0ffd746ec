"""Whether the radios stand well enough for sensing."""

from collections import deque
from typing import NamedTuple

import numpy as np

from dorf.live.events import Status

_MEMORY = 250
"""Statuses: a minute."""
_LEAST_RATE_HZ = 25
_GAP_S = 0.2
_MOST_LOST = 0.1
_LEAST_SNR_DB = 12
_FROZEN_SNR_DB = 70
_LEAST_RSSI_DBM = -85
_LEAST_MOTION_DB = 8
_LEAST_MOVING = 3
_RESTLESS = 240


class Verdict(NamedTuple):
    is_good: bool | None
    """``None`` until someone has moved."""
    text: str


class Placement:
    """Judges the last minute of what ``monitor`` gives.

    >>> placement = Placement()
    >>> for status in dorf.live.monitor("wave.pcap"):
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
        levels = [status.level_db for status in self._statuses if status.moving]
        if len(levels) < _LEAST_MOVING:
            return Verdict(None, "the signal is good, and no motion shows yet: make a gesture where you will")
        if len(self._statuses) >= _RESTLESS and len(levels) == len(self._statuses):
            return Verdict(False, "the room is never still: is a fan on, or does a radio sway?")
        if (peak_db := np.quantile(levels, 0.9)) < _LEAST_MOTION_DB:
            return Verdict(False, f"motion is faint ({peak_db:.0f} dB): put the radios on either side of you")
        return Verdict(True, f"motion stands {peak_db:.0f} dB above the still room")

    def _signal_faults(self) -> list[str]:
        statuses, faults = self._statuses, []
        if (rate_hz := self._median("rate_hz") or 0) < _LEAST_RATE_HZ:
            faults.append(f"{rate_hz:.0f} frames a second are too few: send on a timer, 100 a second")
        lost_s = sum(status.gap_s for status in statuses if status.gap_s > _GAP_S)
        lost = lost_s / max(statuses[-1].time - statuses[0].time, lost_s, 1)
        if lost > _MOST_LOST and not faults:
            faults.append(f"{lost:.0%} of the time is lost in gaps: try a quieter channel")
        snr_db, rssi_dbm = self._median("snr_db"), self._median("rssi_dbm")
        if snr_db is not None and snr_db > _FROZEN_SNR_DB:
            faults.append("the CSI is frozen, with no noise in it: restart the receiver")
        if (snr_db is not None and snr_db < _LEAST_SNR_DB) or (rssi_dbm or 0) < _LEAST_RSSI_DBM:
            faults.append(
                "the signal is weak: move the radios closer together, or clear the way between them"
            )
        return faults

    def _median(self, field: str) -> float | None:
        values = [value for status in self._statuses if (value := getattr(status, field)) is not None]
        return float(np.median(values)) if values else None
