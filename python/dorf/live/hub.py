"""The one place where live work happens: sources come in, and status and events go out."""

import time
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from typing import Self, Unpack

from dorf.errors import DorfError
from dorf.fast.meter import MeterUpdate
from dorf.live.detect.tracker import Tracker
from dorf.live.events import Event, Status
from dorf.live.feed import Arrival
from dorf.live.receivers import ReadOptions, Sources, each_of, open_receivers
from dorf.live.sources import is_file
from dorf.recognizer.detection.peaks import Frames
from dorf.recognizer.input_form import InputForm

_IDLE_STATUS_S = 0.25

_Measured = tuple[MeterUpdate | Status | None, Frames]


class Output:
    """Something that a hub feeds. Override the methods that concern it."""

    @property
    def problem(self) -> str | None:
        """Why it cannot do its work at present. The hub's statuses carry it."""
        return None

    def join(self, hub: "Hub") -> None:
        """It is about to be fed."""

    def leave(self) -> None:
        """It will be fed no more."""

    def receive(self, receiver: int, arrival: Arrival) -> None:
        """A receiver's packets, and the frames in them on the hub's clock."""

    def detect(self, update: MeterUpdate, frames: Frames) -> Iterable[Event]:
        """The events that an update of the motion meter completes."""
        return ()

    def send(self, item: Event | Status) -> None:
        """Each event and status, in order."""

    def check(self) -> None:
        """At the end of a stream, raise a ``DorfError`` if it could never do its work."""


class Hub:
    """Parts its sources by receiver, puts them on one clock, measures motion, and feeds its outputs.

    Iterating over it keeps it going, and gives the events and statuses. Outputs may join and leave between
    any two of them, on the same thread. ``source`` and the options are those of ``watch``.

    >>> with dorf.live.Hub("wave.pcap") as hub:
    ...     hub.join(dorf.live.Recognition("m.dorf"))
    ...     [item.label for item in hub if isinstance(item, dorf.live.Event)]
    ['push-pull']

    Args:
        form: A model's ``input_``. The hub then reads the transmitter and the layouts that it was trained on,
            and waits for as many boards.
        boards: How many boards to wait for on a port, if there is no model to say so.
        may_grow: Whether a board that appears later on a port becomes a further receiver.
    """

    def __init__(
        self,
        source: Sources,
        *,
        form: InputForm | None = None,
        boards: int | None = None,
        may_grow: bool = False,
        **options: Unpack[ReadOptions],
    ) -> None:
        self._stack = ExitStack()
        self.receivers = self._stack.enter_context(
            open_receivers(source, form, boards=boards, may_grow=may_grow, **options)
        )
        self.tracker = Tracker(len(self.receivers.feeds))
        self._outputs: list[Output] = []
        self._measured = self._stack.enter_context(closing(self._measure()))
        self._may_read_ahead = all(map(is_file, each_of(source))) and not options.get("speed")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Dismiss the outputs, and free the sources."""
        with self._stack:
            for output in self._outputs:
                self._stack.callback(self.leave, output)

    def join(self, output: Output) -> None:
        output.join(self)
        self._outputs = [*self._outputs, output]

    def leave(self, output: Output) -> None:
        self._outputs = [each for each in self._outputs if each is not output]
        output.leave()

    def __iter__(self) -> Iterator[Event | Status]:
        measured = self._measured
        if self._may_read_ahead and all(type(each).receive is Output.receive for each in self._outputs):
            measured = self._stack.enter_context(closing(_ahead(measured)))
        for item, frames in measured:
            yield from self._deliver(item, frames)
        self.tracker.check()
        for output in self._outputs:
            output.check()

    def step(self) -> bool:
        """Feed the outputs with what comes next, and say whether the sources go on."""
        if measured := next(self._measured, None):
            list(self._deliver(*measured))
        return measured is not None

    def _deliver(self, measured: MeterUpdate | Status | None, frames: Frames) -> Iterator[Event | Status]:
        items: Iterable[Event | Status] = ()
        if isinstance(measured, Status):
            problems = (output.problem for output in self._outputs)
            items = [measured._replace(problem=measured.problem or next(filter(None, problems), None))]
        elif measured:
            items = (event for output in self._outputs for event in output.detect(measured, frames))
        for item in items:
            for output in self._outputs:
                output.send(item)
            yield item

    def _measure(self) -> Generator[_Measured, None, None]:
        """Each update of the meter and the status after it, and ``None`` after each arrival."""
        receivers, status, told = self.receivers, Status(), time.monotonic()
        for update in self._updates():
            yield update, self.tracker.frames
            if update and update.reading:
                status = self._status(update)
            elif update or time.monotonic() - told < _IDLE_STATUS_S or receivers.has_lost_one:
                continue
            elif receivers.absent or receivers.problem:
                status = Status(status.time, problem=receivers.problem, dropped=status.dropped)
            elif not receivers.is_idle:
                continue
            yield status, self.tracker.frames
            told = time.monotonic()

    def _updates(self) -> Iterator[MeterUpdate | None]:
        """The meter's updates, and ``None`` after each arrival.

        If a source fails, the motion under way is ended before the error is raised.
        """
        receivers, tracker, arrivals = self.receivers, self.tracker, iter(self.receivers)
        while True:
            try:
                receiver, arrival = next(arrivals)
            except StopIteration:
                return
            except (DorfError, OSError):
                yield from tracker.flush()
                raise
            for output in self._outputs:
                output.receive(receiver, arrival)
            yield from tracker.grow(len(receivers.feeds))
            if arrival.capture:
                yield from tracker.add(arrival.capture, receiver)
            absent = receivers.absent
            yield from tracker.flush() if len(absent) == len(receivers.feeds) else tracker.advance(absent)
            yield None

    def _status(self, update: MeterUpdate) -> Status:
        assert update.reading
        reading = update.reading
        levels = [history.rssi_dbm(update.time) for history in self.tracker.histories]
        rates_hz = [feed.rate_hz for feed in self.receivers.feeds] if self.receivers.absent else []
        return Status(
            time=update.time,
            # The meter says 0 if any receiver is silent. While the others work, their rate is given.
            rate_hz=reading.rate_hz or min(filter(None, rates_hz), default=0.0),
            level_db=reading.level_db,
            moving=reading.moving,
            problem=self.receivers.problem or self.tracker.problem,
            gap_s=reading.gap_s,
            snr_db=reading.snr_db,
            rssi_dbm=min((level for level in levels if level is not None), default=None),
            dropped=sum(inlet.source.dropped for inlet in self.receivers.inlets),
        )


def _ahead(items: Iterator[_Measured]) -> Generator[_Measured, None, None]:
    """Reads and measures the next stretch of a file on a thread, while the last one is being named."""

    def take(stretch: list[_Measured]) -> None:
        for item in items:
            stretch.append(item)
            if item[1] is not stretch[0][1]:  # The meter has taken its next step.
                return

    with ThreadPoolExecutor(1) as pool:
        coming: list[_Measured] = []
        taking = pool.submit(take, coming)
        while not taking.exception() and coming:
            stretch, coming = coming, []
            taking = pool.submit(take, coming)
            yield from stretch
        yield from coming
        taking.result()
