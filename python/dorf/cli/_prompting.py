"""The dialogue of ``dorf record``: countdowns, prompts, and redoing a recording."""

import math
import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from dorf._util.terminal import as_text
from dorf.cli._status import StatusLine
from dorf.errors import DorfError
from dorf.live.placement import too_slow
from dorf.live.record import Clip, Collection, Recorder, Sitting
from dorf.live.sources import Pipe
from dorf.recognizer import BACKGROUND

_MOST_FAILURES = 5
_LONGEST_PIECE_S = 60
_SHORTEST_PIECE_S = 2.0


def keyboard_beside(sources: list[str]) -> Pipe | None:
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
class Prompter:
    """Leads a person through ``plan``, and saves each recording into ``collection``."""

    recorder: Recorder
    collection: Collection
    sitting: Sitting | None
    line: StatusLine
    keyboard: Pipe | None
    plan: list[str]
    seconds: float
    countdown: float
    done: int = 0
    """The recordings saved so far."""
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
                clip = self._record()
                last = self._keep(clip) if self._is_usable(clip) else None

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

    def listen(self, seconds: float) -> None:
        """Background with nobody watching, in long pieces. A gap ends a piece, and never the recording."""
        self.line.note(f"Now {seconds:g} s of background: life as usual, but none of the gestures.")
        self.recorder.wait(
            self.countdown, lambda s: self._show(f"Background in {math.ceil(s)}", "bold yellow", "")
        )
        left_s, shortest_s, dropped = seconds, min(_SHORTEST_PIECE_S, seconds / 2), 0
        while left_s >= shortest_s:
            piece_s = left_s / math.ceil(round(left_s / _LONGEST_PIECE_S, 4))
            try:
                clip, length_s = self.recorder.listen(
                    piece_s, partial(self._show_background, left_s - piece_s)
                )
            except KeyboardInterrupt:
                clip, length_s = self.recorder.heard_until(math.inf)
                if length_s >= shortest_s and not clip.fault:
                    self._save(BACKGROUND, clip)
                raise
            if length_s < shortest_s:
                dropped += 1
                if dropped == _MOST_FAILURES:
                    self.line.note(
                        f"The frames keep breaking off. Pieces under {shortest_s:g} s are not saved."
                    )
            elif self._is_usable(clip):
                self._save(BACKGROUND, clip)
                left_s, dropped = left_s - length_s, 0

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
            self._show(
                f"{text} {math.ceil(left_s)}", "bold yellow", "  Enter redoes the last" if can_redo else ""
            )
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
        if self.sitting:
            self.sitting.keep(paths)
        self.done += 1
        self.line.clear()
        print(*map(as_text, paths), sep="\n", flush=True)
        return paths

    def _keep(self, clip: Clip) -> list[Path] | None:
        """Save a clip at once, and give its paths if it is open to being redone."""
        paths = self._save(self.plan[self.done], clip)
        if self.done == 1 and self._rate_hz and (slowness := too_slow(self._rate_hz)):
            self.line.note_once(f"note: {slowness}.", "the rate")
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
        if self.sitting:
            self.sitting.discard()
        self.line.note(f"Moved it to {self.collection.set_aside(paths)[0]}.")
        self.done -= 1

    def _is_entered(self) -> bool:
        typed = self.keyboard.poll(0) if self.keyboard else None
        if typed is None:
            self.keyboard = None
        text = typed.data if typed and isinstance(typed.data, bytes) else b""
        self._typed = text.decode(errors="replace").strip().lower()
        return bool(text)

    @property
    def _rate_hz(self) -> float:
        return min(feed.rate_hz for feed in self.recorder.receivers.feeds)

    def _position(self) -> str:
        return f"[{self.done + 1}/{len(self.plan)}]"

    def _show(self, text: str, style: str, more: str) -> None:
        self.line.report(self.recorder.receivers.problem)
        self.line.show(f"{self._rate_hz:5.0f} frames/s  ", (as_text(text), style), more)
