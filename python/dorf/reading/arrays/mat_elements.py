"""Checking a MATLAB file of version 5 to 7 before SciPy reads it, as a damaged type field crashes SciPy."""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from typing import IO

from dorf.reading.limits import check_unpacked

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_NUMBER_TYPES = frozenset({1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18})
_CHAR_CLASS, _SPARSE_CLASS, _LAST_NUMERIC_CLASS, _OPAQUE_CLASS = 4, 5, 15, 17
_COMPLEX_FLAG = 0x800
_DEEPEST = 32


def checked(file: IO[bytes], packed: int) -> IO[bytes]:
    """The same file without compression. Damage is a ``ValueError``."""
    file.seek(0)
    header, plain = file.read(_HEADER_BYTES), io.BytesIO()
    tag = struct.Struct("<II" if header.endswith(b"IM") else ">II")
    plain.write(header)
    while len(start := file.read(tag.size)) == tag.size:
        kind, length = tag.unpack(start)
        check_unpacked(plain.tell() + length, packed)
        element = file.read(length)
        if kind == _COMPRESSED:
            unpacker = zlib.decompressobj()
            start = unpacker.decompress(element, tag.size)
            kind, length = tag.unpack(start)
            check_unpacked(plain.tell() + length, packed)
            element = unpacker.decompress(unpacker.unconsumed_tail, length + 1)
        if kind != _MATRIX or len(element) != length:
            raise ValueError("a variable is cut or of an unknown kind")
        _check_matrix(memoryview(element), tag, 0)
        plain.writelines((start, element))
    plain.seek(0)
    return plain


def _elements(data: memoryview, tag: struct.Struct) -> Iterator[tuple[int, memoryview]]:
    place = 0
    while place < len(data):
        kind, length = tag.unpack_from(data, place)
        # Up to four bytes can share the tag.
        kind, start, length, size = (
            (kind & 0xFFFF, 4, kind >> 16, 8) if kind >> 16 else (kind, 8, length, 8 + length)
        )
        if start + length > size or place + size > len(data):
            raise ValueError("a part of a variable is longer than the variable")
        yield kind, data[place + start : place + start + length]
        place += size + -size % 8


def _check_matrix(data: memoryview, tag: struct.Struct, depth: int) -> None:
    if not (parts := list(_elements(data, tag))):
        return
    flags, _ = tag.unpack(parts[0][1])
    kind = flags & 0xFF
    if kind != _OPAQUE_CLASS:
        shape = struct.unpack(f"{tag.format[0]}{max(2, len(parts[1][1]) // 4)}I", parts[1][1])
        if kind != _SPARSE_CLASS and math.prod(shape) > len(data):
            raise ValueError(f"a variable claims the shape {shape} but has {len(data):,} bytes")
    if _CHAR_CLASS <= kind <= _LAST_NUMERIC_CLASS:
        # The flags, the shape, the name and the values; a sparse matrix has two lists of places too.
        needed = 4 + 2 * (kind == _SPARSE_CLASS) + bool(flags & _COMPLEX_FLAG)
        if len(parts) != needed or not _NUMBER_TYPES.issuperset(part[0] for part in parts):
            raise ValueError("an array has parts of unknown types")
    elif depth == _DEEPEST:
        raise ValueError(f"its cells lie over {_DEEPEST} deep")
    else:
        for part_type, part in parts:
            if part_type == _MATRIX:
                _check_matrix(part, tag, depth + 1)
