"""The options that say how captures are read. A command takes them as ``**reading`` and passes them on."""

import inspect
import logging
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Any, Literal

import typer

from dorf._util.terminal import as_text

Command = Callable[..., None]

_ambiguity = partial(typer.Option, rich_help_panel="Where a file can be read in two ways", show_default=False)
_transmitter = partial(typer.Option, help="MAC address of the transmitter to use.")

RADIO: dict[str, Any] = {
    "rate_hz": Annotated[
        float | None,
        typer.Option("--rate", help="Frames per second, for files with no clock. It replaces a file's own."),
    ],
    "carrier_hz": Annotated[
        float | None,
        typer.Option(
            "--carrier", help="Carrier frequency in Hz, such as 5.32e9, for files that record none."
        ),
    ],
    "transmitter": Annotated[str | None, _transmitter(show_default="the commonest")],
}
READING: dict[str, Any] = RADIO | {
    "member": Annotated[str | None, _ambiguity(help="Which file of a zip archive.")],
    "variable": Annotated[str | None, _ambiguity(help="Which array of an npz, MATLAB or HDF5 file.")],
    "columns": Annotated[
        str | None, _ambiguity(help="The columns of the values, such as 3..130 or csi_0..csi_127.")
    ],
    "links": Annotated[int | None, _ambiguity(help="How many links a frame has.")],
    "axes": Annotated[
        str | None,
        _ambiguity(help="The order of an array's axes or a row's numbers, such as time,link,subcarrier."),
    ],
    "parts": Annotated[
        Literal["amplitude", "iq", "amplitude-phase", "phase-amplitude"] | None,
        _ambiguity(help="What the numbers are."),
    ],
    "scale": Annotated[
        Literal["linear", "db", "power"] | None,
        _ambiguity(help="The scale of amplitudes.", case_sensitive=False),
    ],
    "tone_order": Annotated[
        str | None, _ambiguity(help="ascending, fft, or the stored tones, such as 2..26,-26..-1.")
    ],
    "clock": Annotated[str | None, _ambiguity(help="The column or array of the times, or none.")],
    "time_unit": Annotated[Literal["s", "ms", "us", "ns"] | None, _ambiguity(help="The unit of the times.")],
    "iq_order": Annotated[
        Literal["real-first", "imaginary-first"] | None,
        _ambiguity(help="Which part of a value is stored first."),
    ],
}
READING_FOR_MODEL: dict[str, Any] = READING | {
    "transmitter": Annotated[str | None, _transmitter(show_default="the model's")]
}
GROUP: dict[str, Any] = {
    "group": Annotated[int | None, _ambiguity(min=0, help="Which of the groups that dorf info lists.")]
}
UTHAMO: dict[str, Any] = {
    "access_points": Annotated[
        list[str] | None,
        typer.Option(
            "--access-point", help="UTHAMO's access points: a number, 1,2,3 or all.", show_default="5"
        ),
    ],
    "orientation": Annotated[
        list[str] | None,
        typer.Option(help="UTHAMO's orientation in degrees: a number, 0,90 or all.", show_default="180"),
    ],
}


class _LayoutNotes(logging.Handler):
    """Prints each way in which tables and arrays were read, once."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (layout := record.getMessage()) not in self._said:
            self._said.add(layout)
            print(as_text(f"Read as: {layout}."), file=sys.stderr)


@contextmanager
def saying_layouts() -> Iterator[None]:
    """For commands that read single files or streams. A data set says it in its notes."""
    logger, handler = logging.getLogger("dorf.reading"), _LayoutNotes()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def with_options(options: Mapping[str, Any]) -> Callable[[Command], Command]:
    """Show typer these options, by keyword, in place of a command's ``**reading``. Each defaults to None."""

    def add(command: Command) -> Command:
        *own, rest = inspect.signature(command).parameters.values()
        added = [
            inspect.Parameter(name, rest.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in options.items()
        ]
        vars(command)["__signature__"] = inspect.Signature([*own, *added])
        command.__annotations__ |= options
        return command

    return add
