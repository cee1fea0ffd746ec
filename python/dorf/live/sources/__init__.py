"""Where packets come from. Each source gives them with their sender and their time of arrival."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO

from dorf._util.files import StrPath
from dorf.errors import DorfError
from dorf.live.sources.base import CHUNK, File, Pieces, Source, checked_bytes
from dorf.live.sources.espectre import Espectre
from dorf.live.sources.pipes import NamedPipe, Pipe
from dorf.live.sources.serial import BAUD, Serial
from dorf.live.sources.tcp import Tcp
from dorf.live.sources.udp import Udp

__all__ = ["BAUD", "FORMS", "File", "Openable", "Pipe", "Source", "is_file", "open_source"]

Openable = StrPath | Source | BinaryIO | Iterable[bytes]

FORMS = (
    "udp://HOST:PORT, tcp://HOST:PORT, http://BOARD:62587, serial://DEVICE, - for standard input, "
    "or a capture file"
)
_NETWORK: dict[str, Callable[[str], Source]] = {"udp": Udp, "tcp": Tcp, "http": Espectre}
_LACKS_SCHEME = re.compile(r"(?i)(udp|tcp|http|serial):.*|[\w.-]*:\d+(\?.*)?")
_SERIAL_PORT = re.compile(r"/dev/(tty[A-Z.]|cu\.|serial/).*|COM\d+(\?.*)?")


def open_source(source: Openable, *, baud: int = BAUD) -> Source:
    """Open what ``--source`` takes, a binary stream or pieces of bytes.

    A serial port or a network address that is not there yet is waited for.
    """
    if isinstance(source, Source):
        return source
    if source == "-":
        pipe = Pipe("standard input", lambda: os.read(0, CHUNK))
        pipe.is_replay = os.path.isfile(0)  # noqa: PTH113 (a Path takes no descriptor)
        return pipe
    if isinstance(source, str) and "://" in source:
        scheme, _, device = source.partition("://")
        if scheme.lower() in _NETWORK:
            return _NETWORK[scheme.lower()](source)
        if scheme.lower() == "serial" and device:
            return Serial(device, baud)
        raise DorfError(f"the source {source!r} is none of {FORMS}")
    if isinstance(source, str | os.PathLike):
        if is_file(source):
            return File(Path(source))
        path = os.fspath(source)
        if _LACKS_SCHEME.fullmatch(path):
            raise DorfError(f"the source {path!r} is none of {FORMS}")
        return Serial(path, baud) if _SERIAL_PORT.fullmatch(path) else NamedPipe(Path(path))
    if hasattr(source, "read"):
        read = getattr(source, "read1", source.read)
        return Pipe("the stream", lambda: checked_bytes(read(CHUNK)))
    if isinstance(source, Iterable):
        return Pieces([source] if isinstance(source, bytes | bytearray) else source)
    raise DorfError(f"a source is {FORMS}; got {type(source).__name__}")


def is_file(source: object) -> bool:
    """Whether ``source`` names a regular file."""
    # Path.is_file can raise for an address.
    return isinstance(source, str | os.PathLike) and source != "-" and os.path.isfile(source)  # noqa: PTH113
