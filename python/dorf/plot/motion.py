"""Panels that show the result of ``extract_dorf``. Its axes are arbitrary: see docs/method.md."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import Collection, LineCollection
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.mplot3d.art3d import Line3DCollection, Poly3DCollection
from numpy.typing import NDArray

from dorf import fast
from dorf.errors import DorfError
from dorf.fast import Motion
from dorf.plot._axes import COLUMNS, axes, colour_bar, draw_lines, link_of, time_label

_MOST_LINES = 8


def projections(motion: Motion, *, link: int = 0, ax: Axes | None = None) -> Axes:
    """The velocity along each delay bin's path, for the eight bins that weigh most in the fit."""
    link = link_of(motion, link)
    weights = motion.weights[link]
    heaviest = np.argsort(-weights, kind="stable")[: min(_MOST_LINES, np.count_nonzero(weights))]
    series = {f"bin {number}": motion.projections[link, :, number] for number in sorted(heaviest)}
    return _lines(axes(ax), motion, series, "Projections by delay bin")


def radial_velocity(motion: Motion, *, ax: Axes | None = None) -> Axes:
    """How fast the moving path of each of the first eight links shortens."""
    link_of(motion, 0)
    if np.isnan(motion.radial_velocity).any():
        raise DorfError("a radial velocity needs phase, and this motion is of amplitudes only")
    series = {f"link {link}": row for link, row in enumerate(motion.radial_velocity[:_MOST_LINES])}
    return _lines(axes(ax), motion, series, "Radial velocity", motion.radial_units)


def velocity(motion: Motion, *, link: int = 0, ax: Axes | None = None) -> Axes:
    """The three components of the fitted velocity."""
    link = link_of(motion, link)
    return _lines(axes(ax), motion, dict(zip("xyz", motion.velocity[link].T, strict=True)), "3D velocity")


def trajectory(motion: Motion, *, link: int = 0, ax: Axes | None = None) -> Axes:
    """The integral of the velocity, coloured by time. Plain axes show the plane that holds most of it."""
    link = link_of(motion, link)
    path = np.cumsum(motion.velocity[link], axis=0, dtype=float) / (motion.rate_hz or 1)
    step, ax = math.ceil(len(path) / COLUMNS), axes(ax, "3d")
    path, times = path[::step], motion.times[::step]
    if ax.name != "3d":
        path = path @ np.linalg.svd(path - path.mean(axis=0), full_matrices=False).Vh[:2].T
    kind: Any = Line3DCollection if ax.name == "3d" else LineCollection
    line = kind(np.stack([path[:-1], path[1:]], axis=1), array=times[1:], linewidth=2, capstyle="round")
    ax.add_collection(line)

    unit = motion.units.partition("/")[0]
    reach = 0.55 * np.ptp(path, axis=0).max() or 1
    for name, centre in zip("xyz", (path.min(axis=0) + path.max(axis=0)) / 2, strict=False):
        ax.set(**{f"{name}lim": (centre - reach, centre + reach), f"{name}label": f"{name} ({unit})"})
        getattr(ax, f"{name}axis").set_major_locator(MaxNLocator(3))
    ax.set(title="Integrated trajectory", aspect="equal")
    if ax.name == "3d":
        ax.set_box_aspect((1, 1, 1), zoom=0.85)
    ax.tick_params(labelsize="x-small", pad=0)
    colour_bar(ax, line, time_label(motion.rate_hz is not None))
    return ax


def sphere(motion: Motion, *, link: int = 0, time: float | None = None, ax: Axes | None = None) -> Axes:
    """The field at ``time``, by default when the motion is fastest. Plain axes show it as a map."""
    link = link_of(motion, link)
    speed = np.linalg.norm(motion.velocity[link], axis=-1)
    if time is not None and not motion.times[0] <= time <= motion.times[-1]:
        raise DorfError(f"time must be from {motion.times[0]:g} to {motion.times[-1]:g}, got {time!r}")
    frame = int(speed.argmax() if time is None else np.abs(motion.times - time).argmin())

    ax, grid = axes(ax, "3d"), motion.grid
    polar, azimuth = np.linspace(0, 180, grid + 1), np.linspace(0, 360, 2 * grid + 1)
    if ax.name == "3d":
        cells = _globe(ax, np.radians(polar), np.radians(azimuth), motion.velocity[link, frame])
    else:
        cells = ax.pcolormesh(azimuth, polar, np.zeros((grid, 2 * grid)))
        ax.set(xlabel="Azimuth (°)", ylabel="Polar angle (°)", ylim=(180, 0))
    cells.set(cmap="RdBu_r", clim=np.array([-1, 1]) * (speed.max() or 1))
    colour_bar(ax, cells, f"Along each direction ({motion.units})")
    paint_field(ax, cells, motion, link, frame)
    return ax


def paint_field(ax: Axes, cells: Collection, motion: Motion, link: int, frame: int) -> None:
    """Turn what ``sphere`` drew to another frame."""
    cells.set_array(fast.project_sphere(motion.velocity[link, frame : frame + 1], grid=motion.grid).ravel())
    when = f"sample {frame}" if motion.rate_hz is None else f"{motion.times[frame]:.2f} s"
    ax.title.set_text(f"Field at {when}")


def _globe(ax: Any, polar: NDArray[Any], azimuth: NDArray[Any], towards: NDArray[Any]) -> Collection:
    down, around = np.meshgrid(polar, azimuth, indexing="ij")
    nodes = np.stack([np.sin(down) * np.cos(around), np.sin(down) * np.sin(around), np.cos(down)], axis=-1)
    corners = np.stack([nodes[:-1, :-1], nodes[1:, :-1], nodes[1:, 1:], nodes[:-1, 1:]], axis=2)
    cells = Poly3DCollection(corners.reshape(-1, 4, 3), edgecolor="0.35", linewidth=0.3)
    ax.add_collection(cells)
    # Seen a little from the side, both the advancing and the receding half show.
    ax.view_init(elev=20, azim=math.degrees(math.atan2(towards[1], towards[0])) + 65)
    ax.set(xlim=(-1, 1), ylim=(-1, 1), zlim=(-1, 1))
    ax.set_box_aspect((1, 1, 1), zoom=1.45)
    ax.set_axis_off()
    return cells


def _lines(
    ax: Axes, motion: Motion, series: dict[str, NDArray[np.float32]], title: str, units: str = ""
) -> Axes:
    draw_lines(ax, motion.times, motion.rate_hz is not None, series)
    ax.set(title=title, ylabel=f"Velocity ({units or motion.units})")
    if not any(values.any() for values in series.values()):
        ax.text(0.5, 0.6, "No motion stands above the noise", ha="center", transform=ax.transAxes)
    return ax
