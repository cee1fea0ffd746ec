"""Sources whose reads block."""

import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from dorf.live.sources.base import CHUNK, GATHER_S, RETRY_S, Packets, Source

_BACKLOG_PIECES = 1024
_BUFFER_BYTES = 4000
"""About what a serial driver holds."""
_IDLE_S = 0.05


class Threaded(Source):
    """Takes its packets on a thread, so that waiting for them blocks nothing else."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._closed = threading.Event()
        self._queue: queue.Queue[Packets | Exception | None] = queue.Queue(_BACKLOG_PIECES)

    def poll(self, timeout_s: float) -> Packets | None:
        """The next packets; empty ones if none come in time, and ``None`` at the end."""
        try:
            packets = self._queue.get(timeout=timeout_s)
        except queue.Empty:
            packets = Packets.now()
        if isinstance(packets, Exception):
            raise packets
        self.waited_s = time.monotonic() - packets.arrived if packets else 0.0
        return packets

    def __iter__(self) -> Iterator[Packets]:
        return iter(lambda: self.poll(_IDLE_S), None)

    def close(self) -> None:
        self._closed.set()

    def _start(self, coming: Iterable[Packets]) -> None:
        self._thread = threading.Thread(target=self._pump, args=[coming], daemon=True)
        self._thread.start()

    def _pump(self, coming: Iterable[Packets]) -> None:
        try:
            for packets in coming:
                if packets.data:
                    self._put(packets)
            self._put(None)
        except Exception as error:
            self._put(error)

    def _put(self, item: Packets | Exception | None) -> None:
        while not self._closed.is_set():
            with suppress(queue.Full):
                return self._queue.put(item, timeout=RETRY_S)

    def _gathered(self, read: Callable[[], bytes]) -> Iterator[Packets]:
        """What ``read`` gives until it gives no bytes, with rests in which more can gather."""
        gathered = 0
        while not self._closed.is_set() and (piece := read()):
            yield Packets.now(piece)
            gathered += len(piece)
            if len(piece) < _BUFFER_BYTES:
                # A source that fills the buffer during a rest gets shorter rests.
                time.sleep(GATHER_S * min(1, _BUFFER_BYTES / gathered))
                gathered = 0


class Pipe(Threaded):
    """Calls ``read`` until it gives no bytes."""

    def __init__(self, name: str, read: Callable[[], bytes]) -> None:
        super().__init__(name)
        self._start(self._gathered(read))


class NamedPipe(Pipe):
    """A path that is no regular file, and so may keep its reader waiting."""

    def __init__(self, path: Path) -> None:
        # Opening a named pipe waits for its writer, so that is left to the thread.
        self._path, self._file = path, None if path.is_fifo() else path.open("rb", buffering=0)
        super().__init__(str(path), self._read)

    def close(self) -> None:
        super().close()
        if self._file:
            self._file.close()

    def _read(self) -> bytes:
        self._file = self._file or self._path.open("rb", buffering=0)
        return self._file.read(CHUNK)
