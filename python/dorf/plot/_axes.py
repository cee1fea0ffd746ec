"""What the panels share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from numpy.typing import NDArray

from dorf._util.checks import check_int
from dorf.errors import DorfError
from dorf.fast import Motion

COLUMNS = 2000
"""Longer series are pooled: no picture shows more."""


def axes(ax: Axes | None, projection: str | None = None) -> Any:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(layout="constrained").add_subplot(projection=projection)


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
    """The mean of every ``step`` rows."""
    starts = np.arange(0, len(values), step)
    return np.add.reduceat(values, starts) / np.diff(starts, append=len(values))[:, None]
