"""What the commands that read a data set say of it."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

from dorf._util.terminal import as_text

if TYPE_CHECKING:
    from dorf.datasets import Dataset, Skipped
    from dorf.recognizer import Recognizer


def print_notes(dataset: "Dataset", skipped: "Iterable[Skipped]") -> None:
    """The data set's notes and what was left out, on standard error."""
    for note in (*dataset.notes, *(f"Skipped {path}: {reason}" for path, reason in skipped)):
        print(as_text(note), file=sys.stderr)


def summarise(model: "Recognizer", dataset: "Dataset") -> str:
    """Print the notes and what was left out, and return what was used."""
    print_notes(dataset, model.skipped_)
    used = len(dataset) + len(dataset.skipped) - len(model.skipped_)
    skipped = f" ({len(model.skipped_):,} skipped)" if model.skipped_ else ""
    kind = "simulated trials" if dataset.simulated else "trials"
    return f"{used:,} {kind}{skipped}; the labels are {', '.join(map(as_text, model.classes_))}"
