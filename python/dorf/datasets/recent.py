"""Long recordings that were read or hashed lately, so that this is not done again for each of their marks."""

import os
import threading
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from dorf.capture import Recording
from dorf.datasets.trial import Files, Identity, Source
from dorf.errors import DorfError
from dorf.fast.meter import in_order

_MOST_BYTES = 2**28
"""Beyond these, each thread keeps the recording that it used last, however large."""
_MOST_IDENTITIES = 10_000


@dataclass
class _Reading:
    lock: threading.Lock = field(default_factory=threading.Lock)
    outcome: Recording | DorfError | None = None
    nbytes: int = 0


class _Memory:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.alive: WeakValueDictionary[Hashable, _Reading] = WeakValueDictionary()
        self.kept: OrderedDict[Hashable, _Reading] = OrderedDict()
        self.thread = threading.local()
        self.identities: dict[Hashable, Identity] = {}


_memory = _Memory()
if hasattr(os, "register_at_fork"):  # Another thread may hold a lock at that moment.
    os.register_at_fork(after_in_child=lambda: _Memory.__init__(_memory))


def load(source: Source) -> Recording:
    """The source's captures, each on a clock that never runs backwards."""
    if not isinstance(source, Files):
        return _timed(source.load())
    key = _state(source)
    with _memory.lock:
        reading = _memory.thread.last = _memory.alive.setdefault(key, _Reading())
    with reading.lock:
        if reading.outcome is None:
            try:
                reading.outcome = _timed(source.load())
            except DorfError as error:
                reading.outcome = type(error)(str(error))  # A traceback would hold the file's content.
            else:
                reading.nbytes = sum(capture.csi.nbytes for capture in reading.outcome)
                _keep(key, reading)
    if isinstance(reading.outcome, DorfError):
        raise type(reading.outcome)(str(reading.outcome))
    return reading.outcome


def identify(source: Source) -> Identity:
    if not isinstance(source, Files):
        return source.identify()
    key = _state(source)
    if (identity := _memory.identities.get(key)) is None:
        if len(_memory.identities) >= _MOST_IDENTITIES:
            _memory.identities.clear()
        identity = _memory.identities[key] = source.identify()
    return identity


def _state(files: Files) -> Hashable:
    """Changes with the options, and whenever a file is written or replaced."""
    statuses = map(os.stat, files.paths)
    return repr(files), tuple((s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in statuses)


def _keep(key: Hashable, reading: _Reading) -> None:
    with _memory.lock:
        _memory.kept[key] = reading
        nbytes = sum(each.nbytes for each in _memory.kept.values())
        while nbytes > _MOST_BYTES:
            nbytes -= _memory.kept.popitem(last=False)[1].nbytes


def _timed(recording: Recording) -> Recording:
    if any(capture.times is None for capture in recording):
        raise DorfError(
            "marks are in seconds, but the file has no clock; give its rate with --rate (rate_hz)"
        )
    return tuple(map(in_order, recording))
