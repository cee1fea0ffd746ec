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
from dorf.live import Hub
from dorf.live.receivers import Backlog
from dorf.live.record import Collection, Recorder, Sitting
from dorf.live.record.collection import only_subject
from dorf.live.record.marks_file import add_rows
from dorf.live.sources import BAUD, is_file
from dorf.recognizer import BACKGROUND

Folder = Annotated[Path, typer.Argument(help="The data set's folder. It is made if need be.")]
Subject = Annotated[str | None, typer.Option(help="Who makes the gestures.")]
Labels = Annotated[
    str | None, typer.Option(help="The gestures, with commas between them.", show_default="background alone")
]
Trials = Annotated[int, typer.Option(min=1, max=10_000, help="Of each label, with those already there.")]
Seconds = Annotated[float, typer.Option(min=1, max=120, help="The length of each recording.")]
Countdown = Annotated[float, typer.Option(min=0, max=600, help="The seconds before each recording.")]
Order = Annotated[int | None, typer.Option("--seed", help="Seed of the order.", show_default="a new order")]
Background = Annotated[
    float | None,
    typer.Option(
        min=0,
        max=86_400,
        help="The seconds of everyday motion, which a model learns to ignore. They follow any gestures.",
        show_default="60 for someone at a terminal, else 0",
    ),
]

_BACKGROUND_S = 60
_NOBODY = "home"
"""The subject of background that is recorded for no one in particular."""


@with_options(RADIO)
def command(
    data: Folder,
    source: Sources,
    subject: Subject = None,
    labels: Labels = None,
    trials: Trials = 10,
    seconds: Seconds = 4.0,
    countdown: Countdown = 3.0,
    background: Background = None,
    baud: Baud = BAUD,
    speed: Speed = None,
    seed: Order = None,
    **reading: Any,
) -> None:
    """Record a person's gestures in shuffled order, or background alone. Nothing is overwritten.

    Run it again to resume the gestures.
    """
    if math.isnan(seconds + countdown + (background or 0)):
        raise DorfError("--seconds, --countdown and --background must be numbers")
    collection = _collection(data, subject, labels, background)
    plan = collection.plan(trials, random.Random(seed)) if labels else []
    # A file does not wait for prompts.
    is_prompted = sys.stderr.isatty() and not any(map(is_file, source))
    background_s = _BACKGROUND_S * is_prompted if background is None else background
    clips = collection.missing_background(math.ceil(background_s / seconds))
    if labels and not plan and not clips:
        has_background = f", and {background_s:g} s of background" if background else ""
        options = "--trials or --background" if background else "--trials"
        has = f"{collection.folder} has {trials} of each label already{has_background}"
        print(f"{has}. Raise {options} for more.", file=sys.stderr)
        return
    with ExitStack() as stack:
        line = stack.enter_context(StatusLine())
        backlog: Backlog = "skip" if is_prompted else "skip unless all"
        boards = collection.receivers
        hub = stack.enter_context(
            Hub(
                tuple(source),
                boards=boards,
                baud=baud,
                speed=replay_speed(speed, source, is_watched=line.shown),
                backlog=backlog,
                **reading,
            )
        )
        # Background alone needs no long recording beside its pieces, which hold every frame.
        sitting = Sitting(collection) if labels else None
        recorder = Recorder(
            hub, transmitter=reading["transmitter"], rate_hz=reading["rate_hz"], sitting=sitting
        )
        collection.prepare()
        names = " and ".join(inlet.source.name for inlet in hub.receivers.inlets)
        line.note(f"Listening to {names}")
        if boards and [inlet.source.has_senders for inlet in hub.receivers.inlets] == [True]:
            line.note(f"It needs as many boards as {collection.folder} was recorded with: {boards}.")
        prompter = Prompter(
            recorder, collection, sitting, line, keyboard_beside(source), plan, seconds, countdown
        )
        try:
            if labels:
                prompter.record_gestures()
                prompter.record_background(clips)
            else:
                prompter.listen(background_s)
        except EOFError:
            raise DorfError(f"{'one of ' * (len(source) > 1)}{names} has ended") from None
        finally:
            marks = add_rows(data, sitting.close() if sitting else [])
            total = len(plan) + clips
            count = f"{prompter.done} of {total}" if labels else prompter.done
            listed = f" {marks} lists them." if marks and prompter.done else ""
            rest = " Run the same command to resume." if prompter.done < total else ""
            line.note(f"Saved {count} recording{'s' * (count != 1)} in {collection.folder}.{listed}{rest}")
        if background is None and not is_prompted and collection.missing_background(1):
            line.note(f"Against false triggers, add everyday motion with --background {_BACKGROUND_S}.")


def _collection(data: Path, subject: str | None, labels: str | None, background: float | None) -> Collection:
    if labels is None:
        if not background or background < 1:
            raise DorfError(
                "give the gestures, as in --labels circle,push-pull, or the seconds of background alone, "
                "as in --background 3600"
            )
        return Collection(data, (subject or only_subject(data) or _NOBODY).strip(), [BACKGROUND])
    if subject is None:
        raise DorfError("say who makes the gestures, as in --subject ana")
    return Collection(data, subject.strip(), [name.strip() for name in labels.split(",") if name.strip()])
