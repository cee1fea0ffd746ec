"""The options that say how captures are read. A command takes them as ``**reading`` and passes them on."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any, Literal

import typer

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
    "axes": Annotated[str | None, _ambiguity(help="An array's axes, such as time,link,subcarrier.")],
    "tone_order": Annotated[
        Literal["ascending", "fft"] | None, _ambiguity(help="The order of the stored tones.")
    ],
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
