"""What a stream gives: an event for each action, and its state in between."""

from typing import Any, NamedTuple

from dorf.recognizer.detection.event import UNKNOWN, Event

__all__ = ["UNKNOWN", "Event", "Status"]


class Status(NamedTuple):
    """The state of a stream. Of several receivers it has the most motion and the worst signal."""

    time: float = 0.0
    rate_hz: float = 0.0
    """0 while no frames come."""
    level_db: float = 0.0
    """How far the latest motion stands above the still room."""
    moving: bool = False
    problem: str | None = None
    """Why nothing can be recognised at present."""
    gap_s: float = 0.0
    """The longest time between two of the latest frames."""
    snr_db: float | None = None
    """The power of a tone over that of its noise."""
    rssi_dbm: float | None = None
    dropped: int = 0
    """The packets so far that came faster than dorf took them."""

    def to_dict(self) -> dict[str, Any]:
        """What ``dorf monitor --json`` prints."""
        digits = {"time": 2, "level_db": 1, "rate_hz": 1, "gap_s": 3, "snr_db": 1, "rssi_dbm": 1}
        line = {"time": 0, "moving": 0} | self._asdict() | {"dropped": self.dropped or None}
        return {
            name: round(value, digits[name]) if name in digits else value
            for name, value in line.items()
            if value is not None
        }
