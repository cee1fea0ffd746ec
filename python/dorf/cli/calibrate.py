"""``dorf calibrate``: a model that has learned its user from labelled recordings."""

from typing import Any

from dorf._util.file_kinds import MODEL
from dorf._util.files import check_destination
from dorf._util.terminal import as_text
from dorf.cli._reading import READING_FOR_MODEL, with_options
from dorf.cli._summary import summarise
from dorf.cli.options import Data, Model, Output, Overwrite, Pattern


@with_options(READING_FOR_MODEL)
def command(
    model: Model,
    data: Data,
    output: Output,
    pattern: Pattern = None,
    overwrite: Overwrite = False,
    **reading: Any,
) -> None:
    """Teach a model one user, from a few labelled recordings of each gesture. A new label adds one."""
    from dorf.datasets import load_dataset
    from dorf.recognizer import Recognizer

    check_destination(output, MODEL)
    recognizer = Recognizer.load(model)
    dataset = load_dataset(data, pattern, allow_one_person=True, **reading)
    recognizer.calibrate(dataset, progress=True).save(output)
    print(f"Calibrated on {summarise(recognizer, dataset)}. Saved {as_text(output)}.")
