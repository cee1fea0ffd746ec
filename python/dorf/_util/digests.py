"""A digest of a file's content, stored in the file, which tells whether someone has edited it since."""

import hashlib
import json
import re
import struct
import zlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

if TYPE_CHECKING:
    from zipfile import ZipFile

_DIGEST = re.compile(rb"sha256[ ,]([0-9a-f]{64})")


class Comment(NamedTuple):
    """How a format holds a digest without changing what its readers show."""

    holding: Callable[[bytes], bytes]
    """The bytes that are inserted for a digest."""
    before: bytes = b""
    """They go before the last occurrence of this, and by default at the end."""

    def added_to(self, content: bytes) -> bytes:
        head, found, tail = content.rpartition(self.before) if self.before else (content, b"", b"")
        return head + self.holding(_sha256(content).encode()) + found + tail

    def matches(self, file: BinaryIO) -> bool:
        content = file.read()
        digests = _DIGEST.findall(content)
        return bool(digests) and self.added_to(content.replace(self.holding(digests[-1]), b"")) == content


def _png_chunk(digest: bytes) -> bytes:
    body = b"tEXtComment\0sha256 " + digest
    return struct.pack(">I", len(body) - len(b"tEXt")) + body + struct.pack(">I", zlib.crc32(body))


def _jpeg_segment(digest: bytes) -> bytes:
    text = b"sha256 " + digest
    return b"\xff\xfe" + struct.pack(">H", 2 + len(text)) + text


def _gif_extension(digest: bytes) -> bytes:
    text = b"sha256 " + digest
    return b"\x21\xfe" + bytes([len(text)]) + text + b"\0"


MARKUP = Comment(lambda digest: b"\n<!-- sha256 %b -->\n" % digest)
"""For HTML, Markdown and SVG."""
LATEX = Comment(lambda digest: b"%% sha256 %b\n" % digest)
PDF = LATEX._replace(before=b"startxref")
CSV = Comment(lambda digest: b",sha256,%b,nan,,\r\n" % digest)
"""CSV has no comments, so this is a row of the report's table. Its value still parses as a number."""
PNG = Comment(_png_chunk, before=b"\0\0\0\0IEND")
JPEG = Comment(_jpeg_segment, before=b"\xff\xd9")
GIF = Comment(_gif_extension, before=b";")


def with_digest(content: dict[str, Any]) -> dict[str, Any]:
    """A JSON object with the digest of its other keys, whatever indentation it is written with."""
    return content | {"sha256": _sha256(json.dumps(content).encode())}


def json_matches(file: BinaryIO) -> bool:
    try:
        content = json.load(file)
    except (ValueError, RecursionError):
        return False
    return bool(content.pop("sha256", None) == with_digest(content)["sha256"])


def zip_comment(archive: "ZipFile") -> bytes:
    """The digest of an archive's directory. That has each member's CRC, so gigabytes are not read again."""
    members = [(member.filename, member.file_size, member.CRC) for member in archive.infolist()]
    return f"sha256 {_sha256(json.dumps(members).encode())}".encode()


def zip_matches(file: BinaryIO) -> bool:
    from zipfile import ZipFile

    with ZipFile(file) as archive:
        return archive.comment == zip_comment(archive)


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
