"""What every source offers, and the two that never keep a reader waiting."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Self

from dorf.errors import DorfError
from dorf.reading.stream import Datagram

CHUNK = 1 << 16
GATHER_S = 0.03
"""A live source gathers what comes for this long, since each delivery has a fixed cost."""
RETRY_S = 0.1

_FILE_CHUNK = 1 << 22


class Sender(NamedTuple):
    """A board on the network."""

    address: str
    node: int | None = None
    """The number that its firmware was given, if the format has one."""

    def __str__(self) -> str:
        return self.address if self.node is None else f"{self.node} at {self.address}"


class Packets(NamedTuple):
    """What has come from one sender: bytes of a stream, or whole datagrams. It is empty if nothing has."""

    data: bytes | list[Datagram]
    arrived: float
    """When the last of it did, by ``time.monotonic``."""
    sender: Sender | None = None
    """``None`` where only one can send."""

    @classmethod
    def now(cls, data: bytes = b"", sender: Sender | None = None) -> Self:
        return cls(data, time.monotonic(), sender)


class Source(ABC):
    """An open source."""

    name: str
    is_live = False
    """Whether its packets come as the radio makes them."""
    is_replay = False
    """Whether its bytes come from a file that was recorded earlier."""
    has_senders = False
    """Whether several boards can send to it."""
    patience_s = 3.0
    """A silence of this length is a stall. Whatever writes to a pipe may hold data back for a while."""
    silence_hint = ""
    """What to check when nothing comes."""
    noise_hint = ""
    """What to check when data comes but no CSI."""
    absence: str | None = None
    """Why it cannot be opened at present."""
    waited_s = 0.0
    """How long the latest packets waited to be taken."""
    dropped = 0
    """The packets that were thrown away, because they came faster than they were taken."""
    foreign = 0
    """The packets that were thrown away, because they held no CSI."""
    other_boards: frozenset[Sender] = frozenset()
    """Some of the boards that were heard, but not asked for."""

    @abstractmethod
    def __iter__(self) -> Iterator[Packets]:
        """The packets as they come, and empty ones now and then while none do."""

    def close(self) -> None:  # noqa: B027
        """Free the socket, port or file."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class File(Source):
    """A capture file."""

    is_replay = True

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._file = path.open("rb", buffering=0)
        self._size = os.fstat(self._file.fileno()).st_size

    @property
    def has_grown(self) -> bool:
        return os.fstat(self._file.fileno()).st_size > self._size

    def __iter__(self) -> Iterator[Packets]:
        return map(Packets.now, iter(lambda: self._file.read(_FILE_CHUNK), b""))

    def close(self) -> None:
        self._file.close()


class Pieces(Source):
    """Bytes that the caller supplies."""

    name = "the stream"

    def __init__(self, pieces: Iterable[bytes]) -> None:
        self._pieces = pieces

    def __iter__(self) -> Iterator[Packets]:
        return (Packets.now(checked_bytes(piece)) for piece in self._pieces)


def checked_bytes(piece: object) -> bytes:
    if not isinstance(piece, bytes | bytearray | memoryview):
        raise DorfError(f"a stream must give bytes, got {type(piece).__name__}")
    return bytes(piece)
