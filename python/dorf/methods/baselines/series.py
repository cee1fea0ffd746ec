"""Steps on time series that several published methods share."""

import numpy as np
from numpy.typing import NDArray

from dorf import fast
from dorf._core import baselines
from dorf.capture import Capture
from dorf.errors import NotApplicableError

Series = NDArray[np.float32]

PAPER_RATE_HZ = 100.0
"""The rate that the methods were published for. A recording without a clock is taken to have it."""
_RATE_TOLERANCE = 0.02


def require_phase(capture: Capture, user: str) -> None:
    """Refuse a capture of amplitudes, which ``user`` can make nothing of."""
    if not capture.info.has_phase:
        raise NotApplicableError(f"{user} needs phase, and the recording has only amplitudes")


def cleaned(capture: Capture, preset: fast.Preset = "default") -> Capture:
    """``fast.clean``, scaled to values below 1, so that their sums and products stay within float32."""
    capture = fast.clean(capture, preset=preset)
    parts = np.ascontiguousarray(capture.csi).view(np.float32)
    _, exponent = np.frexp(max(parts.max(), -parts.min()))
    csi = np.ldexp(parts, -exponent).view(np.complex64)  # A power of two changes no digit.
    return Capture.unchecked(csi, capture.times, capture.info, capture.rssi_dbm)


def rate_of(capture: Capture) -> float:
    """The rate of a capture on an even clock."""
    return fast.frame_rate(capture) or PAPER_RATE_HZ


def retime(series: Series, rate_hz: float, new_rate_hz: float) -> Series:
    """``series`` at another rate along its last axis. Rates that nearly agree count as one."""
    if abs(new_rate_hz / rate_hz - 1) < _RATE_TOLERANCE:
        return series
    return fast.resample(series, np.arange(series.shape[-1]) / rate_hz, rate_hz=new_rate_hz)


def resize(series: Series, size: int, axis: int = -1) -> Series:
    """``series`` stretched or averaged down to ``size`` samples along ``axis``."""
    if series.shape[axis] == size:
        return series
    if series.shape[axis] == 1:
        return series.repeat(size, axis)
    times = np.linspace(0, (size - 1) / PAPER_RATE_HZ, series.shape[axis])
    resized = fast.resample(np.moveaxis(series, axis, -1), times, rate_hz=PAPER_RATE_HZ)
    # Rounding may leave one sample too few or too many.
    return np.moveaxis(resized.take(np.arange(size), axis=-1, mode="clip"), -1, axis)


def standard_scores(series: Series) -> Series:
    """Zero mean and unit variance along the last axis. What is constant up to rounding becomes zero."""
    mean = series.mean(axis=-1, keepdims=True)
    centred = series - mean
    spread = np.sqrt(np.mean(centred**2, axis=-1, keepdims=True))
    scores: Series = centred / np.where(spread > 1e-5 * np.abs(mean), spread, np.inf)
    return scores


def phase_about_mean(series: NDArray[np.complex64]) -> Series:
    """The phase measured from each series' own mean, where it is as far from wrapping as it can be."""
    phase: Series = np.angle(series * series.mean(axis=-1, keepdims=True).conj())
    return phase


def hampel(series: Series) -> Series:
    """``series`` without the outliers of each window of nine samples along its last axis."""
    return baselines.hampel(series.reshape(-1, series.shape[-1])).reshape(series.shape)
