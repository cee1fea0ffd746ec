"""The capture files in folders."""

import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePath

from dorf._util.files import StrPath
from dorf._util.sorting import natural
from dorf.errors import DorfError

_OTHER_SUFFIXES = frozenset({
    ".md", ".rst", ".pdf", ".doc", ".docx", ".html", ".tex", ".png", ".jpg", ".jpeg", ".gif", ".svg", ".mp4",
    ".avi", ".mov", ".mkv", ".wav", ".py", ".pyc", ".ipynb", ".m", ".sh", ".c", ".h", ".cpp", ".yaml", ".yml",
    ".toml", ".json", ".ini", ".cfg", ".db", ".dorf", ".pt", ".pth", ".onnx", ".xls", ".xlsx",
})  # fmt: skip
_OTHER_STEMS = frozenset({"readme", "license", "licence", "notes", "manifest", "labels", "metadata"})
_HIDDEN = re.compile(r"\..*|__MACOSX|__pycache__|@eaDir|\$RECYCLE\.BIN", re.IGNORECASE | re.DOTALL)
_LITTER = re.compile(r"__.*|~\$.*|.*~|Icon\r|.*:Zone\.Identifier", re.IGNORECASE)
"""Files that systems and editors leave beside recordings."""


def is_hidden(name: str) -> bool:
    """Whether a file or folder is hidden, or belongs to the system."""
    return _HIDDEN.fullmatch(name) is not None


def may_be_capture(path: PurePath) -> bool:
    """False for what lies beside recordings: hidden files, backups, notes, pictures, code and models."""
    is_litter = any(map(is_hidden, path.parts)) or _LITTER.fullmatch(path.name)
    return not (is_litter or path.suffix.lower() in _OTHER_SUFFIXES or path.stem.lower() in _OTHER_STEMS)


def capture_files(paths: Iterable[StrPath]) -> list[Path]:
    """``paths``, with each folder replaced by the captures in it and below it, in natural order.

    >>> captures = [dorf.read(path) for path in capture_files(["recordings", "extra.pcap"])]

    Raises:
        DorfError: A folder holds no capture.
    """
    files: list[Path] = []
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        found = _below(path) if path.is_dir() else [path]
        if not found:
            raise DorfError(f"{path}: the folder holds no capture files")
        files += found
    return files


def _below(folder: Path) -> list[Path]:
    def fail(error: OSError) -> None:
        raise error

    found = []
    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = [name for name in folders if not is_hidden(name)]
        found += [
            path
            for name in names
            if may_be_capture(PurePath(name)) and (path := Path(parent, name)).is_file()
        ]
    return sorted(found, key=lambda path: [natural(part) for part in path.parts])
