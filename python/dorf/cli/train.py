"""``dorf train``: a model from a data set."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dorf._util.file_kinds import MODEL
from dorf._util.files import check_destination
from dorf._util.terminal import as_text
from dorf.cli._reading import with_reading_options
from dorf.cli.options import Carrier, Data, Output, Pattern, Rate, Seed, Sensitivity, Transmitter
from dorf.methods import DEFAULT, NAMES

if TYPE_CHECKING:
    from dorf.datasets import Dataset
    from dorf.recognizer import Recognizer

MethodName = Annotated[str, typer.Option(help=f"{', '.join(NAMES)}. Settings may follow, as in evaluate.")]


@with_reading_options
def command(
    data: Data,
    output: Output,
    pattern: Pattern = None,
    method: MethodName = DEFAULT,
    sensitivity: Sensitivity = None,
    seed: Seed = 0,
    rate: Rate = None,
    carrier: Carrier = None,
    transmitter: Transmitter = None,
    **reading: Any,
) -> None:
    """Train on all of a data set, save the model, and estimate how well it will work."""
    from dorf.datasets import load_dataset
    from dorf.recognizer import Recognizer

    check_destination(output, MODEL)
    dataset = load_dataset(
        data,
        pattern,
        allow_one_person=True,
        rate_hz=rate,
        carrier_hz=carrier,
        transmitter=transmitter,
        **reading,
    )
    model = Recognizer(method, seed=seed)
    if sensitivity is not None:
        model.sensitivity = sensitivity
    model.fit(dataset, progress=True).save(output)
    for note in model.notes_:
        print(note, file=sys.stderr)
    print(f"Trained on {summarise(model, dataset)}. Saved {as_text(output)}.")
    print(model.estimate_ or f"dorf evaluate measures how well {model.method_.name} works.")


def summarise(model: "Recognizer", dataset: "Dataset") -> str:
    """Print the notes and what was left out, and return what was used."""
    for note in (*dataset.notes, *(f"Skipped {path}: {reason}" for path, reason in model.skipped_)):
        print(as_text(note), file=sys.stderr)
    used = len(dataset) + len(dataset.skipped) - len(model.skipped_)
    skipped = f" ({len(model.skipped_):,} skipped)" if model.skipped_ else ""
    return f"{used:,} trials{skipped}; the labels are {', '.join(map(as_text, model.classes_))}"
