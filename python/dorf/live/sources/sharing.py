"""Letting several programs of one user listen to one port or board, such as ``record`` beside ``live``.

The program that holds a source's lock opens it, and passes its packets on through a Unix socket. Both lie
in a folder that only the user can enter, since CSI shows when someone is at home.
"""

import hashlib
import marshal
import os
import socket
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

_PROTOCOL = 1
"""Part of the socket's name, so that versions of dorf with different messages never connect."""
_LENGTH_BYTES = 4
_MOST_UNSENT_BYTES = 16 << 20


def _private_folder() -> Path | None:
    """``None`` on Windows, and where the folder is someone else's or open to others."""
    if sys.platform == "win32":
        return None
    folder = Path(tempfile.gettempdir()) / f"dorf-{os.getuid()}"
    with suppress(OSError):
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
        if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o077:
            return folder
    return None


class Relay:
    """One program's end of the sharing of the source ``name``."""

    def __init__(self, name: str) -> None:
        folder = _private_folder()
        digest = hashlib.sha256(f"{_PROTOCOL} {marshal.version} {name}".encode(errors="replace")).hexdigest()
        self._path = folder and folder / digest[:16]
        self._lock: int | None = None
        self._socket: socket.socket | None = None
        self._unsent: dict[socket.socket, bytearray] = {}

    def claim(self) -> bool:
        """Whether this program is to open the source. It stays so until it closes or ends."""
        if self._path is None:
            return True
        import fcntl

        try:
            self._lock = os.open(self._path.with_suffix(".lock"), os.O_CREAT | os.O_RDWR, 0o600)
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._path.unlink(missing_ok=True)
            self._socket = socket.socket(socket.AF_UNIX)
            self._socket.bind(str(self._path))
            self._socket.listen()
            self._socket.setblocking(False)
        except OSError as error:
            self.close()
            if isinstance(error, BlockingIOError):
                return False
            self._path = None  # Sharing is a convenience, and the source works without it.
        return True

    def send(self, message: tuple[Any, ...]) -> None:
        """Pass ``message`` on to the other programs. One that stops reading is cut off."""
        if self._socket is None:
            return
        with suppress(OSError):
            guest, _ = self._socket.accept()
            guest.setblocking(False)
            self._unsent[guest] = bytearray()
        encoded = marshal.dumps(message) if self._unsent else b""
        for guest, unsent in list(self._unsent.items()):
            unsent += len(encoded).to_bytes(_LENGTH_BYTES) + encoded
            try:
                with suppress(BlockingIOError):
                    del unsent[: guest.send(unsent)]
                is_lost = len(unsent) > _MOST_UNSENT_BYTES
            except OSError:
                is_lost = True
            if is_lost:
                del self._unsent[guest]
                guest.close()

    def follow(self) -> Iterator[tuple[Any, ...]]:
        """The messages of the program that has the source, for as long as it sends them."""
        with socket.socket(socket.AF_UNIX) as owner, suppress(OSError, EOFError):
            owner.connect(str(self._path))
            with owner.makefile("rb") as messages:
                while length := int.from_bytes(messages.read(_LENGTH_BYTES)):
                    yield marshal.loads(messages.read(length))

    def close(self) -> None:
        for each in filter(None, [self._socket, *self._unsent]):
            each.close()
        if self._socket and self._path:
            with suppress(OSError):
                self._path.unlink()
        if self._lock is not None:
            os.close(self._lock)
        self._socket, self._lock, self._unsent = None, None, {}
