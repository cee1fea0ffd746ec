"""The options that settle how a file is read, where its content leaves that open."""

from functools import partial
from typing import Annotated, Literal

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
