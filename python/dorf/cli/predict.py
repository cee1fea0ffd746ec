"""``dorf predict``: the label of each capture, or of each gesture in a long one."""

import json
import sys
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

import typer

import dorf
from dorf._util.terminal import as_text
from dorf.cli._reading import READING_FOR_MODEL, saying_layouts, with_options
from dorf.cli.options import Files, Json, Model, Picks, Sensitivity
from dorf.errors import DorfError

Segment = Annotated[bool, typer.Option("--segment", help="Find each gesture in a long recording.")]


@with_options(READING_FOR_MODEL)
@saying_layouts()
def command(
    model: Model,
    files: Files,
    segment: Segment = False,
    as_json: Json = False,
    sensitivity: Sensitivity = None,
    pattern: Picks = None,
    **reading: Any,
) -> None:
    """Recognise the gesture in each file. A file that cannot be used is named, and the others still run."""
    from dorf.recognizer.unlabelled import in_files

    recognizer, failed = dorf.Recognizer.load(model), False
    if sensitivity is not None:
        recognizer.sensitivity = sensitivity
    trials = in_files(files, pattern, **reading)
    for name, found in _events(recognizer, trials) if segment else recognizer.recognize_each(trials):
        if isinstance(found, DorfError):
            print(as_text(f"error: {name}: {found}"), file=sys.stderr)
            failed = True
        else:
            print(json.dumps({"file": name} | found.to_dict()) if as_json else f"{as_text(name)}\t{found}")
    if failed:
        raise typer.Exit(1)


def _events(recognizer: "dorf.Recognizer", trials: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    """Each file's name with each of its events, or with its error."""
    from dorf.datasets.failures import plain_error

    for trial in trials:
        paths, options = trial.source.paths, trial.source.options
        try:
            for event in dorf.live.recognize(recognizer, paths if paths[1:] else paths[0], **options):
                yield trial.name, event
        except (DorfError, OSError) as error:
            yield trial.name, plain_error(trial, error)
