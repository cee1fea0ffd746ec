"""``dorf show``: a picture of one capture."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import dorf
from dorf._util.file_kinds import picture_kind
from dorf._util.files import check_destination
from dorf._util.terminal import as_text
from dorf.capture import Capture
from dorf.cli._reading import READING, saying_layouts, with_options
from dorf.cli.options import Output, Overwrite
from dorf.datasets.simulated import SIMULATED_TRANSMITTER
from dorf.errors import DorfError

File = Annotated[Path, typer.Argument(help="A capture file, in any supported format.")]
Link = Annotated[int | None, typer.Option(help="Counted from 0.", show_default="the one with most motion")]
Start = Annotated[float | None, typer.Option(min=0, help="Leave out what comes before this second.")]
End = Annotated[float | None, typer.Option(min=0, help="Leave out what comes after this second.")]


@with_options(READING)
@saying_layouts()
def command(
    file: File,
    output: Output,
    link: Link = None,
    start: Start = None,
    end: End = None,
    overwrite: Overwrite = False,
    **reading: Any,
) -> None:
    """Draw a capture and the motion in it, as PNG, PDF, SVG or JPEG. A GIF animates the field."""
    check_destination(output, picture_kind(output))
    capture = dorf.read(file, **reading)
    title = as_text(file.name)
    if capture.info.transmitter == SIMULATED_TRANSMITTER:
        title += " (simulated)"
    if start is not None or end is not None:
        capture, title = _between(capture, start or 0, end), f"{title} from {start or 0:g} s"
    if output.suffix.lower() == ".gif":
        motion = dorf.fast.extract_dorf(
            capture, projections="doppler" if capture.info.has_phase else "change"
        )
        dorf.plot.save_animation(motion, output, link=link)
    else:
        dorf.plot.save_figure(dorf.plot.overview(capture, link=link, title=title), output)


def _between(capture: Capture, start: float, end: float | None) -> Capture:
    if (timing := dorf.fast.timing_of(capture)) is None:
        raise DorfError("--start and --end need a capture with a clock: give --rate")
    times = timing.times - timing.times[0]
    kept = (times >= start) & (times <= (times[-1] if end is None else end))
    if not kept.any():
        raise DorfError(
            f"no frame lies between --start and --end; the capture lasts {timing.duration_s:.2f} s"
        )
    return replace(capture.take(timing.frames[kept]), times=times[kept] - times[kept][0])
