"""``dorf record``: prompting for gestures and saving them as a data set."""

import math
import random
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from dorf.cli._prompting import Prompter, keyboard_beside
from dorf.cli._reading import RADIO, with_options
from dorf.cli._status import StatusLine
from dorf.cli._streaming import Baud, Sources, Speed, replay_speed
from dorf.errors import DorfError
from dorf.live.receivers import Backlog, open_receivers
from dorf.live.record import Collection, Recorder
from dorf.live.sources import BAUD, is_file

Folder = Annotated[Path, typer.Argument(help="The data set's folder. It is made if need be.")]
Subject = Annotated[str, typer.Option(help="Who makes the gestures.")]
Labels = Annotated[str, typer.Option(help="The gestures, with commas between them.")]
Trials = Annotated[int, typer.Option(min=1, max=10_000, help="Of each label, with those already there.")]
Seconds = Annotated[float, typer.Option(min=1, max=120, help="The length of each recording.")]
Countdown = Annotated[float, typer.Option(min=0, max=600, help="The seconds before each recording.")]
Order = Annotated[int | None, typer.Option("--seed", help="Seed of the order.", show_default="a new order")]
Background = Annotated[
    float | None,
    typer.Option(
        min=0,
        max=3600,
        help="The seconds of everyday motion to record after the gestures, which a model learns to ignore.",
        show_default="60 for someone at a terminal, else 0",
    ),
]

_BACKGROUND_S = 60


@with_options(RADIO)
def command(
    data: Folder,
    subject: Subject,
    labels: Labels,
    source: Sources,
    trials: Trials = 10,
    seconds: Seconds = 4.0,
    countdown: Countdown = 3.0,
    background: Background = None,
    baud: Baud = BAUD,
    speed: Speed = None,
    seed: Order = None,
    **reading: Any,
) -> None:
    """Record a person's gestures in shuffled order. Run it again to resume; nothing is overwritten."""
    if math.isnan(seconds + countdown + (background or 0)):
        raise DorfError("--seconds, --countdown and --background must be numbers")
    collection = Collection(
        data, subject.strip(), [name.strip() for name in labels.split(",") if name.strip()]
    )
    plan = collection.plan(trials, random.Random(seed))
    # A file does not wait for prompts.
    is_prompted = sys.stderr.isatty() and not any(map(is_file, source))
    background_s = _BACKGROUND_S * is_prompted if background is None else background
    clips = collection.missing_background(math.ceil(background_s / seconds))
    if not plan and not clips:
        print(
            f"{collection.folder} has {trials} of each label already. Raise --trials for more.",
            file=sys.stderr,
        )
        return
    with ExitStack() as stack:
        line = stack.enter_context(StatusLine())
        backlog: Backlog = "skip" if is_prompted else "skip unless all"
        receivers = stack.enter_context(
            open_receivers(
                tuple(source),
                baud=baud,
                speed=replay_speed(speed, source, is_watched=line.shown),
                backlog=backlog,
                **reading,
            )
        )
        recorder = Recorder(receivers, transmitter=reading["transmitter"], rate_hz=reading["rate_hz"])
        collection.prepare()
        names = " and ".join(feed.source.name for feed in receivers.feeds)
        line.note(f"Listening to {names}")
        prompter = Prompter(recorder, collection, line, keyboard_beside(source), plan, seconds, countdown)
        try:
            prompter.record_gestures()
            prompter.record_background(clips)
        except EOFError:
            raise DorfError(f"{'one of ' * (len(source) > 1)}{names} has ended") from None
        finally:
            total = len(plan) + clips
            rest = " Run the same command to resume." if prompter.done < total else ""
            line.note(f"Saved {prompter.done} of {total} recordings in {collection.folder}.{rest}")
        if background is None and not is_prompted and collection.missing_background(1):
            line.note(f"Against false triggers, add everyday motion with --background {_BACKGROUND_S}.")
