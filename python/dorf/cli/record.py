"""``dorf record``: prompting for gestures and saving them as a data set."""

import math
import os
import random
import sys
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from dorf._util.terminal import as_text
from dorf.cli._reading import RADIO, with_options
from dorf.cli._streaming import Baud, Sources, Speed, StatusLine, replay_speed
from dorf.errors import DorfError
from dorf.live.receivers import Backlog, open_receivers
from dorf.live.record import Clip, Collection, Recorder
from dorf.live.sources import BAUD, Pipe, is_file
from dorf.recognizer import BACKGROUND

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
_MOST_FAILURES = 5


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
    # A replay cannot follow a prompt.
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
        session = _Session(recorder, collection, line, _keyboard(source), plan, seconds, countdown)
        try:
            session.record_gestures()
            session.record_background(clips)
        except EOFError:
            raise DorfError(f"{'one of ' * (len(source) > 1)}{names} has ended") from None
        finally:
            total = len(plan) + clips
            rest = " Run the same command to resume." * (session.done < total)
            line.note(f"Saved {session.done} of {total} recordings in {collection.folder}.{rest}")
        if background is None and not is_prompted and collection.missing_background(1):
            line.note(f"Against false triggers, add everyday motion with --background {_BACKGROUND_S}.")


def _keyboard(sources: list[str]) -> Pipe | None:
    """The lines that are typed, if someone is watching. Standard input may be taken by the source."""
    if not sys.stderr.isatty():
        return None
    if "-" not in sources:
        return Pipe("the keyboard", lambda: os.read(0, 1024)) if os.isatty(0) else None
    with suppress(OSError):
        terminal = os.open("CON" if os.name == "nt" else os.ctermid(), os.O_RDONLY)
        return Pipe("the keyboard", lambda: os.read(terminal, 1024))
    return None


@dataclass
class _Session:
    recorder: Recorder
    collection: Collection
    line: StatusLine
    keyboard: Pipe | None
    plan: list[str]
    seconds: float
    countdown: float
    done: int = 0
    _failures: int = 0
    _typed: str = ""

    def record_gestures(self) -> None:
        if self.keyboard and self.plan:
            self.line.note("Keep still, make the gesture at GO, and keep still again.")
        last: list[Path] | None = None
        while self.done < len(self.plan) or last:
            if self._count_down(can_redo=last is not None) and last:
                self._discard(last)
                last = None
            elif self.done == len(self.plan):
                return
            else:
                last = self._keep(clip) if self._is_usable(clip := self._record()) else None

    def record_background(self, clips: int) -> None:
        """One unbroken stretch, in pieces as long as the gestures' recordings."""
        if clips:
            self.line.note(
                f"Now {clips * self.seconds:g} s of background: do what you usually do here, but none of the "
                f"gestures. Walk about, sit down, stand up, reach for things."
            )
        wait_s = self.countdown
        while clips:
            self.recorder.wait(
                wait_s, lambda s: self._show(f"Background in {math.ceil(s)}", "bold yellow", "")
            )
            later_s = (clips - 1) * self.seconds
            clip = self.recorder.record(self.seconds, partial(self._show_background, later_s))
            wait_s = 0
            if self._is_usable(clip):
                self._save(BACKGROUND, clip)
                clips -= 1

    def _show_background(self, later_s: float, left_s: float) -> None:
        self._show("GO: everyday motion", "bold green", f" {later_s + left_s:.0f} s")

    def _is_usable(self, clip: Clip) -> bool:
        self._failures = self._failures + 1 if clip.fault else 0
        if self._failures == _MOST_FAILURES:
            raise DorfError(f"{_MOST_FAILURES} recordings in a row were useless. In the last, {clip.fault}")
        if clip.fault:
            self.line.note(f"That one is useless: {clip.fault}. Once more.")
        return not clip.fault

    def _count_down(self, *, can_redo: bool) -> bool:
        """Whether Enter was pressed, to redo the last recording."""
        is_over = self.done == len(self.plan)
        text = "Done in" if is_over else f"{self._position()} Get ready for {self.plan[self.done]} in"
        if not self.line.shown and not is_over:
            self.line.note(f"{text} {self.countdown:g} s")

        def tick(left_s: float) -> bool:
            self._show(f"{text} {math.ceil(left_s)}", "bold yellow", "  Enter redoes the last" * can_redo)
            return self._is_entered() and can_redo

        try:
            return self.recorder.wait(self.countdown, tick)
        except EOFError:
            if not is_over:
                raise
            return False

    def _record(self) -> Clip:
        text = f"{self._position()} GO: {self.plan[self.done]}"
        if not self.line.shown:
            self.line.note(f"{text} ({self._rate_hz:.0f} frames/s)")
        return self.recorder.record(
            self.seconds, lambda left_s: self._show(text, "bold green", f" {left_s:.1f} s")
        )

    def _save(self, label: str, clip: Clip) -> list[Path]:
        formats = [feed.stream.format for feed in self.recorder.receivers.feeds]
        paths = self.collection.add(label, clip.files, formats)
        self.done += 1
        self.line.clear()
        print(*map(as_text, paths), sep="\n", flush=True)
        return paths

    def _keep(self, clip: Clip) -> list[Path] | None:
        """Save a clip at once, and give its paths if it is open to being redone."""
        paths = self._save(self.plan[self.done], clip)
        if clip.warning:
            self.line.note(f"That one may be bad: {clip.warning}.")
        if not (self.keyboard and clip.warning):
            return paths if self.keyboard else None
        while self._is_entered():
            pass  # What was typed before the question is no answer to it.
        self.line.note("Redo it? [Y/n]")
        self.recorder.wait(math.inf, lambda _: self._is_entered() or self.keyboard is None)
        if self.keyboard and not self._typed.startswith("n"):
            self._discard(paths)
        return None

    def _discard(self, paths: list[Path]) -> None:
        self.line.note(f"Moved it to {self.collection.set_aside(paths)[0]}.")
        self.done -= 1

    def _is_entered(self) -> bool:
        typed = self.keyboard.poll(0) if self.keyboard else None
        if typed is None:
            self.keyboard = None
        self._typed = (typed or b"").decode(errors="replace").strip().lower()
        return bool(typed)

    @property
    def _rate_hz(self) -> float:
        return min(feed.rate_hz for feed in self.recorder.receivers.feeds)

    def _position(self) -> str:
        return f"[{self.done + 1}/{len(self.plan)}]"

    def _show(self, text: str, style: str, more: str) -> None:
        self.line.report(self.recorder.receivers.problem)
        self.line.show(f"{self._rate_hz:5.0f} frames/s  ", (as_text(text), style), more)
