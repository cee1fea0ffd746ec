"""Stages along the time axis: the frame rate, an even clock and smoothing."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dorf._core import stages
from dorf._util.checks import check_int, check_positive, complex_array, real_array
from dorf.capture import Capture
from dorf.errors import DorfError
from dorf.fast._input import WINDOW_S, check_size, checked_rate, checked_times, clock_of, flat

MAX_SIGMA = 100_000


def frame_rate(capture: Capture) -> float | None:
    """The frames per second that hold for most of the time outside gaps; ``None`` without a clock."""
    return None if capture.times is None else stages.frame_rate(clock_of(capture))


def check_clock(capture: Capture, *, window_s: float = WINDOW_S) -> None:
    """Raise the ``DorfError`` that ``extract_dorf`` would for a capture too short or sparse for Doppler."""
    stages.check_clock(clock_of(capture), check_positive(window_s, "window_s"))


def resample(csi: ArrayLike, times: ArrayLike, *, rate_hz: float | None = None) -> NDArray[Any]:
    """Put (..., time) series, complex or real, on an even clock that starts at ``times[0]``.

    Values are interpolated linearly, or averaged where the new clock is much slower. ``rate_hz`` defaults to
    the rate of ``times``. Sanitise the phase first: raw packets cancel when mixed.
    """
    series = _series(csi, "csi")
    seconds = checked_times(times, series.shape[-1])
    rate_hz = stages.frame_rate(seconds) if rate_hz is None else checked_rate(rate_hz)
    check_size((*series.shape[:-1], int(np.ptp(seconds) * rate_hz)), "the resampled series")
    return stages.resample(flat(series, 1), seconds, rate_hz).reshape(*series.shape[:-1], -1)


def smooth(series: ArrayLike, sigma: float, *, order: int = 0) -> NDArray[Any]:
    """Filter (..., time) series with a Gaussian of ``sigma`` samples, or its first or second derivative.

    A series is reflected at its ends.
    """
    values, order = _series(series, "series"), check_int(order, "order", 0, 2)
    if not 0.1 <= check_positive(sigma, "sigma") <= MAX_SIGMA:
        raise DorfError(f"sigma must be 0.1 to {MAX_SIGMA:,} samples, got {sigma:g}")
    if values.dtype.kind == "f":
        return stages.smooth(flat(values, 1), sigma, order).reshape(values.shape)
    parts = stages.smooth(flat(np.stack([values.real, values.imag]), 1), sigma, order)
    values = np.empty_like(values)
    values.real, values.imag = parts.reshape(2, *values.shape)
    return values


def _series(values: ArrayLike, name: str) -> NDArray[Any]:
    check = complex_array if np.iscomplexobj(values) else real_array
    return check(values, name, ("time",))
