"""``dorf predict``: the label of each capture, or of each gesture in a long one."""

import json
import sys
from collections.abc import Iterator
from typing import Annotated, Any

import typer

import dorf
from dorf._util.terminal import as_text
from dorf.cli.options import Carrier, Files, Json, Model, ModelTransmitter, Picks, Rate, Sensitivity
from dorf.errors import DorfError

Segment = Annotated[bool, typer.Option("--segment", help="Find each gesture in a long recording.")]

_Lines = Iterator[tuple[str, dict[str, Any]]]
"""Each result as text and as JSON."""


def command(
    model: Model,
    files: Files,
    segment: Segment = False,
    as_json: Json = False,
    sensitivity: Sensitivity = None,
    pattern: Picks = None,
    rate: Rate = None,
    carrier: Carrier = None,
    transmitter: ModelTransmitter = None,
) -> None:
    """Recognise the gesture in each file. A file that cannot be used is named, and the others still run."""
    from dorf.features import named_error, plain_error
    from dorf.recognizer.unlabelled import in_files

    recognizer, failed = dorf.Recognizer.load(model), False
    if sensitivity is not None:
        recognizer.sensitivity = sensitivity
    for trial in in_files(files, pattern, rate_hz=rate, carrier_hz=carrier, transmitter=transmitter):
        try:
            for text, record in (_events if segment else _whole)(recognizer, trial):
                print(
                    json.dumps({"file": trial.name} | record) if as_json else f"{as_text(trial.name)}\t{text}"
                )
        except (DorfError, FileNotFoundError, NotADirectoryError, PermissionError) as error:
            print(f"error: {as_text(named_error(trial, plain_error(trial, error)))}", file=sys.stderr)
            failed = True
    if failed:
        raise typer.Exit(1)


def _whole(recognizer: "dorf.Recognizer", trial: "dorf.datasets.Trial") -> _Lines:
    found = recognizer.recognize(trial)
    doubt = f"\tunfamiliar\t{found.reason}" if found.reason else ""
    yield f"{as_text(found.label)}\t{found.confidence:.0%}{doubt}", found.to_dict()


def _events(recognizer: "dorf.Recognizer", trial: Any) -> _Lines:
    paths = trial.source.paths
    for event in dorf.live.recognize(recognizer, paths if paths[1:] else paths[0], **trial.source.options):
        yield str(event), event.to_dict()
