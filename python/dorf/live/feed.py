"""One receiver's bytes as frames, through silences and to their end."""

import math
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dorf._util.checks import check_positive
from dorf.capture import Capture
from dorf.errors import DorfError
from dorf.fast import MAX_RATE_HZ
from dorf.fast.meter import in_order
from dorf.live.sources import ByteSource
from dorf.live.sources.base import Pieces
from dorf.reading import Stream

STALE_S = 5.0
"""A gesture that is known later than this after its frames came is of no use to anyone."""

_FLUSH_AFTER_S = 0.4
_EXPLAIN_AFTER_S = 3.0
_RATE_OVER_S = 2.0
_REPLAY_BYTES = 8192
_STUCK_FRAMES = 1000
_REPLAY_S = 0.1
_NO_OFFSETS = np.empty(0, np.int64)


class Arrival(NamedTuple):
    data: bytes = b""
    capture: Capture | None = None
    """The frames that ``data`` completes."""
    offsets: NDArray[np.int64] = _NO_OFFSETS
    """Where each of them starts in the source's bytes."""
    position: int = 0
    """Where ``data`` does."""


class Feed:
    """Iterates over what arrives: several times a second, even if that is nothing.

    ``speed`` holds a source back to that multiple of real time. ``fallback`` reads the source for as long as
    ``stream`` finds nothing in it.
    """

    has_bytes = True

    def __init__(
        self,
        source: ByteSource,
        stream: Stream | None = None,
        *,
        fallback: Stream | None = None,
        speed: float | None = None,
    ) -> None:
        self.source, self.stream, self._fallback = source, stream or Stream(), fallback
        self.time_s = 0.0
        """Of the latest frame."""
        self._speed = None if speed is None else check_positive(speed, "speed")
        self._counts: deque[tuple[float, int]] = deque()
        self._frames = self._bytes = self._dropped = 0
        self._started = self._heard = time.monotonic()
        self._dropped_at = -math.inf
        self._silent_s = 0.0

    @property
    def stalled(self) -> bool:
        """Whether the frames have broken off."""
        return self._silent_s > self.source.patience_s

    @property
    def rate_hz(self) -> float:
        """Frames a second, lately."""
        if self.stalled or len(self._counts) < 2:
            return 0.0
        since_s, frames = self._counts[0]
        return (self._frames - frames) / max(self.time_s - since_s, 1e-3)

    @property
    def problem(self) -> str | None:
        """Why frames do not come, once that has lasted."""
        source = self.source
        if source.absence and (self.stalled or not self._frames):
            return f"no frames from {source.name}: {source.absence}; waiting"
        if self._heard - self._dropped_at < STALE_S:
            return f"{self._dropped:,} packets from {source.name} were dropped, since dorf fell behind"
        if self._frames:
            return f"no frames from {source.name}; waiting" if self.stalled else None
        if self._silent_s < _EXPLAIN_AFTER_S:
            return None
        if self._bytes <= source.preamble:
            return f"nothing has come from {source.name} yet; waiting. {source.silence_hint}".strip(". ")
        return f"data comes from {source.name}, but no usable CSI yet. {source.noise_hint}".strip()

    def __iter__(self) -> Iterator[Arrival]:
        flush_at = math.inf
        with self._named():
            for chunk in self.source:
                for data in self._pieces(chunk):
                    yield self._arrival(data, self._read(data))
                    flush_at = time.monotonic() + _FLUSH_AFTER_S
                if time.monotonic() > flush_at:
                    flush_at = math.inf
                    yield from self._flush()
                if not chunk:
                    yield self._arrival(b"", None)
            yield from self._flush()
            (self._fallback or self.stream).check()

    def resume(self) -> None:
        """End a stall, since frames that were held back are about to be used."""
        self._silent_s = 0.0

    def _read(self, data: bytes) -> Capture | None:
        capture = self.stream.feed(data)
        if capture is not None:
            self._fallback = None
        return self._fallback.feed(data) if self._fallback else capture

    def _flush(self) -> Iterator[Arrival]:
        while capture := self.stream.flush():
            self._fallback = None
            yield self._arrival(b"", capture)
        while self._fallback and (capture := self._fallback.flush()):
            yield self._arrival(b"", capture)

    def _pieces(self, chunk: bytes) -> list[bytes]:
        size = _REPLAY_BYTES if self._speed else len(chunk) or 1
        return [chunk[start : start + size] for start in range(0, len(chunk), size)]

    def _arrival(self, data: bytes, capture: Capture | None) -> Arrival:
        if capture is None:
            # Only time spent waiting for the source counts: a slow consumer is no stall.
            self._silent_s += min(time.monotonic() - self._heard, _FLUSH_AFTER_S)
        else:
            self._silent_s = 0
            self._count(capture)
            if self._speed:
                time.sleep(max(0, self._started + self.time_s / self._speed - time.monotonic()))
        self._heard = time.monotonic()
        if (dropped := self.source.dropped) > self._dropped:
            self._dropped, self._dropped_at = dropped, self._heard
        self._bytes += len(data)
        offsets = _NO_OFFSETS if capture is None else self.stream.offsets
        return Arrival(data, capture, offsets, self._bytes - len(data))

    def _count(self, capture: Capture) -> None:
        if (times := capture.times) is None:
            raise DorfError("its frames have no clock; give their rate with --rate")
        if not self._frames or times[0] < self.time_s:  # Each stream counts from its own first frame.
            self._started = time.monotonic() - times[0] / (self._speed or 1)
            self._counts = deque([(float(times[0]), self._frames + 1)])
        self._frames += len(times)
        self.time_s = float(times[-1])
        self._counts.append((self.time_s, self._frames))
        while self._counts[1][0] < self.time_s - _RATE_OVER_S:
            self._counts.popleft()
        if self._frames - self._counts[0][1] > _STUCK_FRAMES and self.rate_hz > MAX_RATE_HZ:
            raise DorfError(f"its clock stands still, or counts over {MAX_RATE_HZ:,} frames a second")

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except DorfError as error:
            hint = "" if self._frames else f" {self.source.noise_hint}".rstrip()
            raise DorfError(f"{self.source.name}: {error}{'.' if hint else ''}{hint}") from None


class Replay(Feed):
    """A capture that is whole already."""

    has_bytes = False

    def __init__(self, capture: Capture, *, speed: float | None = None) -> None:
        super().__init__(Pieces([]), speed=speed)
        self._capture = in_order(capture)

    def __iter__(self) -> Iterator[Arrival]:
        csi, times, levels = self._capture.csi, np.asarray(self._capture.times), self._capture.rssi_dbm
        cuts = np.flatnonzero(np.diff(times // _REPLAY_S)) + 1 if self._speed else _NO_OFFSETS
        for first, stop in pairwise([0, *cuts, len(times)] if len(times) else []):
            rssi_dbm = None if levels is None else levels[first:stop]
            piece = Capture.unchecked(csi[..., first:stop], times[first:stop], self._capture.info, rssi_dbm)
            yield self._arrival(b"", piece)
