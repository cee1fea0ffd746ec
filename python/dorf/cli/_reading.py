"""The options that settle how a file is read, where its content leaves that open."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal

import typer

_option = partial(typer.Option, rich_help_panel="Where a file can be read in two ways", show_default=False)

Group = Annotated[int | None, _option(min=0, help="Which of the groups that dorf info lists.")]
Member = Annotated[str | None, _option(help="Which file of a zip archive.")]
Variable = Annotated[str | None, _option(help="Which array of an npz, MATLAB or HDF5 file.")]
Axes = Annotated[str | None, _option(help="An array's axes, such as time,link,subcarrier.")]
ToneOrder = Annotated[Literal["ascending", "fft"] | None, _option(help="The order of the stored tones.")]
IqOrder = Annotated[
    Literal["real-first", "imaginary-first"] | None, _option(help="Which part of a value is stored first.")
]


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command's ``**reading`` the options that ``dorf.read`` asks for when a file is ambiguous."""
    kinds: dict[str, Any] = {
        "member": Member,
        "variable": Variable,
        "axes": Axes,
        "tone_order": ToneOrder,
        "iq_order": IqOrder,
    }
    *own, rest = inspect.signature(command).parameters.values()
    added = [
        inspect.Parameter(name, rest.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in kinds.items()
    ]
    vars(command)["__signature__"] = inspect.Signature([*own, *added])
    command.__annotations__ |= kinds
    return command
