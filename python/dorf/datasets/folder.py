"""Listing the captures in a folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePath

from dorf.datasets.dataset import MAX_TRIALS
from dorf.datasets.listing import Listed
from dorf.datasets.pattern import Pattern
from dorf.datasets.trial import Skipped
from dorf.errors import DorfError
from dorf.reading.folders import is_hidden, may_be_capture

DEFAULT_PATTERN = "{subject}/{label}/*"


def list_folder(folder: Path, pattern: str) -> tuple[list[Listed], list[Skipped]]:
    """The files that match ``pattern``, and all others that could be captures."""
    compiled = Pattern(pattern)
    skipped: list[Skipped] = []
    found = {}
    for name, path in _walk(folder.resolve(), "", frozenset(), skipped):
        found[name] = path
        if len(found) > MAX_TRIALS:
            raise DorfError(f"{folder} holds more than {MAX_TRIALS:,} files, which is the limit")
    if not found:
        raise DorfError(
            f"{folder} holds no captures" + "".join(f"; {s.path!r}: {s.reason}" for s in skipped[:1])
        )
    names = sorted(found)
    files = []
    for name, reading in zip(names, compiled.read(names), strict=True):
        if reading is None:
            skipped.append(Skipped(name, "it does not match the pattern"))
        else:
            files.append(Listed(name, found[name], compiled.fields(reading), compiled.wildcards(reading)))
    if not files:
        sample = names[len(names) // 2]
        raise DorfError(
            f"the pattern {pattern!r} matches none of the {len(names):,} files in {folder}, such as "
            f"{sample!r}. Give a pattern for the whole path below that folder, "
            f"as in --pattern '{_example(sample)}'"
        )
    return files, skipped


def one_person_pattern(folder: Path) -> str:
    """``{label}/*`` if the folder's captures lie in a folder for each label, and else the default pattern."""
    pattern = DEFAULT_PATTERN
    for name, _ in _walk(folder.resolve(), "", frozenset(), []):
        if name.count("/") == 2:
            return DEFAULT_PATTERN
        if name.count("/") == 1:
            pattern = "{label}/*"
    return pattern


def _example(name: str) -> str:
    """A pattern as deep as the path ``name``."""
    depth = name.count("/")
    if depth == 0:
        return "{subject}_{label}_{trial}" + "".join(re.findall(r"\.\w+(?:\.gz|\.zip)?$", name)[:1])
    return "{subject}/{label}_*' or '{label}/*" if depth == 1 else "*/" * (depth - 2) + DEFAULT_PATTERN


def _walk(
    folder: Path, prefix: str, above: frozenset[Path], skipped: list[Skipped]
) -> Iterator[tuple[str, str]]:
    """The name below the root and the full path of each file. Links are followed, but not in circles."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if is_hidden(entry.name):
                continue
            name = prefix + entry.name
            try:
                if entry.is_file():
                    if may_be_capture(PurePath(entry.name)):
                        yield name, entry.path
                elif not entry.is_dir():
                    skipped.append(Skipped(name, "it is a broken link, or no regular file"))
                elif (inner := Path(entry.path).resolve()) not in above | {folder}:
                    yield from _walk(inner, name + "/", above | {folder}, skipped)
            except OSError as error:
                skipped.append(Skipped(name, str(error.strerror)))
