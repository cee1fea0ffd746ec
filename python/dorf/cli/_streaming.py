"""What ``dorf live``, ``monitor`` and ``record`` share: their options, and listening to sources."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Annotated, Any, TypeVar

import typer

from dorf import live
from dorf.cli._status import StatusLine
from dorf.live.receivers import check_distinct
from dorf.live.sources import FORMS, Source, is_file
from dorf.recognizer import Recognizer

T = TypeVar("T")

Sources = Annotated[
    list[str],
    typer.Option(
        "--source",
        help=f"{FORMS}. Give one for each receiver, or one port that several boards send to.",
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


def replay_speed(speed: float | None, sources: list[str], *, is_watched: bool) -> float | None:
    """The ``speed`` for a feed. Only files are held back."""
    wanted = float(is_watched) if speed is None else speed
    return wanted if wanted and all(map(is_file, sources)) else None


class Listener:
    """The sources, the status line and the broker of ``live`` or ``monitor``, which ``stack`` closes."""

    def __init__(
        self,
        stack: ExitStack,
        sources: list[str],
        *,
        as_json: bool,
        mqtt: str | None,
        baud: int,
        speed: float | None,
    ) -> None:
        self._stack, self._mqtt = stack, mqtt
        self._publisher: live.Publisher | None = None
        self.line = stack.enter_context(StatusLine(shown=not as_json))
        check_distinct(sources)
        self.sources = tuple(
            each if is_file(each) else stack.enter_context(live.open_source(each, baud=baud))
            for each in sources
        )
        """All but files are open already, so that what arrives while a model loads is kept."""
        self.options: dict[str, Any] = {
            "speed": replay_speed(speed, sources, is_watched=self.line.shown),
            "backlog": "skip unless all" if mqtt else "use",
        }
        """For ``watch`` or ``monitor``."""

    def start(
        self, items: Generator[T, None, None], labels: Iterable[object] = (), model: Recognizer | None = None
    ) -> Iterator[T]:
        """Announce ``labels`` and ``model`` to the broker, and give ``items`` while the stack is open."""
        if self._mqtt:
            self._publisher = self._stack.enter_context(live.Publisher(self._mqtt, labels, model=model))
        self._stack.enter_context(self._start_and_stop_notes())
        return self._stack.enter_context(closing(items))

    def pass_on(self, item: live.Event | live.Status) -> None:
        """Publish ``item``, and note any trouble with the source or the broker."""
        if isinstance(item, live.Status):
            self.line.report(item.problem)
        if self._publisher:
            self._publisher.send(item)
            self.line.report(self._publisher.problem, "the broker")
            for note in self._publisher.take_notes():
                self.line.note(f"note: {note}")

    @contextmanager
    def _start_and_stop_notes(self) -> Iterator[None]:
        if names := [each.name for each in self.sources if isinstance(each, Source)]:
            self.line.note(f"Listening to {' and '.join(names)}")
        try:
            yield
        except BrokenPipeError:
            self.line.note("Stopped: the output was closed.")
            raise
        except KeyboardInterrupt as stop:  # ``main`` raises it for other signals too, with their names.
            self.line.note(f"Stopped by {str(stop) or 'Ctrl-C'}.")
            raise
