"""What one recording shows of how it was made."""

from typing import NamedTuple

import numpy as np

from dorf import fast
from dorf.capture import Recording
from dorf.errors import DorfError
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
        )


def _clock(timing: fast.Timing) -> tuple[float, float, float]:
    """The frames per second that arrived, the seconds that they span, and the seconds lost inside."""
    before = np.searchsorted(timing.times, timing.gaps.mean(axis=1)) / len(timing.times)
    widths = np.diff(timing.gaps).ravel()
    inner = (before > _EDGE) & (before < 1 - _EDGE)
    heard_s = timing.duration_s - widths.sum()
    rate_hz = (len(timing.times) - 1 - len(widths)) / heard_s if heard_s > 0 else timing.rate_hz
    return float(rate_hz), float(heard_s + widths[inner].sum()), float(widths[inner].sum())
