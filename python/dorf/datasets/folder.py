"""Listing the captures in a folder."""

import re
from collections import Counter
from pathlib import Path

from dorf.datasets.dataset import MAX_TRIALS
from dorf.datasets.listing import Listed
from dorf.datasets.pattern import Pattern
from dorf.datasets.roles import TEST, TRAIN, is_split, split_role
from dorf.datasets.runs import has_frame_labels
from dorf.datasets.trial import Skipped
from dorf.errors import DorfError
from dorf.reading.folders import walk_captures

DEFAULT_PATTERN = "{subject}/{label}/*"


def list_folder(folder: Path, pattern: str) -> tuple[list[Listed], list[Skipped]]:
    """The files that match ``pattern``, and all others that could be captures."""
    compiled = Pattern(pattern)
    skipped: list[Skipped] = []

    def skip(name: str, error: OSError | None) -> None:
        reason = str(error.strerror) if error else "it is a broken link, or no regular file"
        skipped.append(Skipped(name, reason))

    found = {}
    for name, path in walk_captures(folder, skip):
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


def default_pattern(folder: Path, *, allow_one_person: bool) -> str:
    """The pattern of a folder for which none was given."""
    tops = [entry.name for entry in folder.iterdir() if entry.is_dir()]
    if not any(name[0] != "." for name in tops):
        paths = sorted(path for _, path in walk_captures(folder, lambda *_: None))
        if has_frame_labels(paths):
            return "*"
    roles = Counter(map(split_role, tops))
    if roles[TRAIN] > 1 and roles[TEST]:
        raise DorfError(
            f"the folders of {folder} name both a split and something else, so they are not simply people. "
            f"Give a pattern, such as --pattern '{{subject}}_{{split}}/{{label}}/*'"
        )
    if is_split(tops):
        names = [name for name, _ in walk_captures(folder, lambda *_: None)]
        depths = Counter(name.count("/") for name in names if split_role(name.partition("/")[0]))
        # Folders named so can also lie beside those of the people.
        if 2 * depths.total() > len(names):
            return "{split}/" + (DEFAULT_PATTERN if depths[3] > depths[2] else "{label}/*")
    return _one_person_pattern(folder) if allow_one_person else DEFAULT_PATTERN


def _one_person_pattern(folder: Path) -> str:
    """``{label}/*`` if the folder's captures lie in a folder for each label, and else the default pattern."""
    pattern = DEFAULT_PATTERN
    for name, _ in walk_captures(folder, lambda *_: None):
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
