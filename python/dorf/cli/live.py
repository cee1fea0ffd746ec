"""``dorf live``: gestures in a continuous stream, as they are made."""

import json
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated, Any

import typer

import dorf
from dorf import live
from dorf.cli._reading import READING_FOR_MODEL, saying_layouts, with_options
from dorf.cli._status import meter
from dorf.cli._streaming import Baud, Listener, Mqtt, Sources, Speed
from dorf.cli.options import Json, Model, Sensitivity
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
    typer.Option(
        help="Motion that lasts more seconds than this is unknown.", show_default="10, or 1.5 trials"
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
    pause: Pause = None,
    longest: Longest = None,
    baud: Baud = BAUD,
    speed: Speed = None,
    **reading: Any,
) -> None:
    """Recognise gestures as they are made, until the source ends or Ctrl-C."""
    with ExitStack() as stack:
        listener = Listener(stack, source, as_json=as_json, mqtt=mqtt, baud=baud, speed=speed)
        adaptation = live.Adaptation(model) if adapt else None
        recognizer = adaptation.model if adaptation else dorf.Recognizer.load(model)
        if sensitivity is not None:
            recognizer.sensitivity = sensitivity
        options = {"pause_s": pause, "longest_s": longest, **listener.options, **reading}
        watched = live.watch(adaptation or recognizer, listener.sources, **options)
        items, line = listener.start(watched, recognizer.classes_), listener.line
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
