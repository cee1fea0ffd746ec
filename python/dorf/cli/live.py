"""``dorf live``: gestures in a continuous stream, as they are made."""

import json
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import typer

import dorf
from dorf import live
from dorf.cli._reading import READING_FOR_MODEL, saying_layouts, with_options
from dorf.cli._status import meter
from dorf.cli._streaming import Baud, Listener, Mqtt, Sources, Speed
from dorf.cli.options import Json, Model, Sensitivity
from dorf.errors import DorfError
from dorf.live.sources import BAUD

Adapt = Annotated[
    bool, typer.Option("--adapt", help="Learn the user from their gestures, and keep that beside the model.")
]
Pause = Annotated[
    float | None,
    typer.Option(help="The seconds of stillness that end an action.", show_default="the model's"),
]
Longest = Annotated[
    float | None,
    typer.Option(help="Motion that lasts more seconds than this is unknown.", show_default="no limit"),
]
Sequences = Annotated[
    list[str] | None,
    typer.Option(
        "--sequence",
        metavar="NAME=A,B",
        help="Give an event with this name when these gestures come in order. Repeat it for several.",
    ),
]
Cooldown = Annotated[
    float, typer.Option(min=0, help="After an event, its label gives no other for this many seconds.")
]
Keep = Annotated[
    Path | None,
    typer.Option(
        metavar="FOLDER", help="Save each event's frames here, to train on wrong ones as background."
    ),
]


@with_options(READING_FOR_MODEL)
@saying_layouts()
def command(
    model: Model,
    source: Sources,
    as_json: Json = False,
    mqtt: Mqtt = None,
    adapt: Adapt = False,
    sensitivity: Sensitivity = None,
    sequence: Sequences = None,
    cooldown: Cooldown = 0.0,
    keep: Keep = None,
    pause: Pause = None,
    longest: Longest = None,
    baud: Baud = BAUD,
    speed: Speed = None,
    **reading: Any,
) -> None:
    """Recognise gestures as they are made, until the source ends or Ctrl-C."""
    sequences = _sequences(sequence or ())
    with ExitStack() as stack:
        listener = Listener(stack, source, as_json=as_json, mqtt=mqtt, baud=baud, speed=speed)
        adaptation = live.Adaptation(model) if adapt else None
        recognizer = adaptation.model if adaptation else dorf.Recognizer.load(model)
        if sensitivity is not None:
            recognizer.sensitivity = sensitivity
        options: dict[str, Any] = {
            "pause_s": pause,
            "longest_s": longest,
            "sequences": sequences,
            "cooldown_s": cooldown,
        }
        options |= {"keep": keep, **listener.options, **reading}
        watched = live.watch(adaptation or recognizer, listener.sources, **options)
        items, line = listener.start(watched, [*recognizer.classes_, *sequences], recognizer), listener.line
        if adaptation:
            kept = f"{adaptation.path} keeps what is learned"
            if all(isinstance(each, str) or each.is_replay for each in listener.sources):
                kept = "what is learned from a replay is not kept"
            line.note(f"Adapting: {kept} ({recognizer.adapted_:,} gestures so far)")
        for item in items:
            if isinstance(item, live.Event):
                item = replace(item, clock=item.clock or datetime.now(UTC))
                line.clear()
                print(json.dumps(item.to_dict()) if as_json else item, flush=True)
            else:
                line.show(*meter(item))
            listener.pass_on(item)


def _sequences(texts: Iterable[str]) -> dict[str, list[str]]:
    sequences = {}
    for text in texts:
        name, equals, labels = map(str.strip, text.partition("="))
        if not equals:
            raise DorfError(
                f"--sequence takes a name and its gestures, as in lamp=push-pull,shake; got {text!r}"
            )
        if name in sequences:
            raise DorfError(f"--sequence {name} is given twice")
        sequences[name] = [label.strip() for label in labels.split(",")]
    return sequences
