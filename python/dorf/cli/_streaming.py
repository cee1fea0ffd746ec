"""What ``dorf live``, ``monitor`` and ``record`` share: their options and a status line."""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Annotated, Self

import typer
from rich.console import Console
from rich.live import Live
from rich.text import Text

from dorf import live
from dorf.live.receivers import check_distinct
from dorf.live.sources import Source, is_file

Sources = Annotated[
    list[str],
    typer.Option(
        "--source",
        help="udp://HOST:PORT, serial://DEVICE, - for standard input, or a capture file to replay. "
        "Give one for each receiver.",
    ),
]
Mqtt = Annotated[
    str | None,
    typer.Option(
        help="Publish to Home Assistant through the broker mqtt://USER@HOST:PORT/NAME, or mqtts:// for TLS. "
        "Only HOST is needed. The password comes from DORF_MQTT_PASSWORD.",
        metavar="URL",
    ),
]
Baud = Annotated[int, typer.Option(help="Of a serial port.")]
Speed = Annotated[
    float | None,
    typer.Option(
        min=0,
        help="Replay a file at this multiple of real time; 0 is as fast as it can be read.",
        show_default="1 in a terminal, else 0",
    ),
]

_REDRAW_S = 0.08
_METER_DB = 30


def replay_speed(speed: float | None, sources: list[str], *, is_watched: bool) -> float | None:
    """The ``speed`` for a feed. Only files are held back."""
    wanted = float(is_watched) if speed is None else speed
    return wanted if wanted and all(map(is_file, sources)) else None


def opened(sources: list[str], baud: int, stack: ExitStack) -> tuple[Source | str, ...]:
    """The sources, with all but files open, so that what arrives while a model loads is kept."""
    check_distinct(sources)
    return tuple(
        each if is_file(each) else stack.enter_context(live.open_source(each, baud=baud)) for each in sources
    )


@contextmanager
def listening(sources: tuple[Source | str, ...], line: "StatusLine") -> Iterator[None]:
    """Says when it starts and why it stops."""
    if names := [each.name for each in sources if isinstance(each, Source)]:
        line.note(f"Listening to {' and '.join(names)}")
    try:
        yield
    except BrokenPipeError:
        line.note("Stopped: the output was closed.")
        raise
    except KeyboardInterrupt:
        line.note("Stopped by Ctrl-C.")
        raise


def meter(status: live.Status) -> list[str | tuple[str, str]]:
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

    def report(self, problem: str | None, of: str = "the source") -> None:
        """Note a problem when it begins and when it is over."""
        if problem or of in self._noted:
            self.note_once(f"note: {problem or f'{of} works now'}", of)
