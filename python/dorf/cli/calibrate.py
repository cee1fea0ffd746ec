"""``dorf calibrate``: a model that has learned its user from labelled recordings."""

from typing import Annotated

import typer

from dorf._util.file_kinds import MODEL
from dorf._util.files import check_destination
from dorf._util.terminal import as_text
from dorf.cli.options import Carrier, Data, Model, ModelTransmitter, Output, Rate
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
    rate: Rate = None,
    carrier: Carrier = None,
    transmitter: ModelTransmitter = None,
) -> None:
    """Teach a model one user, from a few labelled recordings of each gesture. A new label adds one."""
    from dorf.datasets import load_dataset, one_person_pattern
    from dorf.recognizer import Recognizer

    check_destination(output, MODEL)
    recognizer = Recognizer.load(model)
    if pattern is None and data.is_dir():
        pattern = one_person_pattern(data)
    dataset = load_dataset(data, pattern, rate_hz=rate, carrier_hz=carrier, transmitter=transmitter)
    recognizer.calibrate(dataset, progress=True).save(output)
    print(f"Calibrated on {summarise(recognizer, dataset)}. Saved {as_text(output)}.")
