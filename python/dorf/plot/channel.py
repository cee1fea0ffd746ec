"""Panels that show a capture's channel."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from dorf import fast
from dorf._util.checks import check_int
from dorf.capture import Capture
from dorf.errors import DorfError
from dorf.fast import NOMINAL_RATE_HZ, WINDOW_S
from dorf.plot._axes import COLUMNS, axes, colour_bar, pooled, time_label
from dorf.tones import LIGHT_M_S

_GAP_S = 0.25
_STATIC_S = 0.1
_ECHO_DELAYS_S = (-50e-9, 150e-9)
_FASTEST_HZ = 200.0
"""The highest frame rate that a picture needs: at 5 GHz it shows paths that change by 6 m/s."""
_BLOCK = 1 << 14
_LEAST_RANGE_DB = 20


def amplitude(capture: Capture, *, link: int = 0, relative: bool = False, ax: Axes | None = None) -> Axes:
    """Each subcarrier's level over time, without the gain control's steps. Gaps stay blank.

    ``relative`` subtracts each subcarrier's median, which leaves what motion does to it.
    """
    even, rate_hz = _even(capture, link)
    step = math.ceil(even.csi.shape[-1] / COLUMNS)
    power = pooled(np.abs(even.csi[link].T) ** 2, step)
    levels = 10 * np.log10(np.maximum(power, 1e-9 * power.max() or 1))
    levels = _without_gaps(levels, capture, step / rate_hz)
    levels -= np.nanmedian(levels, axis=0 if relative else None)
    low, high = np.nanpercentile(levels, [0.5, 99.5])
    if relative:
        # One subcarrier in a deep fade must not set the scale.
        high = max(np.percentile(np.nanmax(np.abs(levels), axis=0), 75), 0.1)
        low = -high

    ax = axes(ax)
    megahertz = even.info.subcarriers * even.info.spacing_hz / 1e6
    image = _draw(ax, capture, levels, step / rate_hz, megahertz)
    image.set(cmap="RdBu_r" if relative else "viridis", clim=(low, high))
    ax.set(title="Amplitude", ylabel="From the carrier (MHz)")
    colour_bar(ax, image, "From the median (dB)")
    return ax


def spectrogram(
    capture: Capture, *, link: int = 0, window_s: float = WINDOW_S, ax: Axes | None = None
) -> Axes:
    """The Doppler spectrum of the moving paths, with the peak that ``extract_dorf`` tracks.

    A path that shortens has a positive shift.
    """
    even, rate_hz = _even(capture, link)
    motion = fast.extract_dorf(capture, window_s=window_s)
    first, last = (round(delay_s * even.info.occupied_hz) for delay_s in _ECHO_DELAYS_S)
    profile = fast.delay_profile(
        even.csi[link], subcarriers=even.info.subcarriers, bins=range(first, last + 1)
    )
    profile -= fast.smooth(profile, _STATIC_S * rate_hz)
    step = math.ceil(profile.shape[-1] / COLUMNS)
    shifts, power = _spectra(profile, rate_hz, window_s, step)
    power = _without_gaps(power, capture, step / rate_hz)
    levels = 10 * np.log10(np.maximum(power / (np.nanmedian(power) or 1), 1e-3))

    ax, is_timed = axes(ax), capture.times is not None
    image = _draw(ax, capture, levels, step / rate_hz, shifts if is_timed else shifts / rate_hz)
    image.set(cmap="magma", clim=(0, max(np.nanmax(levels), _LEAST_RANGE_DB)))
    wavelength = LIGHT_M_S / capture.info.carrier_hz if is_timed and capture.info.carrier_hz else 1
    peak = motion.radial_velocity[link] / wavelength
    ax.plot(motion.times, peak, color="cyan", linewidth=1)
    unit = "Hz" if is_timed else "cycles/sample"
    ax.set(title="Doppler spectrum and tracked peak", ylabel=f"Doppler shift ({unit})")
    colour_bar(ax, image, "Above the median (dB)")
    return ax


def _even(capture: Capture, link: int) -> tuple[Capture, float]:
    """The cleaned capture and its rate."""
    if not isinstance(capture, Capture):
        raise DorfError(
            f"this plot takes a Capture, from dorf.read or Capture.from_array; got {type(capture).__name__}"
        )
    check_int(link, "link", 0, len(capture.info.links) - 1)
    rate_hz = min(fast.frame_rate(capture) or NOMINAL_RATE_HZ, _FASTEST_HZ)
    return fast.clean(capture, rate_hz=rate_hz), rate_hz


def _spectra(
    profile: NDArray[np.complex64], rate_hz: float, window_s: float, step: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Frequencies, and the (column, frequency) power of all bins. A long profile goes block by block."""
    block, overlap = step * math.ceil(_BLOCK / step), math.ceil(window_s * rate_hz)
    columns = []
    for start in range(0, profile.shape[-1], block):
        lead, power = min(start, overlap), np.zeros(1)
        for series in profile[:, None, start - lead : start + block + overlap]:
            spectrum = fast.doppler_spectrum(
                series, rate_hz=rate_hz, window_s=window_s, points=max(128, 2 * overlap), taper=True
            )
            power = power + spectrum.psd[lead : lead + block, 0]
        columns.append(pooled(power, step))
    return spectrum.frequencies, np.concatenate(columns)


def _without_gaps(columns: NDArray[Any], capture: Capture, step_s: float) -> NDArray[Any]:
    """NaN in place of the columns that lie in a gap of the capture."""
    if capture.times is None:
        return columns
    stamps = np.sort(capture.times) - capture.times.min()
    later = stamps.searchsorted(np.arange(len(columns)) * step_s).clip(1, len(stamps) - 1)
    return np.where((stamps[later] - stamps[later - 1] > _GAP_S)[:, None], np.nan, columns)


def _draw(ax: Axes, capture: Capture, levels: NDArray[Any], step_s: float, heights: NDArray[Any]) -> Any:
    """Draw (column, height) ``levels``."""
    is_timed = capture.times is not None
    across, up = (
        _edges(np.arange(len(levels)) * step_s * (1 if is_timed else NOMINAL_RATE_HZ)),
        _edges(heights),
    )
    ax.set(xlabel=time_label(is_timed), xlim=across[[0, -1]], ylim=up[[0, -1]])
    return ax.pcolorfast(across, up, np.ma.masked_invalid(levels.T))


def _edges(centres: NDArray[Any]) -> NDArray[np.float64]:
    middles = (centres[1:] + centres[:-1]) / 2
    return np.r_[2 * centres[0] - middles[0], middles, 2 * centres[-1] - middles[-1]]
