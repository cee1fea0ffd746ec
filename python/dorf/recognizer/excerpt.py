"""Taking one trial out of a longer recording."""

from dorf import fast
from dorf.capture import Capture, Recording

_SLIGHT = 0.1
"""A movement with less than this share of the strongest one's strength is no gesture."""


def motion_span(recording: Recording) -> tuple[float, float] | None:
    """From the start of the first clear movement to the end of the last; ``None`` if there is none."""
    movements = fast.find_movements(recording)
    least = _SLIGHT * max((movement.strength for movement in movements), default=0)
    clear = [movement for movement in movements if movement.strength >= least]
    return (clear[0].start, clear[-1].end) if clear else None


def around(capture: Capture, span: tuple[float, float], seconds: float) -> Capture:
    """``seconds`` of a capture with a clock, with ``span`` as near to their middle as the capture allows."""
    timing = fast.timing_of(capture)
    assert timing is not None
    start_s = max(timing.times[0], min((sum(span) - seconds) / 2, timing.times[-1] - seconds))
    return capture.take(timing.frames[(timing.times >= start_s) & (timing.times <= start_s + seconds)])
