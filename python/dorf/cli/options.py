"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from dorf._util.files import overwriting


def _overwrite(context: typer.Context, wanted: bool) -> bool:
    if wanted:
        context.with_resource(overwriting())
    return wanted


Files = Annotated[
    list[Path], typer.Argument(help="Capture files in any supported format, or folders of them.")
]
Data = Annotated[Path, typer.Argument(help="A folder of captures, a CSV manifest, or UTHAMO's pickle.")]
Model = Annotated[Path, typer.Argument(help="A model file from dorf train, calibrate or adapt.")]
Output = Annotated[Path, typer.Option("--output", "-o", help="The file to write.")]
Overwrite = Annotated[
    bool,
    typer.Option(
        "--overwrite",
        callback=_overwrite,
        help="Replace dorf's own earlier output even if it was edited, calibrated or adapted since.",
    ),
]
"""It holds for the whole command, which need not pass it on."""
Pattern = Annotated[
    str | None,
    typer.Option(help="Where the fields are in each path.", show_default="{subject}/{label}/* or {label}/*"),
]
Picks = Annotated[
    str | None,
    typer.Option("--pattern", help="Which files of a folder to take. {receiver} joins those of one trial."),
]
Sensitivity = Annotated[
    float | None,
    typer.Option(
        min=0,
        max=1,
        help="Higher misses fewer gestures, and takes more other motion for one.",
        show_default="the model's, at first 0.5",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Seed of everything random.")]
