"""One source, parted into the feeds of its receivers, and why its frames do not come."""

import math
import time
from collections.abc import Callable, Iterator

from dorf.capture import Capture
from dorf.errors import DorfError
from dorf.live.boards import Boards, listed
from dorf.live.feed import STALE_S, Arrival, Feed
from dorf.live.sources import Source
from dorf.live.sources.base import Pieces
from dorf.reading import Stream

_EXPLAIN_AFTER_S = 3.0
_FURTHER_BOARDS = "packets of further boards"
"""The core's reason for skipping them in a pcap file."""


class Inlet:
    """A source and its feeds. It yields each arrival with its feed, and empty arrivals during a silence.

    It has one feed until several ``boards`` are heard. ``count`` and ``may_grow`` are those of ``Boards``.
    """

    has_bytes = True

    def __init__(
        self,
        source: Source,
        new_stream: Callable[[], Stream] = Stream,
        *,
        speed: float | None = None,
        count: int | None = None,
        may_grow: bool = False,
    ) -> None:
        self.source, self._new_stream, self._speed = source, new_stream, speed
        self.boards = Boards(source.name, count, may_grow=may_grow)
        self.feeds = [self._new_feed() for _ in range(count or 1)]
        self._dropped, self._dropped_at = 0, -math.inf
        self._passed_over, self._passed_over_at = 0, -math.inf

    @property
    def problem(self) -> str | None:
        """Why frames do not come, once that has lasted."""
        source, first = self.source, self.feeds[0]
        if source.absence and (first.stalled or not first.frames):
            return f"no frames from {source.name}: {source.absence}; waiting"
        if any(feed.is_flooded and not feed.stalled for feed in self.feeds):
            return f"{source.name} is flooded with more frames than a radio can make; waiting"
        if source.dropped > self._dropped:
            self._dropped, self._dropped_at = source.dropped, time.monotonic()
        if time.monotonic() - self._dropped_at < STALE_S:
            return f"{self._dropped:,} packets from {source.name} were dropped, since dorf fell behind"
        if not any(feed.frames for feed in self.feeds):
            return self._why_none_yet() if first.silent_s >= _EXPLAIN_AFTER_S else None
        for number, feed in enumerate(self.feeds):
            if feed.stalled:
                board = f"board {self.boards.senders[number]} on " if self.boards.senders[1:] else ""
                return f"no frames from {board}{source.name}{self._instead(feed)}; waiting"
        return self._unused_boards()

    def __iter__(self) -> Iterator[tuple[Feed, Arrival]]:
        try:
            yield from self._arrivals()
        except DorfError as error:
            is_noise = self.feeds[0].received and not self.feeds[0].frames and self.source.noise_hint
            hint = f". {self.source.noise_hint}" if is_noise else ""
            raise DorfError(f"{self.source.name}: {error}{hint}") from None

    def _arrivals(self) -> Iterator[tuple[Feed, Arrival]]:
        for packets in self.source:
            # Data without a sender is one board's. A shared TCP source shows that only through its packets.
            parts = [(0, packets)] if packets.data and not packets.sender else list(self.boards.sort(packets))
            self.feeds += [self._new_feed() for _ in self.boards.senders[len(self.feeds) :]]
            for feed in (self.feeds[number] for number, part in parts if part.sender):
                if not feed.received:
                    feed.silent_s = 0  # The wait for its first packets was no stall.
            for number, part in parts:
                yield from ((self.feeds[number], arrival) for arrival in self.feeds[number].take(part))
            for feed in self.feeds:
                feed.wait(packets.arrived)
                yield from ((feed, arrival) for arrival in feed.flush())
            if not parts:
                yield self.feeds[0], Arrival()
        for feed in self.feeds:
            yield from ((feed, arrival) for arrival in feed.flush(is_end=True))
            feed.stream.check()

    def _new_feed(self) -> Feed:
        return Feed(self.source, self._new_stream(), self._speed)

    def _unused_boards(self) -> str | None:
        name, boards = self.source.name, self.boards
        if len(boards.passed_over) > self._passed_over:
            self._passed_over, self._passed_over_at = len(boards.passed_over), time.monotonic()
        if time.monotonic() - self._passed_over_at < STALE_S:
            return (
                f"of the boards on {name}, dorf uses {listed(boards.senders)} and passes over "
                f"{listed(boards.passed_over)}, which came later. Choose with ?board=, or start again"
            )
        if _FURTHER_BOARDS in self.feeds[0].stream.skipped:
            return f"{name} holds several boards, and only the first is used"
        return None

    def _instead(self, feed: Feed) -> str:
        """What is heard while ``feed`` is silent."""
        others = self.boards.passed_over | self.boards.unplaced | self.source.other_boards
        if feed.stream.instead and not feed.is_quiet:
            return f": {feed.stream.instead}"
        return f" (other boards have sent to it: {listed(others)})" if others else ""

    def _why_none_yet(self) -> str:
        source, first = self.source, self.feeds[0]
        if few := self.boards.too_few:
            needed = len(self.feeds)
            return f"{needed} boards must send to {source.name}, and it hears only {listed(few)}; waiting"
        if instead := self._instead(first):
            return f"no frames from {source.name}{instead}; waiting"
        if first.received or source.foreign or self.boards.has_heard:
            return f"data comes from {source.name}, but no usable CSI yet. {source.noise_hint}".strip()
        return f"nothing has come from {source.name} yet; waiting. {source.silence_hint}".strip(". ")


class Replay(Inlet):
    """A capture that is whole already."""

    has_bytes = False

    def __init__(self, capture: Capture, *, speed: float | None = None) -> None:
        super().__init__(Pieces([]), speed=speed)
        self.source.is_replay, self._capture = True, capture

    def __iter__(self) -> Iterator[tuple[Feed, Arrival]]:
        return ((self.feeds[0], arrival) for arrival in self.feeds[0].replay(self._capture))
