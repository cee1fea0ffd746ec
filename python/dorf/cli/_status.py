"""The status line of the commands that follow a stream."""

import re
import sys
import time
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from dorf.live import Status

_REDRAW_S = 0.08
_METER_DB = 30


def meter(status: Status) -> list[str | tuple[str, str]]:
    """The time, the packet rate and the motion, for ``StatusLine.show``."""
    filled = min(round(status.level_db), _METER_DB)
    return [
        f"{status.time:8.1f} s {status.rate_hz:5.0f} frames/s  ",
        ("█" * filled, "green" if status.moving else "blue"),
        ("·" * (_METER_DB - filled), "dim"),
        f" {status.level_db:2.0f} dB  ",
        "waiting" if not status.rate_hz else "moving " if status.moving else "still  ",
    ]


class StatusLine:
    """A line on standard error that is redrawn in place. Outside a terminal there are only the notes."""

    def __init__(self, *, shown: bool = True) -> None:
        console = Console(stderr=True)
        self.shown = shown and console.is_terminal and not console.is_dumb_terminal
        self._live = Live(
            console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
        )
        self._drawn = 0.0
        self._noted: dict[str, str] = {}

    def __enter__(self) -> Self:
        if self.shown:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def show(self, *parts: str | tuple[str, str]) -> None:
        """Draw plain pieces of text and ``(text, style)`` pairs."""
        if self.shown and time.monotonic() - self._drawn > _REDRAW_S:
            self._live.update(Text.assemble(*parts, no_wrap=True, overflow="ellipsis"), refresh=True)
            self._drawn = time.monotonic()

    def clear(self) -> None:
        """Make room for a line that stays."""
        if self.shown:
            self._live.update(Text(), refresh=True)
            self._drawn = 0.0

    def note(self, text: str) -> None:
        self.clear()
        print(text, file=sys.stderr, flush=True)

    def note_once(self, text: str, of: str) -> None:
        """Note ``text``, unless it differs only in its figures from the last note ``of`` that subject."""
        wording = re.sub(r"[\d,.]+", "", text)
        if wording != self._noted.get(of):
            self.note(text)
        self._noted[of] = wording

    def report(self, problem: str | None, of: str = "") -> None:
        """Note a problem when it begins and when it is over."""
        if problem or of in self._noted:
            over = f"{of} works now" if of else "that problem is over"
            self.note_once(f"note: {problem or over}", of)
