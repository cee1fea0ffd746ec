"""What every source offers, and the two that never keep a reader waiting."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

from dorf.errors import DorfError

CHUNK = 1 << 16
GATHER_S = 0.03
"""A live source gathers its bytes for this long, since each piece has a fixed cost."""
RETRY_S = 0.1

_FILE_CHUNK = 1 << 22


class ByteSource(ABC):
    """An open source."""

    name: str
    is_live = False
    """Whether its bytes come as the radio makes them."""
    is_replay = False
    """Whether its bytes come from a file that was recorded earlier."""
    patience_s = 3.0
    """A silence of this length is a stall. Whatever writes to a pipe may hold data back for a while."""
    preamble = 0
    """The bytes that the source gives before any have arrived."""
    silence_hint = ""
    """What to check when nothing comes."""
    noise_hint = ""
    """What to check when bytes come but no CSI."""
    absence: str | None = None
    """Why it cannot be opened at present."""
    waited_s = 0.0
    """How long ago the latest piece arrived."""

    @property
    def dropped(self) -> int:
        """The packets that were thrown away, because they came faster than they were taken."""
        return 0

    @abstractmethod
    def __iter__(self) -> Iterator[bytes]:
        """The bytes as they come, and ``b""`` now and then while none do."""

    def close(self) -> None:  # noqa: B027
        """Free the socket, port or file."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class File(ByteSource):
    """A capture file."""

    is_replay = True

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._file = path.open("rb", buffering=0)
        self._size = os.fstat(self._file.fileno()).st_size

    @property
    def has_grown(self) -> bool:
        return os.fstat(self._file.fileno()).st_size > self._size

    def __iter__(self) -> Iterator[bytes]:
        return iter(lambda: self._file.read(_FILE_CHUNK), b"")

    def close(self) -> None:
        self._file.close()


class Pieces(ByteSource):
    """Bytes that the caller supplies."""

    name = "the stream"

    def __init__(self, pieces: Iterable[bytes]) -> None:
        self._pieces = pieces

    def __iter__(self) -> Iterator[bytes]:
        return map(checked_bytes, self._pieces)


def checked_bytes(piece: object) -> bytes:
    if not isinstance(piece, bytes | bytearray | memoryview):
        raise DorfError(f"a stream must give bytes, got {type(piece).__name__}")
    return bytes(piece)
