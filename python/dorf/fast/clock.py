"""A capture's clock: its rate, its duration and its gaps."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dorf._core import stages
from dorf._util.checks import check_positive, real_array
from dorf.capture import Capture
from dorf.errors import DorfError
from dorf.fast.presets import WINDOW_S

NOMINAL_RATE_HZ = 100.0
"""Windows on a capture without a clock span as many samples as at this rate."""
MAX_RATE_HZ = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class Timing:
    """A capture's clock as every stage sees it: in order, without strays, and with bursts spread out."""

    times: NDArray[np.float64]
    """Ascending seconds, on the capture's own scale."""
    frames: NDArray[np.intp]
    """The position in the capture of each of ``times``."""
    rate_hz: float
    """The frames per second that hold for most of the time outside gaps."""
    gap_s: float
    """Frames further apart than this lie across a gap: 0.16 s, or 3.5 steps of a slow clock."""
    runs: NDArray[np.float64]
    """The first and the last time of each stretch without a gap, shaped (run, 2)."""
    burst_s: float | None
    """The usual time between bursts, if the frames of a steady beat were stamped in bursts."""
    restarts: int
    """How often the recorded clock started again. Its parts are joined."""
    dropped: int
    """How many frames are left out for a stray or a repeated timestamp."""

    @property
    def duration_s(self) -> float:
        return float(self.times[-1] - self.times[0])

    @property
    def gaps(self) -> NDArray[np.float64]:
        """The times of the frames on either side of each gap, shaped (gap, 2)."""
        return self.runs.ravel()[1:-1].reshape(-1, 2)

    @property
    def lost_s(self) -> float:
        """The time in all gaps."""
        return float(np.diff(self.gaps).sum())

    @property
    def longest_gap_s(self) -> float:
        return float(np.diff(self.gaps).max(initial=0))

    def __repr__(self) -> str:
        return f"<Timing: {self.duration_s:.2f} s at {self.rate_hz:g} Hz, {len(self.gaps)} gaps>"


def timing_of(capture: Capture) -> Timing | None:
    """The rate, duration and gaps of a capture; ``None`` without a clock. A useless clock is a ``DorfError``.

    >>> dorf.fast.timing_of(dorf.simulate.still(3).capture)
    <Timing: 2.99 s at 100 Hz, 0 gaps>
    """
    return None if capture.times is None else Timing(**stages.timing(clock_of(capture)))


def frame_rate(capture: Capture) -> float | None:
    """The ``rate_hz`` of ``timing_of``; ``None`` without a clock."""
    return None if capture.times is None else stages.frame_rate(clock_of(capture))


def check_clock(capture: Capture, *, window_s: float = WINDOW_S) -> None:
    """Raise the ``DorfError`` that ``extract_dorf`` would for a capture too short or sparse for Doppler."""
    stages.check_clock(clock_of(capture), check_positive(window_s, "window_s"))


def clock_of(capture: Capture) -> NDArray[np.float64]:
    """The capture's timestamps, or for one without a clock those of ``NOMINAL_RATE_HZ``."""
    frames = capture.csi.shape[-1]
    return (
        np.arange(frames) / NOMINAL_RATE_HZ if capture.times is None else checked_times(capture.times, frames)
    )


def checked_times(times: ArrayLike, frames: int) -> NDArray[np.float64]:
    seconds = real_array(times, "times", ("time",), np.float64)
    if seconds.shape != (frames,):
        raise DorfError(f"times has shape {seconds.shape}, but the last axis, time, has {frames} frames")
    return seconds


def checked_rate(rate_hz: float) -> float:
    if check_positive(rate_hz, "rate_hz") > MAX_RATE_HZ:
        raise DorfError(f"rate_hz is frames per second, at most {MAX_RATE_HZ:,}; got {rate_hz:g}")
    return float(rate_hz)
