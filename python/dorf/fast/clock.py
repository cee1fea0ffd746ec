"""A capture's clock: its rate, its duration and its gaps."""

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


def frame_rate(capture: Capture) -> float | None:
    """The frames per second that hold for most of the time outside gaps; ``None`` without a clock."""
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
