"""Panels that show a capture's amplitudes and its clock."""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from dorf import fast
from dorf.capture import Capture
from dorf.errors import DorfError
from dorf.plot._axes import (
    COLUMNS,
    axes,
    checked_link,
    colour_bar,
    draw_image,
    draw_lines,
    in_gaps,
    pooled,
    shown_rate,
)

_MOST_LINKS = 8
_SUB_BANDS = 4
_FRAMES_PER_COUNT = 20


def amplitude(capture: Capture, *, link: int = 0, relative: bool = False, ax: Axes | None = None) -> Axes:
    """Each subcarrier's level over time, without the gain control's steps. Gaps stay blank.

    ``relative`` subtracts each subcarrier's median, which leaves what motion does to it.
    """
    link = checked_link(capture, link)
    return Levels.of(capture).amplitude(axes(ax), link, relative)


def ripples(capture: Capture, *, link: int = 0, ax: Axes | None = None) -> Axes:
    """The level of each quarter of the band over time, less its median."""
    link = checked_link(capture, link)
    return Levels.of(capture).ripples(axes(ax), link)


def subcarriers(capture: Capture, *, ax: Axes | None = None) -> Axes:
    """The median level of each subcarrier, for the first eight links: where the still room fades."""
    checked_link(capture, 0)
    return Levels.of(capture).subcarriers(axes(ax))


def frame_rate(capture: Capture, *, ax: Axes | None = None) -> Axes:
    """The frames per second through time, with the gaps shaded."""
    checked_link(capture, 0)
    if (timing := fast.timing_of(capture)) is None:
        raise DorfError("a plot of the frame rate needs a capture with a clock")
    times, ax = timing.times - timing.times[0], axes(ax)
    # Each count ends on a frame, so a steady clock gives a level line.
    marks = np.unique(np.r_[0 : len(times) : max(_FRAMES_PER_COUNT, len(times) // 200), len(times) - 1])
    ax.stairs(np.diff(marks) / np.diff(times[marks]), times[marks], baseline=None, linewidth=1.2)
    gaps = [(start - timing.times[0], end - start) for start, end in timing.gaps]
    ax.broken_barh(gaps, (0, 1), transform=ax.get_xaxis_transform(), color="tab:red", alpha=0.2, linewidth=0)
    bursts = f", in bursts every {timing.burst_s * 1e3:.0f} ms" if timing.burst_s else ""
    ax.set(title=f"Frame rate{bursts}", xlabel="Time (s)", ylabel="Frames per second")
    ax.set(xlim=times[[0, -1]], ylim=(0, max(ax.get_ylim()[1], 1.2 * timing.rate_hz)))
    ax.grid(alpha=0.3)
    return ax


@dataclass(frozen=True)
class Levels:
    """A cleaned capture in decibels, which several panels draw."""

    decibels: NDArray[np.float64]
    """Shaped (link, subcarrier, column); NaN in gaps."""
    times: NDArray[np.float64]
    is_timed: bool
    megahertz: NDArray[np.float64]

    @classmethod
    def of(cls, capture: Capture) -> "Levels":
        rate_hz = shown_rate(capture)
        even = fast.clean(capture, rate_hz=rate_hz)
        step, is_timed = math.ceil(even.csi.shape[-1] / COLUMNS), capture.times is not None
        power = np.array([pooled(np.abs(link) ** 2, step) for link in even.csi])
        times = pooled(np.arange(even.csi.shape[-1]) / (rate_hz if is_timed else 1), step)
        decibels = 10 * np.log10(np.maximum(power, 1e-9 * power.max() or 1))
        decibels[..., in_gaps(capture, times)] = np.nan
        return cls(decibels, times, is_timed, even.info.subcarriers * even.info.spacing_hz / 1e6)

    def liveliest_link(self) -> int:
        """The link that moves most against its noise, which does not last from one column to the next."""
        swings = np.nan_to_num(self.decibels - np.nanmean(self.decibels, axis=-1, keepdims=True))
        lasting = np.sum(swings[..., 1:] * swings[..., :-1], axis=(1, 2))
        return int(np.argmax(lasting / (np.sum(np.diff(swings) ** 2, axis=(1, 2)) + 1e-9)))

    def amplitude(self, ax: Axes, link: int, relative: bool) -> Axes:
        levels = self.decibels[link] - np.nanmedian(
            self.decibels[link], 1 if relative else None, keepdims=True
        )
        low, high = np.nanpercentile(levels, [0.5, 99.5])
        if relative:
            # One subcarrier in a deep fade must not set the scale.
            high = max(np.percentile(np.nanpercentile(np.abs(levels), 99.5, axis=1), 75), 0.1)
            low = -high
        image = draw_image(ax, self.times, self.is_timed, self.megahertz, levels)
        image.set(cmap="RdBu_r" if relative else "viridis", clim=(low, high))
        ax.set(title="Amplitude", ylabel="From the carrier (MHz)")
        colour_bar(ax, image, "From the median (dB)")
        return ax

    def ripples(self, ax: Axes, link: int) -> Axes:
        levels = self.decibels[link] - np.nanmedian(self.decibels[link], axis=1, keepdims=True)
        parts = np.array_split(np.arange(len(levels)), min(_SUB_BANDS, len(levels)))
        series = {
            f"{self.megahertz[part].mean():+.0f} MHz": np.median(levels[part], axis=0) for part in parts
        }
        draw_lines(ax, self.times, self.is_timed, series)
        ax.set(title="Amplitude by part of the band", ylabel="From the median (dB)")
        return ax

    def subcarriers(self, ax: Axes) -> Axes:
        levels = np.nanmedian(self.decibels[:_MOST_LINKS], axis=-1)
        series = {f"link {link}": row - levels.max() for link, row in enumerate(levels)}
        draw_lines(ax, self.megahertz, self.is_timed, series)
        ax.set(title="Still channel", xlabel="From the carrier (MHz)", ylabel="From the strongest (dB)")
        return ax
