"""A source's bytes as frames, through silences and to its end."""

import math
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dorf._util.checks import check_positive
from dorf.capture import Capture
from dorf.errors import DorfError
from dorf.fast import MAX_RATE_HZ
from dorf.live.sources import Source
from dorf.reading import Stream

_FLUSH_AFTER_S = 0.4
_EXPLAIN_AFTER_S = 3.0
_RATE_OVER_S = 2.0
_REPLAY_BYTES = 8192
_STUCK_FRAMES = 1000


class Arrival(NamedTuple):
    data: bytes
    capture: Capture | None
    """The frames that ``data`` completes."""


class Feed:
    """Iterates over what arrives: several times a second, even if that is nothing.

    ``speed`` holds a source back to that multiple of real time.
    """

    def __init__(
        self,
        source: Source,
        *,
        carrier_hz: float | None = None,
        transmitter: str | None = None,
        speed: float | None = None,
    ) -> None:
        self.source = source
        self.stream = Stream(carrier_hz, transmitter)
        self.time_s = 0.0
        """Of the latest frame."""
        self._speed = None if speed is None else check_positive(speed, "speed")
        self._counts: deque[tuple[float, int]] = deque()
        self._frames = self._bytes = 0
        self._started = self._heard = time.monotonic()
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
        """Why no frames come, once that has lasted."""
        if self._frames:
            return f"no frames from {self.source.name}; waiting" if self.stalled else None
        if self._silent_s < _EXPLAIN_AFTER_S:
            return None
        if self._bytes <= self.source.preamble:
            return f"nothing has come from {self.source.name} yet; waiting"
        return f"data comes from {self.source.name}, but no usable CSI yet. {self.source.hint}".strip()

    def __iter__(self) -> Iterator[Arrival]:
        flush_at = math.inf
        with self._named():
            for chunk in self.source:
                for data in self._pieces(chunk):
                    self._bytes += len(data)
                    yield self._arrival(data, self.stream.feed(data))
                    flush_at = time.monotonic() + _FLUSH_AFTER_S
                if time.monotonic() > flush_at:
                    flush_at = math.inf
                    yield from self._flush()
                if not chunk:
                    yield self._arrival(b"", None)
            yield from self._flush()
            self.stream.check()

    def _flush(self) -> Iterator[Arrival]:
        while capture := self.stream.flush():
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
            self._count(np.asarray(capture.times))
            if self._speed:
                time.sleep(max(0, self._started + self.time_s / self._speed - time.monotonic()))
        self._heard = time.monotonic()
        return Arrival(data, capture)

    def _count(self, times: NDArray[np.float64]) -> None:
        if not self._frames:
            self._started = time.monotonic()
            self._counts.append((float(times[0]), 1))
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
            hint = "" if self._frames else f" {self.source.hint}".rstrip()
            raise DorfError(f"{self.source.name}: {error}{'.' * bool(hint)}{hint}") from None
