"""The kinds of file that dorf writes, and how each is told from other people's files."""

import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from dorf._util import digests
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
    user_work: Callable[[BinaryIO], str | None] = lambda file: None
    """What the user would lose if such a file were replaced, in words that follow the file's name."""
    comment: digests.Comment | None = None
    """How ``guarded_write`` adds a digest, for the kinds whose writers do not."""


def _edits(matches: Callable[[BinaryIO], bool]) -> Callable[[BinaryIO], str | None]:
    return lambda file: None if matches(file) else "was edited, or comes from an earlier release of dorf"


def starting_with(pattern: bytes) -> Callable[[BinaryIO], bool]:
    """Tests whether a file's first few kilobytes match the regular expression ``pattern``."""
    return lambda file: re.match(pattern, file.read(_HEAD_BYTES), re.DOTALL) is not None


def commented(name: str, is_ours: Callable[[BinaryIO], bool], comment: digests.Comment) -> Kind:
    """A kind that has its digest in a comment."""
    return Kind(name, is_ours, _edits(comment.matches), comment)


def model_header(file: BinaryIO) -> dict[str, str]:
    """The metadata of a dorf model, which is empty for any other file."""
    size = int.from_bytes(file.read(8), "little")
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        header = json.loads(file.read(size)) if size <= _MOST_HEADER_BYTES else {}
        if header["__metadata__"]["format"] == "dorf-model":
            return dict(header["__metadata__"])
    return {}


def _is_export(file: BinaryIO) -> bool:
    import zipfile

    with suppress(zipfile.BadZipFile, ValueError, NotImplementedError), zipfile.ZipFile(file) as archive:
        return {"format_version.npy", "dorf_version.npy"} <= set(archive.namelist())
    return False


def _picture(name: str, magic: bytes, comment: digests.Comment) -> Kind:
    def is_ours(file: BinaryIO) -> bool:
        ends = file.read(_HEAD_BYTES)
        if name == "PDF":  # A PDF has its metadata last.
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            ends += file.read()
        return ends.startswith(magic) and MARK.encode() in ends

    return commented(f"{name} picture", is_ours, comment)


MODEL = Kind("model", lambda file: bool(model_header(file)))
"""What the user would lose depends on the new model: see ``model_file.kind_replaced_by``."""
EXPORT = Kind("export", _is_export, _edits(digests.zip_matches))
HTML_REPORT = commented(
    "HTML report", starting_with(rb"\s*<!doctype html>.*?<title>dorf evaluation"), digests.MARKUP
)
JSON_REPORT = Kind(
    "JSON report", starting_with(rb'\{\s*"format": "dorf evaluation"'), _edits(digests.json_matches)
)
RECORDING = Kind("recording", lambda file: False)
"""A recording cannot be made again, so none is ever replaced."""

_PICTURES = {
    "png": _picture("PNG", b"\x89PNG", digests.PNG),
    "svg": _picture("SVG", b"<?xml", digests.MARKUP),
    "pdf": _picture("PDF", b"%PDF", digests.PDF),
    "jpg": _picture("JPEG", b"\xff\xd8", digests.JPEG),
    "gif": _picture("GIF", b"GIF", digests.GIF),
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
