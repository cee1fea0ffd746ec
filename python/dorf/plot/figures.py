"""Whole figures: every panel at once, and the field as a film."""

from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from dorf import fast
from dorf._util.files import StrPath, atomic_write
from dorf.capture import Capture
from dorf.fast import NOMINAL_RATE_HZ
from dorf.plot._axes import link_of
from dorf.plot.channel import amplitude, spectrogram
from dorf.plot.motion import paint_field, projections, sphere, trajectory, velocity

_FILM_RATE_HZ = 20
_MOST_FILM_FRAMES = 400


def overview(
    capture: Capture, *, link: int | None = None, title: str = "", figure: Figure | None = None
) -> Figure:
    """All six panels, for ``link`` or the one with the most motion. A new figure bypasses pyplot."""
    motion = fast.extract_dorf(capture)
    link = _chosen(motion, link)
    figure = Figure(figsize=(15, 7), layout="constrained") if figure is None else figure
    cells = figure.add_gridspec(2, 3, width_ratios=(1, 1, 0.8))
    amplitude(capture, link=link, relative=True, ax=figure.add_subplot(cells[0, 0]))
    spectrogram(capture, link=link, ax=figure.add_subplot(cells[0, 1]))
    sphere(motion, link=link, ax=figure.add_subplot(cells[0, 2], projection="3d"))
    projections(motion, link=link, ax=figure.add_subplot(cells[1, 0]))
    velocity(motion, link=link, ax=figure.add_subplot(cells[1, 1]))
    trajectory(motion, link=link, ax=figure.add_subplot(cells[1, 2], projection="3d"))
    receiver, stream = capture.info.links[link]
    where = f"link {link} (receive antenna {receiver}, stream {stream})"
    figure.suptitle(f"{title}, {where}" if title else where.capitalize(), parse_math=False)
    return figure


def save_animation(motion: fast.Motion, path: StrPath, *, link: int | None = None) -> None:
    """Write a GIF of the field beside the velocity. It plays in real time, or in 20 s if that is shorter."""
    link = _chosen(motion, link)
    figure = Figure(figsize=(9, 3.4), dpi=90, layout="constrained")
    canvas = FigureCanvasAgg(figure)
    curves = velocity(motion, link=link, ax=figure.add_subplot(1, 2, 1))
    globe: Any = sphere(motion, link=link, ax=figure.add_subplot(1, 2, 2, projection="3d"))
    cells, cursor = globe.collections[0], curves.axvline(0, color="black", linewidth=1)

    # Only three things change, so the rest is drawn once.
    canvas.draw()
    palette = _picture(canvas).quantize()
    figure.set_layout_engine("none")
    cells.set_visible(False)
    cursor.set_visible(False)
    globe.title.set_text(" ")
    canvas.draw()
    background = canvas.copy_from_bbox(figure.bbox)

    def picture(frame: int) -> Image.Image:
        paint_field(globe, cells, motion, link, frame)
        cursor.set_xdata(motion.times[[frame, frame]])
        cells.do_3d_projection()
        canvas.restore_region(background)
        for artist in (cells, cursor, globe.title):
            artist.set_visible(True)
            figure.draw_artist(artist)
        return _picture(canvas).quantize(palette=palette, dither=Image.Dither.NONE)

    duration_s = len(motion.times) / (motion.rate_hz or NOMINAL_RATE_HZ)
    count = min(max(2, round(duration_s * _FILM_RATE_HZ)), _MOST_FILM_FRAMES)
    first, *rest = (picture(int(frame)) for frame in np.linspace(0, len(motion.times) - 1, count))
    with atomic_write(path) as file:
        first.save(file, "GIF", save_all=True, append_images=rest, duration=1000 // _FILM_RATE_HZ, loop=0)


def _chosen(motion: fast.Motion, link: int | None) -> int:
    checked = link_of(motion, 0 if link is None else link)
    return int((motion.energy * np.abs(motion.radial_velocity)).sum(-1).argmax()) if link is None else checked


def _picture(canvas: FigureCanvasAgg) -> Image.Image:
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
