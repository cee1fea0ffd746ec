"""The kinds of file that dorf writes, and how each is told from other people's files."""

import json
import os
import re
import struct
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from dorf.errors import DorfError

MARK = "Written by dorf"
"""Stands in a picture's metadata, and in a comment on the first line of a text file."""

_HEAD_BYTES = 4096
_TAIL_BYTES = 2**20
_MOST_HEADER_BYTES = 10**8  # safetensors' own limit


class Kind(NamedTuple):
    name: str
    is_ours: Callable[[BinaryIO], bool]
    """Whether dorf wrote this open file, as this kind."""


def starting_with(name: str, pattern: bytes) -> Kind:
    """The kind whose first few kilobytes match the regular expression ``pattern``."""
    return Kind(name, lambda file: re.match(pattern, file.read(_HEAD_BYTES), re.DOTALL) is not None)


def _is_model(file: BinaryIO) -> bool:
    size = int.from_bytes(file.read(8), "little")
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        header = json.loads(file.read(size)) if size <= _MOST_HEADER_BYTES else {}
        return bool(header["__metadata__"]["format"] == "dorf-model")
    return False


def _is_export(file: BinaryIO) -> bool:
    import zipfile

    with suppress(zipfile.BadZipFile, ValueError, NotImplementedError), zipfile.ZipFile(file) as archive:
        return {"format_version.npy", "dorf_version.npy"} <= set(archive.namelist())
    return False


def _picture(name: str, magic: bytes, *unmarked: bytes) -> Kind:
    """Pictures of dorf 0.1 bear no mark. They are known by their maker and exact size, in ``unmarked``."""

    def is_ours(file: BinaryIO) -> bool:
        head = file.read(_HEAD_BYTES)
        file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
        ends = head + file.read() * (name == "PDF")  # A PDF has its metadata last.
        return head.startswith(magic) and (MARK.encode() in ends or all(sign in ends for sign in unmarked))

    return Kind(f"{name} picture", is_ours)


MODEL = Kind("model", _is_model)
EXPORT = Kind("export", _is_export)
HTML_REPORT = starting_with("HTML report", rb"\s*<!doctype html>.*?<title>dorf evaluation")
RECORDING = Kind("recording", lambda file: False)
"""A recording cannot be made again, so none is ever replaced."""

_PICTURES = {
    "png": _picture("PNG", b"\x89PNG", b"IHDR" + struct.pack(">II", 1500, 700), b"Software\0Matplotlib"),
    "svg": _picture("SVG", b"<?xml", b'viewBox="0 0 1080 504"', b"<dc:title>Matplotlib"),
    "pdf": _picture("PDF", b"%PDF", b"/MediaBox [ 0 0 1080 504 ]", b"/Creator (Matplotlib"),
    "jpg": _picture("JPEG", b"\xff\xd8", b"JFIF\0\1\1\1\0d\0d", b"\x08" + struct.pack(">HH", 700, 1500)),
    "gif": _picture("GIF", b"GIF", b"GIF89a" + struct.pack("<HH", 810, 306)),
}


def picture_kind(path: str | os.PathLike[str]) -> Kind:
    """The kind of picture that the extension of ``path`` asks for."""
    return _PICTURES[_picture_format(path)]


def picture_options(path: str | os.PathLike[str]) -> dict[str, Any]:
    """What sets the format and the mark: keywords for ``Figure.savefig``, or ``Image.save`` for a GIF."""
    name = _picture_format(path)
    marks: dict[str, dict[str, Any]] = {
        "png": {"metadata": {"Software": MARK}},
        "jpg": {"pil_kwargs": {"comment": MARK}},
        "gif": {"comment": MARK},
    }
    return {"format": name} | marks.get(name, {"metadata": {"Creator": MARK}})


def _picture_format(path: str | os.PathLike[str]) -> str:
    name = Path(path).suffix.lower().removeprefix(".").replace("jpeg", "jpg")
    if name not in _PICTURES:
        raise DorfError(f"a picture's name must end in one of .{', .'.join(_PICTURES)}; got {path}")
    return name
