"""The frames of one or more receivers, on one clock."""

import math
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Literal, Unpack

import numpy as np

from dorf._util.checks import check_positive
from dorf.capture import Capture, array_times
from dorf.datasets.trial import Files
from dorf.errors import DorfError, NotApplicableError
from dorf.live.backlog import without_backlog
from dorf.live.feed import Arrival, Feed
from dorf.live.inlet import Inlet, Replay
from dorf.live.sources import BAUD, Openable, Pipe, is_file, open_source
from dorf.reading import Stream, is_streamable
from dorf.reading.options import LayoutOptions
from dorf.recognizer.input_form import InputForm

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


class _Alignment:
    """Takes one receiver's times to the shared clock."""

    def __init__(self) -> None:
        self.latest_s = -math.inf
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


class _Reader:
    """An inlet that is being read."""

    def __init__(self, inlet: Inlet, backlog: Backlog) -> None:
        self.inlet, self.has_ended, self.retry_at = inlet, False, 0.0
        is_pipe = isinstance(inlet.source, Pipe)
        self.arrivals = iter(inlet)
        if is_pipe and backlog != "use":
            self.arrivals = without_backlog(inlet, may_be_replay=backlog == "skip unless all")
        self.is_timely = is_pipe or inlet.source.is_live


class Receivers:
    """Iterates over what arrives, with the number of its receiver, until all have ended.

    Files count from their first frames. Live sources are lined up by when their frames arrive.
    """

    def __init__(self, inlets: Sequence[Inlet], backlog: Backlog = "use") -> None:
        self.inlets = list(inlets)
        self.is_idle = True
        """Whether the latest arrival brought no frames."""
        self._readers = [_Reader(inlet, backlog) for inlet in inlets]
        self._alignments: defaultdict[Feed, _Alignment] = defaultdict(_Alignment)
        self._origin: float | None = None

    @property
    def feeds(self) -> list[Feed]:
        """One for each receiver."""
        return [feed for inlet in self.inlets for feed in inlet.feeds]

    @property
    def absent(self) -> list[int]:
        """The receivers that have stalled or ended."""
        are_absent = (each.has_ended or feed.stalled for each in self._readers for feed in each.inlet.feeds)
        return [number for number, is_absent in enumerate(are_absent) if is_absent]

    @property
    def has_lost_one(self) -> bool:
        """Whether a receiver has ended."""
        return any(each.has_ended for each in self._readers)

    @property
    def problem(self) -> str | None:
        return next(filter(None, (inlet.problem for inlet in self.inlets)), None)

    def __iter__(self) -> Iterator[tuple[int, Arrival]]:
        while reader := self._furthest_behind():
            found = next(reader.arrivals, None)
            reader.has_ended = found is None
            feed, arrival = found or (reader.inlet.feeds[0], Arrival())
            if arrival.capture:
                arrival = arrival._replace(capture=self._on_clock(feed, arrival, reader.is_timely))
            elif not arrival.data and feed.stalled:
                reader.retry_at = time.monotonic() + _RETRY_S
            self.is_idle = not arrival.capture
            yield self.feeds.index(feed), arrival

    def _on_clock(self, feed: Feed, arrival: Arrival, is_timely: bool) -> Capture:
        assert arrival.capture
        alignment, capture = self._alignments[feed], arrival.capture
        if len(self.feeds) == 1:
            # A lone receiver's clock is the shared one, which a board that appears later must join.
            self._origin = arrival.arrived - feed.time_s
        elif is_timely:
            self._origin = arrival.arrived - _BREAK_S if self._origin is None else self._origin
            capture = alignment.aligned(capture, arrival.arrived - self._origin)
        alignment.latest_s = float(np.asarray(capture.times)[-1])
        return capture

    def _furthest_behind(self) -> _Reader | None:
        """One that is silent is tried only now and then, so that the others are not kept waiting."""
        now = time.monotonic()

        def place(reader: _Reader) -> tuple[float, float]:
            return max(reader.retry_at, now), self._alignments[reader.inlet.feeds[0]].latest_s

        return min((each for each in self._readers if not each.has_ended), key=place, default=None)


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
    form: InputForm | None = None,
    *,
    boards: int | None = None,
    may_grow: bool = False,
    carrier_hz: float | None = None,
    rate_hz: float | None = None,
    transmitter: str | None = None,
    baud: int = BAUD,
    speed: float | None = None,
    backlog: Backlog = "use",
    member: str | None = None,
    **layout: Unpack[LayoutOptions],
) -> Iterator[Receivers]:
    """The arguments are those of ``Hub``. Only a source that is given alone can have several boards."""
    given, known_transmitters = each_of(sources), form.transmitters if form else ()
    speed = None if speed is None else check_positive(speed, "speed")
    if form:
        layout["like"] = {**form.readings, **(layout.get("like") or {})}
    is_transposed = not (layout.get("axes") or "time").lower().startswith("time")
    needs_file = member or layout.get("variable") or is_transposed
    usual_axes = (answers.get("axes", "time") for answers in (layout.get("like") or {}).values())
    may_need_file = needs_file or not all(axes.startswith("time") for axes in usual_axes)

    def new_stream() -> Stream:
        preferred = next(iter(known_transmitters), None)
        return Stream(carrier_hz, transmitter, preferred=preferred, rate_hz=rate_hz, **layout)

    def inlet(source: Openable | Capture) -> Inlet:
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
        if opened.has_senders and len(given) == 1:
            return Inlet(opened, new_stream, count=form.receivers if form else boards, may_grow=may_grow)
        return Inlet(opened, new_stream, speed=speed, count=1)

    with ExitStack() as stack:
        receivers = Receivers([inlet(source) for source in given], backlog)
        if form and len(receivers.feeds) not in {len(setup.radios) for setup in form.setups}:
            raise NotApplicableError(
                f"the model was trained on {form.receivers} receiver{'s' if form.receivers > 1 else ''}, "
                f"and takes a source for each, in their order; got {len(given)}"
            )
        yield receivers


def _at_rate(capture: Capture, rate_hz: float) -> Capture:
    times = array_times(None, rate_hz, capture.csi.shape)
    return Capture.unchecked(capture.csi, times, capture.info, capture.rssi_dbm)
