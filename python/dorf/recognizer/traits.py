"""What one recording shows of how it was made."""

from typing import NamedTuple

from dorf import fast
from dorf.capture import Recording
from dorf.errors import DorfError
from dorf.reading.options import Readings
from dorf.recognizer.radio import Radio

_EDGE = 0.05
"""A gap with a smaller share of the frames on one side only sets off stray frames."""


class Traits(NamedTuple):
    """Without a clock a recording has no rates, and its length is in frames."""

    radios: tuple[Radio, ...]
    transmitters: tuple[str | None, ...]
    rates_hz: tuple[float, ...]
    length: float
    """Of the receiver that heard least."""
    lost_s: float
    readings: tuple[Readings, ...] = ()
    """How each receiver's table or array was read."""

    @classmethod
    def of(cls, recording: Recording) -> "Traits":
        clocks = [_clock(timing) for timing in map(fast.timing_of, recording) if timing]
        if 0 < len(clocks) < len(recording):
            raise DorfError("only some of its receivers have a clock; give the rate of the others")
        rates_hz, lengths, lost = zip(*clocks, strict=True) if clocks else ((), (), ())
        return cls(
            tuple(Radio.of(capture.info) for capture in recording),
            tuple(capture.info.transmitter for capture in recording),
            rates_hz,
            min(lengths or [capture.csi.shape[-1] for capture in recording]),
            max(lost, default=0.0),
            tuple(capture.info.reading for capture in recording),
        )


def _clock(timing: fast.Timing) -> tuple[float, float, float]:
    """The frames per second that arrived, the seconds that they span, and the seconds lost inside."""
    gaps = timing.gaps.tolist()
    shares = [timing.times.searchsorted(end) / len(timing.times) for _, end in gaps]
    heard_s = timing.duration_s - sum(end - start for start, end in gaps)
    inner_s = sum(
        end - start for (start, end), share in zip(gaps, shares, strict=True) if _EDGE < share < 1 - _EDGE
    )
    rate_hz = (len(timing.times) - 1 - len(gaps)) / heard_s if heard_s > 0 else timing.rate_hz
    return float(rate_hz), heard_s + inner_s, float(inner_s)
