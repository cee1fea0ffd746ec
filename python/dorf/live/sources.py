"""Where a stream's bytes come from. Each source gives what a capture file would hold, piece by piece."""

import os
import queue
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Self
from urllib.parse import urlsplit

from dorf._core.udp import Receiver
from dorf._util import pcap
from dorf._util.checks import check_int
from dorf._util.files import StrPath
from dorf.errors import DorfError

BAUD = 921_600

_POLL_S = 0.01
_IDLE_S = 0.1
_CHUNK = 1 << 16
_BACKLOG_CHUNKS = 256
_PACKETS_AT_ONCE = 1024
_REPLUG_S = 3.0
_FORMS = "udp://HOST:PORT, serial://DEVICE, - for standard input, or a capture file"


class Source(ABC):
    """An open source."""

    name: str
    patience_s = 3.0
    """A silence of this length is a stall. Whatever writes to a pipe may hold data back for a while."""
    preamble = 0
    """The bytes that the source gives before any have arrived."""
    hint = ""
    """What to check when bytes come but no CSI."""

    @abstractmethod
    def __iter__(self) -> Iterator[bytes]:
        """The bytes as they come, and ``b""`` now and then while none do."""

    def close(self) -> None:  # noqa: B027
        """Free the socket, port or file."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


Openable = StrPath | Source | BinaryIO | Iterable[bytes]


def open_source(source: Openable, *, baud: int = BAUD) -> Source:
    """Open ``udp://HOST:PORT``, ``serial://DEVICE``, ``-``, a file, a binary stream or pieces of bytes."""
    if isinstance(source, Source):
        return source
    if source == "-":
        return Pipe("standard input", lambda: os.read(0, _CHUNK))
    if isinstance(source, str) and "://" in source:
        scheme, _, device = source.partition("://")
        if scheme.lower() == "udp":
            return Udp(source)
        if scheme.lower() == "serial" and device:
            return Serial(device, baud)
        raise DorfError(f"the source {source!r} is none of {_FORMS}")
    if isinstance(source, str | os.PathLike):
        return File(Path(source)) if is_file(source) else NamedPipe(Path(source))
    if hasattr(source, "read"):
        read = getattr(source, "read1", source.read)
        return Pipe("the stream", lambda: _checked(read(_CHUNK)))
    if isinstance(source, Iterable):
        return Pieces([source] if isinstance(source, bytes | bytearray) else source)
    raise DorfError(f"a source is {_FORMS}; got {type(source).__name__}")


def is_file(source: StrPath) -> bool:
    """Whether ``source`` names a regular file."""
    return source != "-" and os.path.isfile(source)  # noqa: PTH113 (Path.is_file can raise for an address)


class Udp(Source):
    """Nexmon's packets, as a pcap file timed on arrival. The socket binds to the given address alone."""

    patience_s = 1.0
    preamble = len(pcap.FILE_HEADER)
    hint = "Only Nexmon's packets are read from UDP."

    def __init__(self, address: str) -> None:
        try:
            parts = urlsplit(address)
            host, port = parts.hostname, parts.port
        except ValueError:
            host = port = None
        if not host or port is None:
            raise DorfError(f"{address!r} must name a host and a port, such as udp://0.0.0.0:5500")
        try:
            self._receiver = Receiver(host, port)
        except OSError as error:
            raise DorfError(f"cannot listen on {address}: {error}") from None
        self._start_s = time.time()
        self.port = self._receiver.port
        self.name = f"udp://{parts.netloc.rpartition(':')[0]}:{self.port}"

    def __iter__(self) -> Iterator[bytes]:
        yield pcap.FILE_HEADER
        while True:
            datagrams = self._receiver.take(_PACKETS_AT_ONCE)
            yield pcap.records(datagrams, self._start_s)
            if len(datagrams) < _PACKETS_AT_ONCE:
                time.sleep(_POLL_S)

    def close(self) -> None:
        self._receiver.close()


class Pipe(Source):
    """Calls ``read`` on a thread until it gives no bytes, so that waiting for it blocks nothing else."""

    def __init__(self, name: str, read: Callable[[], bytes]) -> None:
        self.name = name
        self._closed = threading.Event()
        self._chunks: queue.Queue[bytes | Exception] = queue.Queue(_BACKLOG_CHUNKS)
        self._thread = threading.Thread(target=self._pump, args=[read], daemon=True)
        self._thread.start()

    def poll(self, timeout_s: float) -> bytes | None:
        """The next piece; ``b""`` if none comes in time, and ``None`` at the end."""
        try:
            chunk = self._chunks.get(timeout=timeout_s)
        except queue.Empty:
            return b""
        if isinstance(chunk, Exception):
            raise chunk
        return chunk or None

    def __iter__(self) -> Iterator[bytes]:
        return iter(lambda: self.poll(_IDLE_S), None)

    def close(self) -> None:
        self._closed.set()

    def _pump(self, read: Callable[[], bytes]) -> None:
        try:
            while not self._closed.is_set() and (chunk := read()):
                self._put(chunk)
            self._put(b"")
        except Exception as error:
            self._put(error)

    def _put(self, item: bytes | Exception) -> None:
        while not self._closed.is_set():
            with suppress(queue.Full):
                return self._chunks.put(item, timeout=_IDLE_S)


class NamedPipe(Pipe):
    """A path that is no regular file, and so may keep its reader waiting."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb", buffering=0)
        super().__init__(str(path), lambda: self._file.read(_CHUNK))

    def close(self) -> None:
        super().close()
        self._file.close()


class Serial(Pipe):
    """A serial port. If it vanishes, as a board's does at a reset, it has a few seconds to come back."""

    patience_s = 1.0
    hint = "Does --baud match the firmware's?"

    def __init__(self, device: str, baud: int) -> None:
        import serial

        self._port = serial.Serial(
            baudrate=check_int(baud, "baud", 1, 10**8), timeout=_POLL_S, exclusive=True
        )
        self._port.port = device
        try:
            self._port.open()
        except (OSError, ValueError) as error:
            raise DorfError(f"cannot open the serial port {device} at {baud} baud: {error}") from None
        super().__init__(f"serial://{device}", self._read)

    def close(self) -> None:
        super().close()
        self._thread.join()
        self._port.close()

    def _read(self) -> bytes:
        while not self._closed.is_set():
            try:
                if data := self._port.read(_CHUNK):
                    return data
            except OSError as error:
                self._reopen(error)
        return b""

    def _reopen(self, cause: OSError) -> None:
        self._port.close()
        deadline = time.monotonic() + _REPLUG_S
        while not self._closed.wait(_IDLE_S):
            with suppress(OSError):
                return self._port.open()
            if time.monotonic() > deadline:
                raise DorfError(f"the port is gone: {cause}")


class File(Source):
    """A capture file."""

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._file = path.open("rb", buffering=0)

    def __iter__(self) -> Iterator[bytes]:
        return iter(lambda: self._file.read(_CHUNK), b"")

    def close(self) -> None:
        self._file.close()


class Pieces(Source):
    """Bytes that the caller supplies."""

    name = "the stream"

    def __init__(self, pieces: Iterable[bytes]) -> None:
        self._pieces = pieces

    def __iter__(self) -> Iterator[bytes]:
        return map(_checked, self._pieces)


def _checked(piece: object) -> bytes:
    if not isinstance(piece, bytes | bytearray | memoryview):
        raise DorfError(f"a stream must give bytes, got {type(piece).__name__}")
    return bytes(piece)
