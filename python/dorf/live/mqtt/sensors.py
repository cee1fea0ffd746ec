"""The values of Home Assistant's sensors, from a stream's statuses and its unknown motion."""

import json
import math
from collections import deque
from statistics import fmean

from dorf.live.events import Status

INTERVAL_S = 10.0
"""The time between measurements. Home Assistant's recorder stores a row for each value that changes."""
_HOLD_S = 2.0
"""The motion sensor stays on through a stillness this long."""
_SILENCE_S = 5.0
"""A shorter silence is no problem, since every stream starts with one."""
_LATEST_MOTIONS = 20


class Sensors:
    """Turns several statuses a second into payloads, by the last part of their topics."""

    def __init__(self) -> None:
        self._moved_s = -math.inf
        """In the stream's time. The other times are on the caller's clock, which goes on in a silence."""
        self._measured_s = self._problem_s = -math.inf
        self._silent_since_s = math.inf
        self._is_moving = self._is_online = self._has_problem = False
        self._problem: str | None = None
        self._rates_hz: list[float] = []
        self._level_db = 0.0
        self._are_unknown: deque[bool] = deque(maxlen=_LATEST_MOTIONS)
        """One for each time that the motion sensor went on."""

    def states(self, status: Status) -> dict[str, str]:
        """The states that Home Assistant must get as soon as they change."""
        self._moved_s = status.time if status.moving else self._moved_s
        is_moving = status.moving or (status.rate_hz > 0 and 0 <= status.time - self._moved_s < _HOLD_S)
        if is_moving and not self._is_moving:
            self._are_unknown.append(False)
        self._is_moving = is_moving
        return {"motion": "ON" if is_moving else "OFF", "status": "online" if status.rate_hz else "offline"}

    def count_unknown(self) -> None:
        """The latest motion gave an unknown event."""
        if self._are_unknown:
            self._are_unknown.pop()
        self._are_unknown.append(True)

    def measurements(self, status: Status, now_s: float) -> dict[str, str]:
        """Empty until the interval is over, unless the frames start or stop, or a problem begins or ends."""
        is_online, problem = status.rate_hz > 0, self._held_problem(status, now_s)
        if is_online != self._is_online:
            self._rates_hz.clear()
        self._rates_hz.append(status.rate_hz)
        self._level_db = max(self._level_db, status.level_db)
        has_changed = (is_online, bool(problem)) != (self._is_online, self._has_problem)
        if not has_changed and now_s - self._measured_s < INTERVAL_S:
            return {}
        payloads = {
            "motion_level": f"{self._level_db:.0f}",
            "packet_rate": f"{fmean(self._rates_hz):.0f}",
            "unknown_motion": f"{100 * fmean(self._are_unknown or [0]):.0f}",
            "problem": json.dumps({"reason": problem}),
        }
        self._is_online, self._has_problem, self._measured_s = is_online, bool(problem), now_s
        self._rates_hz, self._level_db = [], 0.0
        return payloads

    def _held_problem(self, status: Status, now_s: float) -> str | None:
        """A problem is held for one interval, so that one which comes and goes does not flicker."""
        self._silent_since_s = math.inf if status.rate_hz else min(self._silent_since_s, now_s)
        is_silent = now_s - self._silent_since_s >= _SILENCE_S
        if status.problem or is_silent:
            self._problem, self._problem_s = status.problem or "no frames are coming", now_s
        return self._problem if now_s - self._problem_s < INTERVAL_S else None
