"""Cutting recordings out of a stream, as the bytes or the datagrams that the hardware sent."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dorf import fast
from dorf._util import pcap
from dorf.capture import Capture
from dorf.errors import DorfError
from dorf.live.detect.segmenter import Segmenter
from dorf.live.feed import Arrival
from dorf.live.hub import Hub, Output
from dorf.live.record.sitting import Sitting
from dorf.live.sources import File
from dorf.reading import Stream

_LONGEST_GAP_S = 0.5
_LEAST_SHARE = 0.5
_EDGE_S = 0.1
_MOST_UNTIMED_BYTES = 8 << 20
_MOST_UNTIMED_DATAGRAMS = 1024
_MOST_AHEAD_S = 60.0
_ROUNDING_S = 5e-7
"""A frame this close to a clip's end lies on it, and is left out as it is from a mark."""

Tick = Callable[[float], bool | None]
"""Is told the seconds that remain, several times a second. By returning ``True`` it ends the wait."""


class Clip(NamedTuple):
    """One attempt at a recording."""

    files: tuple[bytes, ...]
    """A whole capture file from each receiver."""
    fault: str | None
    """Why it is useless."""
    warning: str | None = None
    """Why it may be, if it was meant to hold a gesture."""


class _Buffer:
    """One receiver's recent bytes or datagrams, and the time and the place of each frame in them."""

    def __init__(self) -> None:
        self._data: Any = bytearray()
        """A list, once datagrams have come."""
        self._position = 0
        self._times, self._offsets = np.empty(0), np.empty(0, np.int64)
        self._gaps: list[tuple[float, float]] = []
        self.latest_s = -math.inf

    def add(self, arrival: Arrival) -> None:
        if arrival.data and self._data and arrival.position == self._position + len(self._data):
            self._data += arrival.data
        elif arrival.data:
            self._data = list(arrival.data) if isinstance(arrival.data, list) else bytearray(arrival.data)
            self._position = arrival.position
        if arrival.capture is not None:
            times = np.asarray(arrival.capture.times)
            is_whole = (arrival.offsets >= self._position) & bool(self._data)
            edges = np.append(self.latest_s, times)
            self._gaps += [
                (edges[at], edges[at + 1]) for at in np.flatnonzero(np.diff(edges) > _LONGEST_GAP_S)
            ]
            self._times = np.append(self._times, times[is_whole])
            self._offsets = np.append(self._offsets, arrival.offsets[is_whole])
            self.latest_s = float(times[-1])

    def resumed_s(self, start_s: float, end_s: float) -> float:
        """When the frames last came back after a gap between the two times; ``start_s`` if there is none."""
        return max(
            [start_s, *(float(resumed) for broke, resumed in self._gaps if broke < end_s or broke < 0)]
        )

    def gaps(self, after_s: float) -> list[tuple[float, float]]:
        """The last frame before, and the first after, each gap that ends after that time."""
        return [(float(broke), float(resumed)) for broke, resumed in self._gaps if resumed > after_s]

    def frame_s(self, time_s: float) -> float:
        """The time of the first frame from ``time_s`` on."""
        later = self._times[self._times >= time_s]
        return float(later[0]) if len(later) else time_s

    def cut(self, start_s: float, end_s: float) -> bytes:
        first, stop = np.minimum(self._times.searchsorted([start_s, end_s]), len(self._times) - 1)
        if first >= stop:
            return b""
        part = self._data[
            self._offsets[first:stop].min() - self._position : self._offsets[stop] - self._position
        ]
        return pcap.records(part) if isinstance(part, list) else bytes(part)

    def forget(self, before_s: float) -> None:
        frames = min(int(self._times.searchsorted(before_s)), max(len(self._times) - 1, 0))
        self._times, self._offsets = self._times[frames:], self._offsets[frames:]
        self._gaps = [gap for gap in self._gaps if gap[1] >= before_s]
        end, kept = self._position + len(self._data), int(self._offsets.min()) if len(self._offsets) else 0
        most = _MOST_UNTIMED_DATAGRAMS if isinstance(self._data, list) else _MOST_UNTIMED_BYTES
        if len(self._offsets) <= 1 and end - max(kept, self._position) > 2 * most:
            # Data that brings no frames must not pile up.
            self._times, self._offsets, kept = self._times[:0], self._offsets[:0], end - most
        if kept > self._position:
            del self._data[: kept - self._position]
            self._position = kept


