"""What lies inside a file: gzip and zip are opened, and the kind of content is told from its first bytes."""

import codecs
import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import IO, TYPE_CHECKING, Any

from dorf.errors import DorfError
from dorf.reading.folders import may_be_capture
from dorf.reading.limits import check_size, check_unpacked

if TYPE_CHECKING:
    from zipfile import ZipFile, ZipInfo

ARRAY_KINDS = ("npy", "npz", "mat", "mat 7.3", "hdf5")
# Small enough to stay in the CPU's cache on its way through the parser.
_CHUNK_BYTES = 1 << 18
_MOST_LAYERS = 2
_MARKS = {
    b"\x1f\x8b\x08": "gzip",
    b"PK\x03\x04": "zip",
    b"PK\x05\x06": "zip",
    b"\x93NUMPY": "npy",
    b"\x89HDF\r\n": "hdf5",
    b"\xff\xfe": "UTF-16",
    b"\xfe\xff": "UTF-16",
}


def kind_of(file: io.BufferedReader) -> str | None:
    """The kind of a file that the parsers cannot take as it is."""
    start = file.peek(8192)
    if start.startswith(b"MATLAB") and start[126:128] in (b"IM", b"MI"):
        return "mat 7.3" if start[124:128] in (b"\0\2IM", b"\2\0MI") else "mat"
    if start[4:11] == b'\0\0\0\0{"_':
        return "model"
    # An HDF5 file can start with a block of the user's own.
    if any(start.startswith(b"\x89HDF\r\n", 512 << power) for power in range(8)):
        return "hdf5"
    if start[257:262] == b"ustar":
        return "tar"
    return next((kind for mark, kind in _MARKS.items() if start.startswith(mark)), None)


@dataclass(frozen=True)
class Content:
    file: io.BufferedReader
    kind: str | None
    packed: Callable[[], int]
    """The bytes on disk that what has been read so far came from."""
    size: int
    """0 if it is not known."""
    layers: tuple[str, ...] = ()

    def chunks(self) -> Iterator[bytes]:
        """The bytes, with text in UTF-8."""
        check_size(self.size)
        parts: Iterator[bytes] = iter(lambda: self.file.read(_CHUNK_BYTES), b"")
        if self.kind == "UTF-16":
            parts = map(str.encode, codecs.iterdecode(parts, "utf-16", "replace"))
        received = 0
        for part in parts:
            # A pipe has no size until it ends.
            check_size(received := received + len(part))
            yield part

    def whole(self) -> IO[bytes]:
        """A file that can seek."""
        check_size(self.size)
        if self.file.seekable():
            return self.file
        copy = io.BytesIO()
        copy.writelines(self.chunks())
        return copy


class _Unpacked(io.RawIOBase):
    """What a decompressor gives, for as long as that is in proportion to what it was given."""

    def __init__(self, stream: Any, layer: str, packed: Callable[[], int]) -> None:
        self._stream, self._layer, self._packed, self._given = stream, layer, packed, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _damage(self._layer):
            try:
                data = self._stream.read1(len(buffer))
            except EOFError:
                # A logger that is killed leaves its file cut.
                return 0
        self._given += len(data)
        check_unpacked(self._given, self._packed())
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def _damage(layer: str) -> Iterator[None]:
    import zipfile
    import zlib

    try:
        yield
    except DorfError:
        raise
    except (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise DorfError(f"it is a damaged {layer} file: {error}") from None


def unpack(file: io.BufferedReader, size: int, member: str | None, stack: ExitStack) -> Content:
    """The content of ``file``, which stays open for as long as ``stack``."""
    content = Content(file, kind_of(file), lambda: size, size)
    while content.kind in ("gzip", "zip"):
        content = _gunzip(content, stack) if content.kind == "gzip" else _unzip(content, member, stack)
    if content.kind == "model":
        raise DorfError("it is a model, where a capture is needed")
    if content.kind == "tar":
        raise DorfError("it is a tar archive; unpack it")
    if member is not None and "zip" not in content.layers:
        raise DorfError("member= is for zip archives, and this is none")
    return content


def _inside(outer: Content, layer: str, stream: Any, size: int, packed: Callable[[], int]) -> Content:
    if len(outer.layers) == _MOST_LAYERS:
        raise DorfError(f"it is packed more than {_MOST_LAYERS} times over; unpack it")
    file: Any = io.BufferedReader(_Unpacked(stream, layer, packed))
    return Content(file, kind_of(file), packed, size, (layer, *outer.layers))


def _gunzip(content: Content, stack: ExitStack) -> Content:
    # Imported here, since they would add a tenth to the time that `dorf info` takes on other formats.
    import gzip

    packed = content.file.tell if content.file.seekable() else content.packed
    return _inside(content, "gzip", stack.enter_context(gzip.GzipFile(fileobj=content.file)), 0, packed)


def _unzip(content: Content, wanted: str | None, stack: ExitStack) -> Content:
    import zipfile

    whole: Any = content.whole()
    with _damage("zip or npz"):
        archive = stack.enter_context(zipfile.ZipFile(whole))
        members = archive.infolist()
        # The other methods unpack all that they are given at once, however much that is.
        if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
            raise DorfError("it is a zip archive packed by another method than deflate; unpack it")
        if (
            wanted is None and members and all(member.filename.endswith(".npy") for member in members)
        ) or "csi.npy" in archive.namelist():
            return replace(
                content, kind="npz", file=content.file if whole is content.file else io.BufferedReader(whole)
            )
        member = _member(archive, wanted)
        check_unpacked(member.file_size, content.packed())
        return _inside(
            content, "zip", stack.enter_context(archive.open(member)), member.file_size, content.packed
        )


def _member(archive: "ZipFile", wanted: str | None) -> "ZipInfo":
    names = [name for name in archive.namelist() if not name.endswith("/")]
    if "[Content_Types].xml" in names or "mimetype" in names:
        raise DorfError("it is a spreadsheet or another office file; save it as CSV")
    found = [
        name for name in names if (may_be_capture(PurePosixPath(name)) if wanted is None else name == wanted)
    ]
    if len(found) == 1:
        member = archive.getinfo(found[0])
        if member.flag_bits & 1:
            raise DorfError("it is a zip archive with a password; unpack it")
        return member
    listed = ", ".join(map(repr, (found or names)[:6])) or "nothing"
    if len(found or names) > 6:
        listed += ", ..."
    if found:
        raise DorfError(
            f"it is a zip archive of {len(found):,} files ({listed}); unpack it, or choose one with "
            f"member= (--member)"
        )
    raise DorfError(
        f"it is a zip archive without {repr(wanted) if wanted else 'a capture'}; it holds {listed}"
    )
