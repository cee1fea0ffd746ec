"""Sources whose reads block."""

import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from dorf.live.sources.base import CHUNK, GATHER_S, RETRY_S, ByteSource

_BACKLOG_PIECES = 1024
_BUFFER_BYTES = 4000
"""About what a serial driver holds."""
_IDLE_S = 0.05


class Pipe(ByteSource):
    """Calls ``read`` on a thread until it gives no bytes, so that waiting for it blocks nothing else."""

    def __init__(self, name: str, read: Callable[[], bytes]) -> None:
        self.name = name
        self._closed = threading.Event()
        self._pieces: queue.Queue[tuple[float, bytes | Exception]] = queue.Queue(_BACKLOG_PIECES)
        self._thread = threading.Thread(target=self._pump, args=[read], daemon=True)
        self._thread.start()

    def poll(self, timeout_s: float) -> bytes | None:
        """The next piece; ``b""`` if none comes in time, and ``None`` at the end."""
        try:
            arrived, piece = self._pieces.get(timeout=timeout_s)
        except queue.Empty:
            self.waited_s = 0.0
            return b""
        if isinstance(piece, Exception):
            raise piece
        self.waited_s = time.monotonic() - arrived
        return piece or None

    def __iter__(self) -> Iterator[bytes]:
        return iter(lambda: self.poll(_IDLE_S), None)

    def close(self) -> None:
        self._closed.set()

    def _pump(self, read: Callable[[], bytes]) -> None:
        try:
            gathered = 0
            while not self._closed.is_set() and (piece := read()):
                self._put(piece)
                gathered += len(piece)
                if len(piece) < _BUFFER_BYTES:
                    # A source that fills the buffer during a rest gets shorter rests.
                    time.sleep(GATHER_S * min(1, _BUFFER_BYTES / gathered))
                    gathered = 0
            self._put(b"")
        except Exception as error:
            self._put(error)

    def _put(self, item: bytes | Exception) -> None:
        arrived = time.monotonic()
        while not self._closed.is_set():
            with suppress(queue.Full):
                return self._pieces.put((arrived, item), timeout=RETRY_S)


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
