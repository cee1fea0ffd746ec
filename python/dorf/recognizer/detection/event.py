"""An action that was found in a stream."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from dorf._util.terminal import as_text

UNKNOWN = "unknown"


@dataclass(frozen=True)
class Event:
    """One action, in seconds of the stream."""

    start: float
    end: float
    label: Any
    """One of the model's classes, the name of a sequence, or ``"unknown"``."""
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
