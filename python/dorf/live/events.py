"""What a stream gives: an event for each action, and its state in between."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from dorf._util.terminal import as_text

UNKNOWN = "unknown"


@dataclass(frozen=True)
class Event:
    """One action, in seconds of the stream."""

    start: float
    end: float
    label: Any
    """One of the model's classes, or ``"unknown"``."""
    confidence: float
    """The label's probability; 0 for ``"unknown"``."""
    probabilities: dict[Any, float] = field(default_factory=dict)
    reason: str | None = None
    """Why the motion is unknown."""
    clock: datetime | None = None
    """When the frames came that completed it, from a serial port or a socket."""

    def to_dict(self) -> dict[str, Any]:
        """What ``dorf live --json`` prints."""
        clock = self.clock and self.clock.astimezone().isoformat(timespec="milliseconds")
        line = vars(self) | {"start": round(self.start, 2), "end": round(self.end, 2), "clock": clock}
        return {name: value for name, value in line.items() if value is not None}

    def __str__(self) -> str:
        verdict = self.reason or f"{self.confidence:.0%}"
        return f"{self.start:8.2f} to {self.end:8.2f} s\t{as_text(self.label)}\t{verdict}"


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
