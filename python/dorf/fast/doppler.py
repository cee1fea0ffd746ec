"""Doppler spectra of delay bins, equations 6 to 8. Windows are centred, with mirrored edges."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dorf._core import stages
from dorf._util.checks import check_int, check_positive, complex_array
from dorf.fast._arrays import check_size, flat
from dorf.fast.clock import NOMINAL_RATE_HZ, checked_rate
from dorf.fast.presets import WINDOW_S

MAX_POINTS = 65_536


class Spectrum(NamedTuple):
    frequencies: NDArray[np.float64]
    """Ascending. A path that shortens has a positive one."""
    psd: NDArray[np.float32]
    """Shaped (..., time, bin, frequency). White noise of variance 1 has a PSD of 1."""


def doppler_spectrum(
    profile: ArrayLike,
    *,
    rate_hz: float | None = None,
    window_s: float = WINDOW_S,
    points: int | None = None,
    taper: bool = False,
) -> Spectrum:
    """The transform of each window's biased autocorrelation, for a (..., bin, time) ``profile``.

    Frequencies are in Hz, or in cycles per sample without ``rate_hz``. There are ``points`` of them, by
    default at least twice the window's frames. ``taper`` applies a Hann window.
    """
    series, window, scale = _windowed(profile, rate_hz, window_s)
    points = (
        1 << (2 * window - 1).bit_length()
        if points is None
        else check_int(points, "points", window, MAX_POINTS)
    )
    check_size((*series.shape, points), "the spectrum")
    psd = stages.doppler_spectrum(flat(series, 1), window, points, taper).reshape(*series.shape, points)
    return Spectrum((np.arange(points) - points // 2) * scale / points, psd.swapaxes(-2, -3))


def doppler_peaks(
    profile: ArrayLike, *, rate_hz: float | None = None, window_s: float = WINDOW_S
) -> NDArray[np.float32]:
    """Where that PSD peaks, shaped (..., time, bin), to a thousandth of a cycle per window."""
    series, window, scale = _windowed(profile, rate_hz, window_s)
    return stages.doppler_peaks(flat(series, 1), window, scale).reshape(series.shape).swapaxes(-1, -2)


def _windowed(
    profile: ArrayLike, rate_hz: float | None, window_s: float
) -> tuple[NDArray[np.complex64], int, float]:
    """The profile, the window in frames, and the unit of one cycle per frame."""
    series = complex_array(profile, "profile", ("bin", "time"))
    frames_per_s = NOMINAL_RATE_HZ if rate_hz is None else checked_rate(rate_hz)
    window = stages.window_frames(check_positive(window_s, "window_s"), frames_per_s, series.shape[-1])
    return series, window, 1.0 if rate_hz is None else frames_per_s
