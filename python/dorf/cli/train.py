"""``dorf train``: a model from a data set."""

import sys
from typing import Annotated, Any

import typer

from dorf._util.files import check_destination
from dorf._util.terminal import as_text
from dorf.cli._reading import READING, with_options
from dorf.cli._summary import summarise
from dorf.cli.options import Data, Output, Overwrite, Pattern, Seed, Sensitivity
from dorf.methods import DEFAULT, NAMES

MethodName = Annotated[str, typer.Option(help=f"{', '.join(NAMES)}. Settings may follow, as in evaluate.")]


@with_options(READING)
def command(
    data: Data,
    output: Output,
    pattern: Pattern = None,
    method: MethodName = DEFAULT,
    sensitivity: Sensitivity = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    **reading: Any,
) -> None:
    """Train on all of a data set, save the model, and estimate how well it will work."""
    from dorf.datasets import load_dataset
    from dorf.recognizer import Recognizer
    from dorf.recognizer.model_file import kind_replaced_by

    check_destination(output, kind_replaced_by(None))
    dataset = load_dataset(data, pattern, allow_one_person=True, **reading)
    model = Recognizer(method, seed=seed)
    if sensitivity is not None:
        model.sensitivity = sensitivity
    model.fit(dataset, progress=True).save(output)
    for note in model.notes_:
        print(note, file=sys.stderr)
    print(f"Trained on {summarise(model, dataset)}. Saved {as_text(output)}.")
    if model.input_ and (learned := sum(setup.trials for setup in model.input_.setups)) > len(dataset):
        print(f"With the pieces that were cut from the background, that makes {learned:,} trials.")
    print(model.estimate_ or f"dorf evaluate measures how well {model.method_.name} works.")
    if model.stream_estimate_:
        print(model.stream_estimate_)
