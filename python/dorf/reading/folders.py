"""The capture files in folders."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePath

from dorf._util.files import StrPath
from dorf._util.sorting import natural
from dorf.errors import DorfError
from dorf.reading.json_frames import holds_frames

_OTHER_SUFFIXES = frozenset({
    ".md", ".rst", ".pdf", ".doc", ".docx", ".html", ".tex", ".png", ".jpg", ".jpeg", ".gif", ".svg", ".mp4",
    ".avi", ".mov", ".mkv", ".wav", ".py", ".pyc", ".ipynb", ".m", ".sh", ".c", ".h", ".cpp", ".yaml", ".yml",
    ".toml", ".json", ".ini", ".cfg", ".db", ".dorf", ".pt", ".pth", ".onnx", ".xls", ".xlsx",
})  # fmt: skip
_OTHER_STEMS = frozenset({"readme", "license", "licence", "notes", "manifest", "labels", "marks", "metadata"})
_HIDDEN = re.compile(r"\..*|__MACOSX|__pycache__|@eaDir|\$RECYCLE\.BIN", re.IGNORECASE | re.DOTALL)
_LITTER = re.compile(r"__.*|~\$.*|.*~|Icon\r|.*:Zone\.Identifier", re.IGNORECASE)
"""Files that systems and editors leave beside recordings."""


def may_be_capture(path: PurePath) -> bool:
    """False for what lies beside recordings: hidden files, backups, notes, pictures, code and models."""
    is_litter = any(map(_is_hidden, path.parts)) or _LITTER.fullmatch(path.name)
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


def walk_captures(
    folder: Path, on_fault: Callable[[str, OSError | None], object]
) -> Iterator[tuple[str, str]]:
    """The name below ``folder`` and the full path of each capture. Links are followed, but not in circles.

    ``on_fault`` gets the name of whatever cannot be opened, with the error, or with ``None`` if it is a
    broken link or no regular file.
    """

    def walk(parent: Path, prefix: str, above: frozenset[Path]) -> Iterator[tuple[str, str]]:
        with os.scandir(parent) as entries:
            for entry in entries:
                if _is_hidden(entry.name):
                    continue
                name = prefix + entry.name
                try:
                    if entry.is_file():
                        if may_be_capture(PurePath(entry.name)) or _is_json_recording(entry):
                            yield name, entry.path
                    elif not entry.is_dir():
                        on_fault(name, None)
                    elif (inner := Path(entry.path).resolve()) not in above:
                        yield from walk(inner, name + "/", above | {inner})
                except OSError as error:
                    on_fault(name, error)

    root = folder.resolve()
    return walk(root, "", frozenset({root}))


def _is_json_recording(entry: os.DirEntry[str]) -> bool:
    """Settings and reports end in .json too, so only the content tells."""
    name = PurePath(entry.name)
    return name.suffix.lower() == ".json" and may_be_capture(name.with_suffix(".txt")) and holds_frames(entry)


def _below(folder: Path) -> list[Path]:
    def fail(name: str, error: OSError | None) -> None:
        if error:
            raise error

    names = [name for name, _ in walk_captures(folder, fail)]
    return [folder / name for name in sorted(names, key=lambda name: list(map(natural, name.split("/"))))]


def _is_hidden(name: str) -> bool:
    """Whether a file or folder is hidden, or belongs to the system."""
    return _HIDDEN.fullmatch(name) is not None
