"""``dorf show``: a picture of one capture."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import dorf
from dorf._util.files import atomic_write
from dorf.capture import Capture
from dorf.cli.options import Carrier, Output, Transmitter, refuse_to_replace
from dorf.errors import DorfError

_FORMATS = (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".gif")

File = Annotated[Path, typer.Argument(help="A capture file, in any supported format.")]
Link = Annotated[int | None, typer.Option(help="Counted from 0.", show_default="the one with most motion")]
Start = Annotated[float | None, typer.Option(min=0, help="Leave out what comes before this second.")]
End = Annotated[float | None, typer.Option(min=0, help="Leave out what comes after this second.")]


def command(
    file: File,
    output: Output,
    link: Link = None,
    start: Start = None,
    end: End = None,
    carrier: Carrier = None,
    transmitter: Transmitter = None,
) -> None:
    """Draw a capture and the motion in it, as PNG, PDF, SVG or JPEG. A GIF animates the field."""
    suffix = output.suffix.lower()
    if suffix not in _FORMATS:
        raise DorfError(f"the output's name must end in one of {', '.join(_FORMATS)}; got {output}")
    refuse_to_replace(output, file)
    capture, title = dorf.read(file, carrier_hz=carrier, transmitter=transmitter), file.name
    if start is not None or end is not None:
        capture, title = _between(capture, start or 0, end), f"{title} from {start or 0:g} s"
    if suffix == ".gif":
        dorf.plot.save_animation(dorf.fast.extract_dorf(capture), output, link=link)
        return
    figure = dorf.plot.overview(capture, link=link, title=title)
    with atomic_write(output) as picture:
        figure.savefig(picture, format=suffix[1:])


def _between(capture: Capture, start: float, end: float | None) -> Capture:
    if (times := capture.times) is None:
        raise DorfError("--start and --end need a capture with times")
    kept = (times >= start) & (times <= (times.max() if end is None else end))
    if not kept.any():
        raise DorfError(f"no frame lies between --start and --end; the capture lasts {times.max():.2f} s")
    return replace(capture, csi=capture.csi[..., kept], times=times[kept] - times[kept].min(), rssi_dbm=None)
