"""``dorf train``: a model from a data set."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from dorf._util.file_kinds import MODEL
from dorf._util.files import check_destination
from dorf.cli.options import Carrier, Data, Output, Pattern, Seed, Transmitter
from dorf.methods import DEFAULT, NAMES

if TYPE_CHECKING:
    from dorf.datasets import Dataset
    from dorf.recognizer import Recognizer

MethodName = Annotated[str, typer.Option(help=f"{', '.join(NAMES)}. Settings may follow, as in evaluate.")]


def command(
    data: Data,
    output: Output,
    pattern: Pattern = None,
    method: MethodName = DEFAULT,
    seed: Seed = 0,
    carrier: Carrier = None,
    transmitter: Transmitter = None,
) -> None:
    """Train on all of a data set, and save the model."""
    from dorf.datasets import load_dataset
    from dorf.recognizer import Recognizer

    check_destination(output, MODEL)
    dataset = load_dataset(data, pattern, carrier_hz=carrier, transmitter=transmitter)
    model = Recognizer(method, seed=seed).fit(dataset, progress=True)
    model.save(output)
    print(f"Trained on {summarise(model, dataset)}. Saved {output}.")


def summarise(model: "Recognizer", dataset: "Dataset") -> str:
    """Print the notes and what was left out, and return what was used."""
    for note in (*dataset.notes, *(f"Skipped {path}: {reason}" for path, reason in model.skipped_)):
        print(note, file=sys.stderr)
    used = len(dataset) + len(dataset.skipped) - len(model.skipped_)
    skipped = f" ({len(model.skipped_):,} skipped)" if model.skipped_ else ""
    return f"{used:,} trials{skipped}; the labels are {', '.join(map(str, model.classes_))}"
