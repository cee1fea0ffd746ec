"""From a source to recognised gestures."""

import os
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypedDict, Unpack

import dorf
from dorf._util.files import StrPath
from dorf.capture import Capture
from dorf.errors import DorfError
from dorf.live.events import Event, Labeller
from dorf.live.feed import Feed
from dorf.live.segmenter import LONGEST_S, PAUSE_S, Segmenter
from dorf.live.sources import BAUD, Openable, is_file, open_source
from dorf.reading import npz

if TYPE_CHECKING:
    from dorf.recognizer import Recognizer


class Status(NamedTuple):
    """The state of a stream, for a display."""

    time: float
    rate_hz: float
    level_db: float
    """How far the latest motion stands above the still room."""
    moving: bool
    problem: str | None
    """Why nothing can be recognised at present."""


class Options(TypedDict, total=False):
    carrier_hz: float | None
    transmitter: str | None
    baud: int
    speed: float | None
    pause_s: float
    longest_s: float


def recognize(
    model: "Recognizer | StrPath", source: Openable | Capture, **options: Unpack[Options]
) -> Generator[Event, None, None]:
    """Each gesture in ``source``, as soon as it has ended. The arguments are those of ``watch``."""
    with closing(watch(model, source, **options)) as news:
        yield from (item for item in news if isinstance(item, Event))


def watch(
    model: "Recognizer | StrPath",
    source: Openable | Capture,
    *,
    carrier_hz: float | None = None,
    transmitter: str | None = None,
    baud: int = BAUD,
    speed: float | None = None,
    pause_s: float = PAUSE_S,
    longest_s: float = LONGEST_S,
) -> Generator[Event | Status, None, None]:
    """The events of ``recognize``, and between them a ``Status`` several times a second.

    ``source`` is a capture or whatever ``open_source`` takes. ``speed`` replays its bytes at that multiple of
    real time. A motion ends after ``pause_s`` of stillness, and is unknown if it outlasts ``longest_s``.
    """
    segmenter = Segmenter(pause_s=pause_s, longest_s=longest_s)
    labeller = Labeller(
        dorf.Recognizer.load(model) if isinstance(model, str | os.PathLike) else model, segmenter
    )
    if isinstance(source, str | os.PathLike) and _is_archive(source):
        source = dorf.read(source, carrier_hz=carrier_hz, transmitter=transmitter)
    if isinstance(source, Capture):
        yield from labeller.events(segmenter.push(source))
    else:
        with open_source(source, baud=baud) as opened:
            feed = Feed(opened, carrier_hz=carrier_hz, transmitter=transmitter, speed=speed)
            yield from _follow(feed, segmenter, labeller)
    yield from labeller.events(segmenter.flush())
    segmenter.check()


def _follow(feed: Feed, segmenter: Segmenter, labeller: Labeller) -> Iterator[Event | Status]:
    arrivals = iter(feed)
    while True:
        try:
            _, capture = next(arrivals)
        except StopIteration:
            return
        except (DorfError, OSError):
            yield from labeller.events(segmenter.flush())
            raise
        if capture is not None:
            yield from labeller.events(segmenter.push(capture))
        elif feed.stalled:
            yield from labeller.events(segmenter.flush())
        problem = feed.problem or segmenter.problem
        yield Status(feed.time_s, feed.rate_hz, segmenter.level_db, segmenter.moving, problem)


def _is_archive(path: StrPath) -> bool:
    if not is_file(path):
        return False
    with Path(path).open("rb") as file:
        return npz.is_archive(file)
