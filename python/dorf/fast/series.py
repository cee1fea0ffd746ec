"""Stages along the time axis: an even clock, smoothing, and one length for all receivers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dorf._core import stages
from dorf._util.checks import check_int, check_positive, complex_array, real_array
from dorf.errors import DorfError
from dorf.fast._arrays import check_size, flat
from dorf.fast.clock import checked_rate, checked_times

MAX_SIGMA = 100_000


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

    A series is reflected at its ends. From 18 samples on the result is interpolated, to about 0.1%.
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


def join_receivers(series: Sequence[ArrayLike]) -> NDArray[np.float32]:
    """Each receiver's real (row, ..., time) series, at one rate, stacked along the first axis.

    A receiver that stopped early holds its last value.
    """
    parts = [real_array(part, "series", ("row", "time")) for part in series]
    if len({part.shape[1:-1] for part in parts}) != 1:
        raise DorfError(f"the receivers' series differ in shape: {[part.shape for part in parts]}")
    joined = stages.join_receivers([flat(part, 1) for part in parts])
    return joined.reshape(-1, *parts[0].shape[1:-1], joined.shape[-1])


def _series(values: ArrayLike, name: str) -> NDArray[Any]:
    check = complex_array if np.iscomplexobj(values) else real_array
    return check(values, name, ("time",))
