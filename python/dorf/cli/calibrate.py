"""``dorf calibrate``: a model adapted to one user."""

from typing import Annotated

import typer

from dorf._util.file_kinds import MODEL
from dorf._util.files import check_destination
from dorf.cli.options import Carrier, Data, Model, Output, Transmitter
from dorf.cli.train import summarise

Pattern = Annotated[
    str | None,
    typer.Option(help="Where the fields are in each path.", show_default="{label}/* or {subject}/{label}/*"),
]


def command(
    model: Model,
    data: Data,
    output: Output,
    pattern: Pattern = None,
    carrier: Carrier = None,
    transmitter: Transmitter = None,
) -> None:
    """Adapt a model to one user from a few recordings of each gesture. A new label adds a gesture."""
    from dorf.datasets import load_dataset
    from dorf.recognizer import Recognizer

    check_destination(output, MODEL)
    recognizer = Recognizer.load(model)
    if pattern is None and data.is_dir() and not any(data.glob("[!.]*/*/*")):
        pattern = "{label}/*"
    dataset = load_dataset(data, pattern, carrier_hz=carrier, transmitter=transmitter)
    recognizer.calibrate(dataset, progress=True).save(output)
    print(f"Calibrated on {summarise(recognizer, dataset)}. Saved {output}.")
