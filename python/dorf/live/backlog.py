"""Passing over the old frames that a pipe has in store, as when a log is followed from its first byte."""

import time
from collections.abc import Iterator

from dorf.errors import DorfError
from dorf.live.feed import STALE_S, Arrival, Feed
from dorf.live.inlet import Inlet

_PACE_OVER_S = 1.0
_REAL_TIME = (0.25, 2.0)
"""The least and the most seconds of frames that a live source brings in a second."""
_MOST_HELD_BYTES = 64 << 20


def without_backlog(inlet: Inlet, *, may_be_replay: bool) -> Iterator[tuple[Feed, Arrival]]:
    """The arrivals from when the frames begin to come in real time.

    A pipe that ends or falls silent before that holds a recording, which is kept if it ``may_be_replay``.
    """
    (feed,) = inlet.feeds
    arrivals, held, has_frames = iter(inlet), list[Arrival](), False
    started = checked = checked_s = 0.0
    for _, arrival in arrivals:
        now = time.monotonic()
        if not has_frames:
            has_frames, started, checked = arrival.capture is not None, now, now
        if has_frames and (arrival.data or arrival.capture):
            held.append(arrival)
        else:
            yield feed, arrival
        if held and held[-1].position - held[0].position > _MOST_HELD_BYTES:
            held, may_be_replay = [], False
        if has_frames and feed.stalled and may_be_replay:
            break
        if now - checked > _PACE_OVER_S:
            pace = (feed.time_s - checked_s) / (now - checked)
            if _REAL_TIME[0] < pace < _REAL_TIME[1] and arrival.capture:
                is_old = feed.time_s - (now - started) > STALE_S or not may_be_replay
                held = [] if is_old else held
                break
            if arrival.capture or now - checked > 2 * _PACE_OVER_S:
                checked, checked_s = now, feed.time_s
    else:
        if has_frames and not may_be_replay:
            raise DorfError(f"{feed.source.name} held old frames alone; to replay a file, give its name")
    feed.silent_s = 0  # The frames that were held back end a stall.
    yield from ((feed, arrival) for arrival in held)
    yield from arrivals
