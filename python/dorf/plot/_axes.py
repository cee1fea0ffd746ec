"""What the panels share."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from numpy.typing import NDArray

from dorf import fast
from dorf._util.checks import check_int
from dorf.capture import Capture
from dorf.errors import DorfError
from dorf.fast import Motion

COLUMNS = 2000
"""Longer series are pooled: no picture shows more."""
_FASTEST_HZ = 200.0
"""The highest frame rate that a picture needs: at 5 GHz it shows paths that change by 6 m/s."""


def axes(ax: Axes | None, projection: str | None = None) -> Any:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(layout="constrained").add_subplot(projection=projection)


def checked_link(capture: Capture, link: int) -> int:
    if not isinstance(capture, Capture):
        raise DorfError(
            f"this plot takes a Capture, from dorf.read or Capture.from_array; got {type(capture).__name__}"
        )
    return check_int(link, "link", 0, len(capture.info.links) - 1)


def link_of(motion: Motion, link: int) -> int:
    if not isinstance(motion, Motion):
        raise DorfError(f"this plot takes the result of extract_dorf, got {type(motion).__name__}")
    if motion.velocity.ndim != 3:
        raise DorfError(f"a plot shows one trial, but the velocity is shaped {motion.velocity.shape}")
    return check_int(link, "link", 0, len(motion.velocity) - 1)


def time_label(is_timed: bool) -> str:
    return "Time (s)" if is_timed else "Time (samples)"


def colour_bar(ax: Axes, colours: ScalarMappable, label: str) -> None:
    if ax.name == "3d":
        # The layout cannot see the labels of 3D axes, so the bar is placed clear of them.
        ax.figure.colorbar(colours, cax=ax.inset_axes((1.2, 0.15, 0.04, 0.7)), label=label)
    else:
        ax.figure.colorbar(colours, ax=ax, label=label, pad=0.02)


def pooled(values: NDArray[Any], step: int) -> NDArray[Any]:
    """The mean of every ``step`` values along the last axis."""
    starts = np.arange(0, values.shape[-1], step)
    return np.add.reduceat(values, starts, axis=-1) / np.diff(starts, append=values.shape[-1])


def shown_rate(capture: Capture) -> float:
    return min(fast.frame_rate(capture) or fast.NOMINAL_RATE_HZ, _FASTEST_HZ)


def resolves_delays(capture: Capture) -> bool:
    """Whether echoes fall into delay bins of their own, which takes phase and more than 20 MHz."""
    return capture.info.has_phase and capture.info.occupied_hz > 20e6


def in_gaps(capture: Capture, times: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which of ``times``, counted from the first frame, lie in a gap. If all do, none counts."""
    timing = fast.timing_of(capture)
    edges = np.empty(0) if timing is None else timing.gaps.ravel() - timing.times[0]
    is_lost = edges.searchsorted(times) % 2 == 1
    return is_lost & ~is_lost.all()


def draw_image(
    ax: Axes, times: NDArray[Any], is_timed: bool, heights: NDArray[Any], values: NDArray[Any]
) -> Any:
    """Draw (height, time) ``values``, and leave NaN blank."""
    across, up = _edges(times), _edges(heights)
    ax.set(xlabel=time_label(is_timed), xlim=across[[0, -1]], ylim=up[[0, -1]])
    return ax.pcolorfast(across, up, np.ma.masked_invalid(values))


def draw_lines(ax: Axes, times: NDArray[Any], is_timed: bool, series: dict[str, NDArray[Any]]) -> None:
    """Draw each series, with room above them for a legend of those that have a name."""
    for label, values in series.items():
        ax.plot(times, values, label=label, linewidth=1.2)
    ax.set(xlabel=time_label(is_timed), xlim=times[[0, -1]])
    ax.grid(alpha=0.3)
    if any(series):
        low, high = ax.get_ylim()
        ax.set_ylim(low, high + 0.1 * (high - low) * math.ceil(len(series) / 4))
        ax.legend(
            loc="upper center", fontsize="small", ncols=4, frameon=False, handlelength=1.2, columnspacing=1
        )


def _edges(centres: NDArray[Any]) -> NDArray[np.float64]:
    if len(centres) == 1:
        raise DorfError("too short for a picture: it fills one column or row")
    middles = (centres[1:] + centres[:-1]) / 2
    return np.r_[2 * centres[0] - middles[0], middles, 2 * centres[-1] - middles[-1]]
