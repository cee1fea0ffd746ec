"""From sources to the meter's updates, and to the state of the signal. No model is needed."""

import time
from collections.abc import Generator, Iterator
from typing import Unpack

from dorf.errors import DorfError
from dorf.fast.meter import MeterUpdate
from dorf.live.detect.tracker import Tracker
from dorf.live.events import Status
from dorf.live.receivers import ReadOptions, Receivers, Sources, open_receivers

_IDLE_STATUS_S = 0.25


def monitor(source: Sources, **options: Unpack[ReadOptions]) -> Generator[Status, None, None]:
    """A ``Status`` about four times a second of the stream, and as often while no frames come.

    ``source`` and the options are those of ``watch``.

    >>> any(status.moving for status in dorf.live.monitor("wave.pcap"))
    True
    """
    with open_receivers(source, **options) as receivers:
        tracker = Tracker(len(receivers.feeds))
        yield from (item for item in follow(receivers, tracker) if isinstance(item, Status))


def follow(receivers: Receivers, tracker: Tracker) -> Iterator[MeterUpdate | Status]:
    """Each update, and the status after it. A source that fails first ends what was under way."""
    status, told = Status(), time.monotonic()
    for update in _updates(receivers, tracker):
        if update:
            yield update
        if update and update.reading:
            status = _status(update, receivers, tracker)
        elif update or time.monotonic() - told < _IDLE_STATUS_S:
            continue
        elif receivers.absent or receivers.problem:
            status = Status(status.time, problem=receivers.problem, dropped=status.dropped)
        yield status
        told = time.monotonic()
    tracker.check()


def _updates(receivers: Receivers, tracker: Tracker) -> Iterator[MeterUpdate | None]:
    """``None`` stands for an arrival without frames."""
    arrivals = iter(receivers)
    while True:
        try:
            receiver, arrival = next(arrivals)
        except StopIteration:
            return
        except (DorfError, OSError):
            yield from tracker.flush()
            raise
        if arrival.capture:
            yield from tracker.add(arrival.capture, receiver)
        absent = receivers.absent
        yield from tracker.flush() if len(absent) == len(receivers.feeds) else tracker.advance(absent)
        if not arrival.capture and not receivers.has_lost_one:
            yield None


def _status(update: MeterUpdate, receivers: Receivers, tracker: Tracker) -> Status:
    assert update.reading
    moving, level_db, rate_hz, gap_s, snr_db, _ = update.reading
    levels = [history.rssi_dbm(update.time) for history in tracker.histories]
    return Status(
        time=update.time,
        rate_hz=rate_hz,
        level_db=level_db,
        moving=moving,
        problem=receivers.problem or tracker.problem,
        gap_s=gap_s,
        snr_db=snr_db,
        rssi_dbm=min((level for level in levels if level is not None), default=None),
        dropped=sum(feed.source.dropped for feed in receivers.feeds),
    )
