"""The frames of one or more receivers, on one clock."""

import math
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Literal, Unpack

import numpy as np

from dorf.capture import Capture, array_times
from dorf.datasets.trial import Files
from dorf.errors import DorfError
from dorf.live.backlog import without_backlog
from dorf.live.feed import Arrival, Feed, Replay
from dorf.live.sources import BAUD, Openable, Pipe, is_file, open_source
from dorf.reading import Stream, is_streamable
from dorf.reading.options import LayoutOptions

Sources = Openable | Capture | tuple[Openable | Capture, ...]
"""One source, or a tuple with one for each receiver."""
Backlog = Literal["use", "skip", "skip unless all"]
"""What becomes of the old frames that a pipe has in store. The last keeps them if no new ones follow."""

_BREAK_S = 0.9
_SLEW = 1e-3
"""A receiver's clock is drawn towards the computer's by at most this share of the time that passes."""
_RETRY_S = 0.25


class ReadOptions(LayoutOptions, total=False):
    carrier_hz: float | None
    rate_hz: float | None
    transmitter: str | None
    baud: int
    speed: float | None
    backlog: Backlog
    member: str | None


class _Receiver:
    """A feed, and what takes its times to the shared clock."""

    def __init__(self, feed: Feed, backlog: Backlog) -> None:
        self.feed, self.has_ended = feed, False
        is_pipe = isinstance(feed.source, Pipe) and not feed.source.is_live
        self.arrivals = iter(feed)
        if is_pipe and backlog != "use":
            self.arrivals = without_backlog(feed, may_be_replay=backlog == "skip unless all")
        self.is_timely = is_pipe or feed.source.is_live
        self.latest_s = -math.inf
        self.retry_at = 0.0
        self._offset_s = 0.0

    def aligned(self, capture: Capture, arrived_s: float) -> Capture:
        """Boards start at different times, restart, and drift apart by seconds a day."""
        times = np.asarray(capture.times)
        passed_s, error_s = times[-1] + self._offset_s - self.latest_s, arrived_s - times[-1] - self._offset_s
        if self.latest_s == -math.inf:
            self._offset_s = arrived_s - min(times[-1], times[0] + _BREAK_S)
        elif np.diff(times + self._offset_s, prepend=self.latest_s).max() > _BREAK_S:
            self._offset_s += max(error_s, 0)
        else:
            first_step_s = max(times[0] + self._offset_s - self.latest_s, 0)
            self._offset_s += min(max(error_s, -min(_SLEW * passed_s, first_step_s / 2)), _SLEW * passed_s)
        return Capture.unchecked(capture.csi, times + self._offset_s, capture.info, capture.rssi_dbm)


class Receivers:
    """Iterates over what arrives, with the number of its receiver, until all have ended.

    Files count from their first frames. Live sources are lined up by when their frames arrive.
    """

    def __init__(self, feeds: Sequence[Feed], backlog: Backlog = "use") -> None:
        self.feeds = list(feeds)
        self._receivers = [_Receiver(feed, backlog) for feed in feeds]
        self._origin: float | None = None

    @property
    def absent(self) -> list[int]:
        """The receivers that have stalled or ended."""
        return [at for at, each in enumerate(self._receivers) if each.has_ended or each.feed.stalled]

    @property
    def has_lost_one(self) -> bool:
        """Whether a receiver has ended."""
        return any(each.has_ended for each in self._receivers)

    @property
    def problem(self) -> str | None:
        return next(filter(None, (feed.problem for feed in self.feeds)), None)

    def __iter__(self) -> Iterator[tuple[int, Arrival]]:
        while receiver := self._furthest_behind():
            arrival = next(receiver.arrivals, None)
            receiver.has_ended, arrival = arrival is None, arrival or Arrival()
            if capture := arrival.capture:
                if len(self._receivers) > 1 and receiver.is_timely:
                    arrived = time.monotonic() - receiver.feed.source.waited_s
                    self._origin = arrived - _BREAK_S if self._origin is None else self._origin
                    arrival = arrival._replace(
                        capture=(capture := receiver.aligned(capture, arrived - self._origin))
                    )
                receiver.latest_s = float(np.asarray(capture.times)[-1])
            elif not arrival.data and receiver.feed.stalled:
                receiver.retry_at = time.monotonic() + _RETRY_S
            yield self._receivers.index(receiver), arrival

    def _furthest_behind(self) -> _Receiver | None:
        """One that is silent is tried only now and then, so that the others are not kept waiting."""
        now = time.monotonic()
        running = (each for each in self._receivers if not each.has_ended)
        return min(running, key=lambda each: (max(each.retry_at, now), each.latest_s), default=None)


def each_of(sources: Sources) -> tuple[Openable | Capture, ...]:
    """The source of each receiver."""
    if not isinstance(sources, tuple) or all(isinstance(piece, bytes) for piece in sources):
        return (sources,)  # type: ignore[return-value]
    check_distinct(sources)
    return sources


def check_distinct(sources: Iterable[object]) -> None:
    names = [os.fspath(each) for each in sources if isinstance(each, str | os.PathLike)]
    if repeated := [name for name in names if names.count(name) > 1 and not name.endswith(":0")]:
        raise DorfError(f"each source is a receiver of its own, but {repeated[0]} is given twice")


@contextmanager
def open_receivers(
    sources: Sources,
    known_transmitters: tuple[str, ...] = (),
    *,
    carrier_hz: float | None = None,
    rate_hz: float | None = None,
    transmitter: str | None = None,
    baud: int = BAUD,
    speed: float | None = None,
    backlog: Backlog = "use",
    member: str | None = None,
    **layout: Unpack[LayoutOptions],
) -> Iterator[Receivers]:
    """Without a ``transmitter``, they follow one of ``known_transmitters`` if they hear it."""
    is_transposed = not (layout.get("axes") or "time").lower().startswith("time")
    needs_file = member or layout.get("variable") or is_transposed
    usual_axes = (answers.get("axes", "time") for answers in (layout.get("like") or {}).values())
    may_need_file = needs_file or not all(axes.startswith("time") for axes in usual_axes)

    def stream(address: str | None) -> Stream:
        return Stream(carrier_hz, address, rate_hz=rate_hz, **layout)

    def feed(source: Openable | Capture) -> Feed:
        path = os.fspath(source) if isinstance(source, str | os.PathLike) and is_file(source) else None
        if path and (may_need_file or not is_streamable(path)):
            options = {"carrier_hz": carrier_hz, "rate_hz": rate_hz, "transmitter": transmitter}
            (source,) = Files((path,), {**options, "member": member, **layout}, known_transmitters).load()
        elif needs_file:
            raise DorfError(
                "--member, --variable and --axes that do not start with time are for files, not streams"
            )
        if isinstance(source, Capture):
            return Replay(source if rate_hz is None else _at_rate(source, rate_hz), speed=speed)
        opened = stack.enter_context(open_source(source, baud=baud))
        if transmitter or not known_transmitters:
            return Feed(opened, stream(transmitter), speed=speed)
        return Feed(opened, stream(known_transmitters[0]), fallback=stream(None), speed=speed)

    with ExitStack() as stack:
        yield Receivers([feed(source) for source in each_of(sources)], backlog)


def _at_rate(capture: Capture, rate_hz: float) -> Capture:
    times = array_times(None, rate_hz, capture.csi.shape)
    return Capture.unchecked(capture.csi, times, capture.info, capture.rssi_dbm)
