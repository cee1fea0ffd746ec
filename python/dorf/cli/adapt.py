"""``dorf adapt``: a model that has learned its user from recordings without labels."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dorf._util.file_kinds import MODEL
from dorf._util.files import check_destination
from dorf._util.terminal import as_text
from dorf.cli._reading import READING_FOR_MODEL, saying_layouts, with_options
from dorf.cli._summary import summarise
from dorf.cli.options import Model, Output, Overwrite, Picks

Recordings = Annotated[
    list[Path] | None,
    typer.Argument(
        help="One user's captures, or folders of them, each with one gesture.", show_default=False
    ),
]
Undo = Annotated[bool, typer.Option("--undo", help="First forget all earlier adapting. Calibration stays.")]


@with_options(READING_FOR_MODEL)
@saying_layouts()
def command(
    model: Model,
    output: Output,
    files: Recordings = None,
    undo: Undo = False,
    pattern: Picks = None,
    overwrite: Overwrite = False,
    **reading: Any,
) -> None:
    """Adapt a model to one user from recordings without labels."""
    from dorf.recognizer import Recognizer
    from dorf.recognizer.unlabelled import in_files

    if not (files or undo):
        raise typer.BadParameter("name the recordings to adapt to, or give --undo")
    check_destination(output, MODEL)
    recognizer = Recognizer.load(model)
    done = [f"Forgot {recognizer.adapted_:,} recordings."] if undo else []
    if undo:
        recognizer.unadapt()
    if files:
        dataset = in_files(files, pattern, **reading)
        done.append(f"Adapted to {summarise(recognizer.adapt(dataset, progress=True), dataset)}.")
    recognizer.save(output)
    print(*done, f"Saved {as_text(output)}.")
