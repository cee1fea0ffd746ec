"""One receiver's packets as frames, through silences and to their end."""

import time
from collections import deque
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dorf._util import pcap
from dorf.capture import Capture
from dorf.errors import DorfError
from dorf.fast import MAX_RATE_HZ
from dorf.fast.meter import in_order
from dorf.live.sources import Source
from dorf.live.sources.base import Packets
from dorf.reading.stream import Datagram, Stream

STALE_S = 5.0
"""A gesture that is known later than this after its frames came is of no use to anyone."""

_FLUSH_AFTER_S = 0.4
_RATE_OVER_S = 2.0
_REPLAY_BYTES = 8192
_STUCK_FRAMES = 1000
_REPLAY_S = 0.1
_NO_OFFSETS = np.empty(0, np.int64)


class Arrival(NamedTuple):
    """What one receiver has just brought."""

    data: bytes | list[Datagram] = b""
    capture: Capture | None = None
    """The frames that ``data`` completes."""
    offsets: NDArray[np.int64] = _NO_OFFSETS
    """Where each of them starts, counted over the receiver's bytes or datagrams."""
    position: int = 0
    """Where ``data`` does."""
    arrived: float = 0.0
    """By ``time.monotonic``."""


class Feed:
    """Parses a receiver's packets, and counts its frames. ``speed`` is a multiple of real time to keep to."""

    def __init__(self, source: Source, stream: Stream, speed: float | None = None) -> None:
        self.source, self.stream, self._speed = source, stream, speed
        self.time_s = 0.0
        """Of the latest frame."""
        self.frames = self.received = 0
        """The frames so far, and the bytes or datagrams."""
        self.silent_s = 0.0
        """How long no frame has come."""
        self.has_datagrams = False
        self.is_flooded = False
        """Whether frames come faster than any radio makes them. They are then thrown away."""
        self._counts: deque[tuple[float, int]] = deque()
        self._started = self._now = self._heard = time.monotonic()
        self._is_flushed = True

    @property
    def stalled(self) -> bool:
        """Whether the frames have broken off."""
        return self.silent_s > self.source.patience_s

    @property
    def is_quiet(self) -> bool:
        """Whether no packets come at all."""
        return self._now - self._heard > self.source.patience_s

    @property
    def rate_hz(self) -> float:
        """Frames a second, lately."""
        if self.stalled or len(self._counts) < 2:
            return 0.0
        since_s, frames = self._counts[0]
        return (self.frames - frames) / max(self.time_s - since_s, 1e-3)

    @property
    def header(self) -> bytes:
        """What a file must start with for this receiver's data to be read from it."""
        return pcap.FILE_HEADER if self.has_datagrams else self.stream.header

    def take(self, packets: Packets) -> Iterator[Arrival]:
        self.wait(packets.arrived)
        self._heard, self._is_flushed = packets.arrived, False
        self.has_datagrams = isinstance(packets.data, list)
        size = _REPLAY_BYTES if self._speed else len(packets.data)
        for start in range(0, len(packets.data), size):
            data = packets.data[start : start + size]
            yield self._arrival(data, self.stream.feed(data))

    def wait(self, now: float) -> None:
        """Let time pass, by the source's own account of it, so that a slow consumer is no stall."""
        # A longer step means that this program was held up, and not the source.
        self.silent_s += min(max(now - self._now, 0), _FLUSH_AFTER_S)
        self._now = now

    def flush(self, *, is_end: bool = False) -> Iterator[Arrival]:
        """The frames that were held to see what follows them, once nothing has followed for a while."""
        if is_end or (not self._is_flushed and self._now - self._heard > _FLUSH_AFTER_S):
            self._is_flushed = True
            while capture := self.stream.flush():
                yield self._arrival(b"", capture)

    def replay(self, capture: Capture) -> Iterator[Arrival]:
        """A capture that is whole already."""
        capture = in_order(capture)
        csi, times, levels = capture.csi, np.asarray(capture.times), capture.rssi_dbm
        cuts = np.flatnonzero(np.diff(times // _REPLAY_S)) + 1 if self._speed else _NO_OFFSETS
        for first, stop in pairwise([0, *cuts, len(times)] if len(times) else []):
            rssi_dbm = None if levels is None else levels[first:stop]
            yield self._arrival(
                b"", Capture.unchecked(csi[..., first:stop], times[first:stop], capture.info, rssi_dbm)
            )

    def _arrival(self, data: bytes | list[Datagram], capture: Capture | None) -> Arrival:
        if capture is not None:
            self.silent_s = 0
            self._count(capture)
            capture = None if self.is_flooded else capture
            if self._speed:
                time.sleep(max(0, self._started + self.time_s / self._speed - time.monotonic()))
        self.received += len(data)
        offsets = _NO_OFFSETS if capture is None else self.stream.offsets
        return Arrival(data, capture, offsets, self.received - len(data), self._heard)

    def _count(self, capture: Capture) -> None:
        if (times := capture.times) is None:
            raise DorfError("its frames have no clock; give their rate with --rate")
        if not self.frames:
            self._started = time.monotonic() - times[0] / (self._speed or 1)
            self._counts.append((float(times[0]), 1))
        self.frames += len(times)
        self.time_s = float(times[-1])
        self._counts.append((self.time_s, self.frames))
        while self._counts[1][0] < self.time_s - _RATE_OVER_S:
            self._counts.popleft()
        self.is_flooded = self.frames - self._counts[0][1] > _STUCK_FRAMES and self.rate_hz > MAX_RATE_HZ
        # Anyone can flood a port, and that must not end the stream.
        if self.is_flooded and not self.source.has_senders:
            raise DorfError(f"its clock stands still, or counts over {MAX_RATE_HZ:,} frames a second")