class Recorder(Output):
    """A place in a stream, which moves on by the frames' clock. Past the end it raises ``EOFError``.

    It joins ``hub`` and keeps that going while it waits or records, so other outputs work meanwhile.
    ``transmitter`` and ``rate_hz`` are those that the hub was opened with. A ``sitting`` is given all
    frames that are passed.
    """

    def __init__(
        self,
        hub: Hub,
        *,
        transmitter: str | None = None,
        rate_hz: float | None = None,
        sitting: Sitting | None = None,
    ) -> None:
        self._hub, self.receivers, self._transmitter, self._rate_hz = hub, hub.receivers, transmitter, rate_hz
        if not all(inlet.has_bytes for inlet in hub.receivers.inlets):
            raise DorfError("recordings are cut from a log or a stream, and not from arrays or a packed file")
        self._buffers = [_Buffer() for _ in hub.receivers.feeds]
        self._now_s, self._sitting = 0.0, sitting
        hub.join(self)

    def receive(self, receiver: int, arrival: Arrival) -> None:
        self._buffers += [_Buffer() for _ in self.receivers.feeds[len(self._buffers) :]]
        self._buffers[receiver].add(arrival)

    @property
    def _heard_s(self) -> float:
        return min(buffer.latest_s for buffer in self._buffers)

    def wait(self, seconds: float, tick: Tick) -> bool:
        """Let ``seconds`` of frames pass without a break, and say whether ``tick`` cut that short."""
        start_s = self._now_s
        while True:
            resumed_s = max(buffer.resumed_s(start_s, start_s + seconds) for buffer in self._buffers)
            if resumed_s > start_s:
                start_s = resumed_s
            elif self._heard_s >= start_s + seconds:
                self._move_to(self._buffers[0].frame_s(start_s + seconds))
                return False
            else:
                self._move_to(max(start_s, self._heard_s))
                if tick(start_s + seconds - self._now_s):
                    return True
                self._pull()

    def record(self, seconds: float, tick: Tick) -> Clip:
        """The next ``seconds``. A ``wait`` must come first."""
        end_s = self._now_s + seconds - _ROUNDING_S
        while self._heard_s < end_s and not self._is_stalled:
            tick(end_s - self._heard_s)
            self._pull()
        if self._sitting:
            self._sitting.attempt((self._now_s, end_s + _ROUNDING_S))
        files = self._cut(end_s)
        receivers = [self._read_back(data) for data in files]
        fault = _fault(receivers, seconds)
        return Clip(files, fault, None if fault else _warning(receivers, seconds))

    def listen(self, seconds: float, tick: Tick) -> tuple[Clip, float]:
        """The next ``seconds``, or less if the frames break off or end, with the clip's length.

        A ``wait`` must come first.
        """
        start_s, end_s = self._now_s, self._now_s + seconds - _ROUNDING_S
        while self._heard_s < end_s and not self._gaps():
            if self._is_stalled and self._heard_s > start_s:
                break
            if self._is_stalled:
                self._move_to(start_s)  # The other receivers' frames must not pile up.
            tick(end_s - self._heard_s)
            try:
                self._pull()
            except EOFError:
                if self._heard_s <= start_s:
                    raise
                break
        return self.heard_until(end_s)

    def heard_until(self, end_s: float) -> tuple[Clip, float]:
        """The frames that have come already, up to ``end_s`` or to a gap, with the clip's length."""
        start_s, (broke_s, resumed_s) = self._now_s, min(self._gaps(), default=(math.inf, math.inf))
        length_s = max(min(end_s, broke_s, self._heard_s) - start_s, 0)
        files = self._cut(start_s + length_s)
        if broke_s < end_s:
            self._move_to(resumed_s)
        return Clip(files, _fault([self._read_back(data) for data in files], length_s)), length_s

    @property
    def _is_stalled(self) -> bool:
        return any(feed.stalled for feed in self.receivers.feeds)

    def _gaps(self) -> list[tuple[float, float]]:
        return [gap for buffer in self._buffers for gap in buffer.gaps(self._now_s)]

    def _cut(self, end_s: float) -> tuple[bytes, ...]:
        """Move on to ``end_s``, and give the frames on the way as a file from each receiver."""
        feeds = self.receivers.feeds
        if growing := [
            feed.source for feed in feeds if isinstance(feed.source, File) and feed.source.has_grown
        ]:
            raise DorfError(
                f"{growing[0].name} is still being written, and its old frames are no gestures. Follow it: "
                f"tail -c +1 -F {growing[0].name} | dorf record ... --source -"
            )
        pairs = zip(feeds, self._buffers, strict=True)
        files = tuple(feed.header + buffer.cut(self._now_s, end_s) for feed, buffer in pairs)
        self._move_to(max(self._now_s, min(self._buffers[0].frame_s(end_s), self._heard_s)))
        return files

    def _move_to(self, time_s: float) -> None:
        if self._sitting:
            self._hand_over(self._sitting, time_s)
        self._now_s = time_s
        is_waiting = bool(self.receivers.absent)
        for buffer in self._buffers:
            buffer.forget(max(time_s, buffer.latest_s - _MOST_AHEAD_S) if is_waiting else time_s)

    def _hand_over(self, sitting: Sitting, until_s: float) -> None:
        """Give it the frames from now on, in the stretches between the gaps."""
        gaps = sorted(gap for gap in self._gaps() if gap[1] <= until_s)
        start_s = self._now_s
        for broke_s, end_s in [*gaps, (math.inf, until_s)]:
            parts = [buffer.cut(start_s, end_s) for buffer in self._buffers]
            if any(parts):
                span = (self._buffers[0].frame_s(start_s), min(end_s, broke_s + _LONGEST_GAP_S))
                sitting.add(span, parts, self.receivers.feeds)
            if broke_s < math.inf:
                sitting.break_off()
            start_s = max(start_s, end_s)

    def _pull(self) -> None:
        if self.receivers.has_lost_one or not self._hub.step():
            raise EOFError

    def _read_back(self, data: bytes) -> list[Capture]:
        """The verdict is on what would be saved."""
        stream = Stream(transmitter=self._transmitter, rate_hz=self._rate_hz)
        return list(filter(None, [stream.feed(data), *iter(stream.flush, None)]))


def _fault(receivers: list[list[Capture]], seconds: float) -> str | None:
    for captures in receivers:
        times = np.concatenate([[0.0], *(np.asarray(capture.times) for capture in captures), [seconds]])
        if (gap_s := np.diff(times).max()) > _LONGEST_GAP_S or not captures:
            return f"no frames came for {gap_s:.1f} s"
        try:
            fast.check_clock(captures[0])
        except DorfError as error:
            return str(error)
    return None


def _warning(receivers: list[list[Capture]], seconds: float) -> str | None:
    share, ends_s = 1.0, []
    for captures in receivers:
        frames = sum(capture.csi.shape[-1] for capture in captures)
        share = min(share, frames / (seconds * (fast.frame_rate(captures[0]) or 1)))
        segmenter = Segmenter()
        ends_s += [motion.end for capture in captures for motion in segmenter.push(capture)]
        ends_s += [motion.end for motion in segmenter.flush()]
    if share < _LEAST_SHARE:
        return f"{1 - share:.0%} of its frames were lost"
    if not ends_s:
        return "no motion stands out in it"
    return "the motion had not ended" if max(ends_s) > seconds - _EDGE_S else None
