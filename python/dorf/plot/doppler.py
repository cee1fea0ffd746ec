"""Panels that draw ``fast.spectrogram``."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from dorf import fast
from dorf._util.checks import check_positive
from dorf.capture import Capture
from dorf.plot._axes import (
    COLUMNS,
    axes,
    checked_link,
    colour_bar,
    draw_image,
    draw_lines,
    in_gaps,
    pooled,
    resolves_delays,
    shown_rate,
)

_STATIC_S = 0.25
_BINS = 48
_HEARD_DB = 10
"""Noise alone stays below this."""
_RANGE_DB = 25
"""What lies further below the strongest motion sets no axis and gets no peak."""
_LEAST_TOP_HZ = 5.0
_HEADROOM = 1.4
_CYCLES = 7
"""A window spans this many cycles of the highest frequency shown, up to ``_LONGEST_WINDOW_S``."""
_LONGEST_WINDOW_S = 0.8


def spectrogram(
    capture: Capture,
    *,
    link: int | None = None,
    window_s: float | None = None,
    top_hz: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The Doppler spectrum of the strongest moving paths, of all links or of one, with its peak.

    The frequency axis and the window are fitted to the motion, unless given. A path that shortens has a
    positive shift; where the radio cannot tell, the size of the shift is shown.

    >>> dorf.plot.spectrogram(dorf.read("wave.pcap"), top_hz=25).set_title("push and pull")
    """
    checked_link(capture, link or 0)
    return Spectrum.of(capture, link, window_s, top_hz).spectrogram(axes(ax))


def motion_level(capture: Capture, *, ax: Axes | None = None) -> Axes:
    """The spectrogram's mean power over time: about 0 dB while nothing moves."""
    checked_link(capture, 0)
    return Spectrum.of(capture).motion_level(axes(ax))


def fitted_top(power: NDArray[Any], frequencies: NDArray[np.float64]) -> float:
    """The top of an axis that shows all the motion in a spectrogram's (..., frequency, time) ``power``."""
    by_frequency = np.moveaxis(power, -2, 0).reshape(len(frequencies), -1)
    sizes, decibels = np.abs(frequencies), 10 * np.log10(np.nanmax(by_frequency, axis=1))
    moving = sizes[decibels > max(_HEARD_DB, decibels.max() - _RANGE_DB)]
    return float(min(_HEADROOM * moving.max(initial=0), sizes.max()) or sizes.max())


@dataclass(frozen=True)
class Spectrum:
    """The first channel of a spectrogram, in no more columns than a picture shows."""

    power: NDArray[np.float64]
    """Shaped (frequency, column); NaN in gaps."""
    frequencies: NDArray[np.float64]
    times: NDArray[np.float64]
    is_timed: bool

    @classmethod
    def of(
        cls,
        capture: Capture,
        link: int | None = None,
        window_s: float | None = None,
        top_hz: float | None = None,
    ) -> "Spectrum":
        rate_hz, timing = shown_rate(capture), fast.timing_of(capture)
        seconds = timing.duration_s if timing else capture.csi.shape[-1] / rate_hz
        if top_hz is None:
            whole = cls._with(capture, seconds, link, window_s or fast.WINDOW_S, rate_hz / 2)
            top_hz = fitted_top(whole.power, whole.frequencies) * (1 if timing else rate_hz)
            top_hz = max(top_hz, _LEAST_TOP_HZ)
        cycles_s = _CYCLES / check_positive(top_hz, "top_hz")
        fitting_s = max(min(cycles_s, _LONGEST_WINDOW_S, seconds / 3), fast.WINDOW_S)
        return cls._with(capture, seconds, link, fitting_s if window_s is None else window_s, top_hz)

    @classmethod
    def _with(
        cls, capture: Capture, seconds: float, link: int | None, window_s: float, top_hz: float
    ) -> "Spectrum":
        # A wide band keeps an echo apart from the static path, so one antenna shows its sign.
        signed = True if resolves_delays(capture) else None
        hop_s = min(seconds / COLUMNS, window_s / 3)
        found = fast.spectrogram(
            capture,
            link=link,
            window_s=window_s,
            hop_s=hop_s,
            top_hz=top_hz,
            bins=_BINS,
            static_s=_STATIC_S,
            signed=signed,
        )
        step = math.ceil(len(found.times) / COLUMNS)
        power, times = pooled(found.power[0], step), pooled(found.times, step)
        power[:, in_gaps(capture, times)] = np.nan
        return cls(power, found.frequencies, times, capture.times is not None)

    @property
    def is_signed(self) -> bool:
        return bool(self.frequencies[0] < 0)

    def spectrogram(self, ax: Axes) -> Axes:
        decibels = 10 * np.log10(self.power)
        strongest = np.nanmax(decibels)
        image = draw_image(ax, self.times, self.is_timed, self.frequencies, decibels)
        image.set(cmap="magma", clim=(max(0, strongest - 2 * _RANGE_DB), max(strongest, 2 * _HEARD_DB)))
        peaks = self.frequencies[np.nan_to_num(self.power).argmax(axis=0)]
        is_heard = decibels.max(axis=0) > max(_HEARD_DB, strongest - _RANGE_DB)
        ax.plot(self.times, np.where(is_heard, peaks, np.nan), ".", color="cyan", markersize=2)
        name, unit = (
            "Doppler shift" if self.is_signed else "Size of the Doppler shift",
            "Hz" if self.is_timed else "cycles/sample",
        )
        ax.set(title="Doppler spectrum and its peak", ylabel=f"{name} ({unit})")
        colour_bar(ax, image, "Above the noise (dB)")
        return ax

    def motion_level(self, ax: Axes) -> Axes:
        draw_lines(ax, self.times, self.is_timed, {"": 10 * np.log10(self.power.mean(axis=0))})
        low, high = ax.get_ylim()
        ax.set(title="Motion", ylabel="Above the noise (dB)", ylim=(min(low, 0), max(high, _HEARD_DB)))
        return ax
