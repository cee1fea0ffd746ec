"""Whole figures: every panel at once, and the field as a film."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from dorf import fast
from dorf._util.file_kinds import picture_kind, picture_options
from dorf._util.files import StrPath, check_destination, guarded_write
from dorf.capture import Capture
from dorf.errors import DorfError
from dorf.fast import NOMINAL_RATE_HZ
from dorf.plot._axes import checked_link, link_of, resolves_delays
from dorf.plot.channel import Levels, frame_rate
from dorf.plot.doppler import Spectrum
from dorf.plot.motion import paint_field, projections, radial_velocity, sphere, trajectory, velocity

_FILM_RATE_HZ = 20
_MOST_FILM_FRAMES = 400


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def new_figure(**options: Any) -> Figure:
    """A ``Figure`` with these options that bypasses pyplot, and still shows in a notebook."""
    options.setdefault("layout", "constrained")
    return _Figure(**options)


def overview(
    capture: Capture, *, link: int | None = None, title: str = "", figure: Figure | None = None
) -> Figure:
    """Six panels of ``link``. By default that has the most motion, and the spectrogram is of all links.

    The field and the 3D velocity are drawn for a channel with phase that is wider than 20 MHz. A narrower one
    has too few delay bins for them, and gets the motion level, the still channel and the frame rate.

    >>> dorf.plot.overview(dorf.simulate.gesture("push-pull").capture).savefig("push-pull.png")
    """
    checked_link(capture, link or 0)
    levels, spectrum = Levels.of(capture), Spectrum.of(capture, link)
    link = levels.liveliest_link() if link is None else link
    figure = new_figure(figsize=(15, 7)) if figure is None else figure
    cells = figure.add_gridspec(2, 3, width_ratios=(1, 1, 0.8))

    def cell(row: int, column: int, projection: str | None = None) -> Any:
        return figure.add_subplot(cells[row, column], projection=projection)

    levels.amplitude(cell(0, 0), link, relative=True)
    spectrum.spectrogram(cell(0, 1))
    if resolves_delays(capture):
        motion = fast.extract_dorf(capture)
        sphere(motion, link=link, ax=cell(0, 2, "3d"))
        projections(motion, link=link, ax=cell(1, 0))
        velocity(motion, link=link, ax=cell(1, 1))
        trajectory(motion, link=link, ax=cell(1, 2, "3d"))
    else:
        is_timed = capture.times is not None
        levels.subcarriers(cell(0, 2) if is_timed else figure.add_subplot(cells[:, 2]))
        if spectrum.is_signed:
            radial_velocity(fast.extract_dorf(capture), ax=cell(1, 0))
        else:
            levels.ripples(cell(1, 0), link)
        spectrum.motion_level(cell(1, 1))
        if is_timed:
            frame_rate(capture, ax=cell(1, 2))
    receiver, stream = capture.info.links[link]
    where = f"link {link} (receive antenna {receiver}, stream {stream})"
    figure.suptitle(f"{title}, {where}" if title else where.capitalize(), parse_math=False)
    return figure


def save_figure(figure: Figure, path: StrPath) -> None:
    """Write a PNG, PDF, SVG or JPEG. Only a picture that dorf wrote, and nobody edited, is replaced."""
    with guarded_write(path, picture_kind(path)) as file:
        figure.savefig(file, **picture_options(path))


def save_animation(motion: fast.Motion, path: StrPath, *, link: int | None = None) -> None:
    """Write a GIF of the field beside the velocity. It plays in real time, or in 20 s if that is shorter.

    >>> dorf.plot.save_animation(dorf.fast.extract_dorf(dorf.read("wave.pcap")), "wave.gif")
    """
    if Path(path).suffix.lower() != ".gif":
        raise DorfError(f"an animation's name must end in .gif; got {path}")
    check_destination(path, picture_kind(path))
    link_of(motion, link or 0)
    link = _liveliest_link(motion) if link is None else link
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
    with guarded_write(path, picture_kind(path)) as file:
        first.save(
            file,
            save_all=True,
            append_images=rest,
            duration=1000 // _FILM_RATE_HZ,
            loop=0,
            **picture_options(path),
        )


def _liveliest_link(motion: fast.Motion) -> int:
    speed = np.abs(np.nan_to_num(motion.radial_velocity, nan=1))  # Amplitudes have only the energy.
    return int((motion.energy * speed).sum(-1).argmax())


def _picture(canvas: FigureCanvasAgg) -> Image.Image:
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
