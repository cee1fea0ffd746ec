"""One person's recordings on disk, in the default layout: ``{subject}/{label}/{trial}``."""

import random
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

from dorf._util import pcap
from dorf._util.file_kinds import RECORDING
from dorf._util.files import guarded_write
from dorf.datasets.marks import IGNORE, is_ignored
from dorf.datasets.names import canonical_name, respellings
from dorf.errors import DorfError
from dorf.live.events import UNKNOWN
from dorf.recognizer import BACKGROUND, is_background

SITTINGS = ".sittings"
"""The folder of the long recordings. It is hidden, so that they are not taken for trials."""

_SUFFIXES = {"nexmon": ".pcap", "esp32": ".csv", "intel5300": ".dat", "atheros": ".dat", "table": ".csv"}
_CONTAINERS = {b"\x0a\x0d\x0d\x0a": ".pcapng", pcap.FILE_HEADER[:4]: ".pcap", b"ESPR": ".espr"}
"""By their first bytes. They can hold several formats."""
_FOLDER_NAME = re.compile(r'[^.\x00-\x1f<>:"/\\|?*][^\x00-\x1f<>:"/\\|?*]{0,99}(?<!\.)')
_NUMBERED = re.compile(r"([0-9]+)(\.rx[0-9]+)?\.\w+")


class Collection:
    """Adds recordings to a folder. It replaces and deletes none."""

    def __init__(self, root: Path, subject: str, labels: Sequence[str]) -> None:
        if not labels:
            raise DorfError("give at least one label, as in --labels circle,push-pull")
        if len(set(labels)) < len(labels) or respellings("label", labels):
            raise DorfError(f"a label is given twice in {', '.join(labels)}")
        if any(canonical_name("label", label) == UNKNOWN for label in labels):
            raise DorfError(
                f"the label {UNKNOWN} is what dorf live gives to motion that it cannot name, so choose "
                f"another. Record motion that a model should ignore with --background"
            )
        if any(map(is_ignored, labels)):
            raise DorfError(
                f"the label {IGNORE} marks time that is left out of a data set, so choose another"
            )
        self.root = root
        self.folder = _child(root, "subject", subject)
        self._folders = {label: _child(self.folder, "label", label) for label in labels}
        self._labels = list(labels)
        if not any(map(is_background, labels)):
            self._folders[BACKGROUND] = _child(self.folder, "label", BACKGROUND)

    @property
    def receivers(self) -> int | None:
        """The number of receivers in this person's trials; ``None`` if there are none, or it varies."""
        trials = (trial_files(folder).values() for folder in self.folder.glob("[!.]*/"))
        counts = {count for numbers in trials for count in Counter(numbers).values()}
        return counts.pop() if len(counts) == 1 else None

    def prepare(self) -> None:
        """Make the folders, so that a place that cannot be written fails before anyone moves."""
        for label in self._labels:
            self._folders[label].mkdir(parents=True, exist_ok=True)

    def plan(self, trials: int, rng: random.Random) -> list[str]:
        """The labels that bring each to ``trials``, in rounds that are each shuffled.

        Every label then meets every state of a drifting room, however early the session stops.
        """
        done = {label: len(self._numbers(label)) for label in self._labels}
        rounds = ([label for label in done if done[label] <= number] for number in range(trials))
        return [label for labels in rounds for label in rng.sample(labels, len(labels))]

    def missing_background(self, clips: int) -> int:
        """How many of that many are not there yet; none if the background is among the labels."""
        if any(map(is_background, self._labels)):
            return 0
        return max(clips - len(self._numbers(BACKGROUND)), 0)

    def add(self, label: str, files: Sequence[bytes], formats: Sequence[str | None]) -> list[Path]:
        """Save one trial, whole or not at all: a file from each receiver."""
        return _save(self._folders[label], [[data] for data in files], formats)

    def add_sitting(self, contents: Sequence[Iterable[bytes]], formats: Sequence[str | None]) -> list[Path]:
        """Save a long recording in the same way, from each receiver's bytes in pieces."""
        return _save(self.root / SITTINGS / self.folder.name, contents, formats)

    def set_aside(self, paths: Sequence[Path]) -> list[Path]:
        """Move a trial's files into a hidden folder, where data sets do not look."""
        hidden = paths[0].parent / ".redone"
        hidden.mkdir(exist_ok=True)
        places = _claim(hidden, 1, ["".join(path.suffixes) for path in paths])
        return [path.replace(place) for path, place in zip(paths, places, strict=True)]

    def _numbers(self, label: str) -> set[int]:
        return set(trial_files(self._folders[label]).values())


def trial_files(folder: Path) -> dict[Path, int]:
    """The recordings in a folder that are named as ``Collection`` names them, with their numbers."""
    files = (path for path in folder.glob("*") if path.is_file() and path.stat().st_size)
    return {path: int(match[1]) for path in files if (match := _NUMBERED.fullmatch(path.name))}


def only_subject(root: Path) -> str | None:
    """The person whose recordings a folder holds, if there is just one."""
    subjects = {folder.parent.name for folder in root.glob("[!.]*/[!.]*/") if folder.is_dir()}
    return subjects.pop() if len(subjects) == 1 else None


def _save(folder: Path, contents: Sequence[Iterable[bytes]], formats: Sequence[str | None]) -> list[Path]:
    pieces = [iter(content) for content in contents]
    heads = [next(each) for each in pieces]
    endings = [
        f".rx{receiver}" * (len(heads) > 1)
        + (_CONTAINERS.get(head[:4]) or _SUFFIXES.get(format or "", ".csi"))
        for receiver, (head, format) in enumerate(zip(heads, formats, strict=True), 1)
    ]
    folder.mkdir(parents=True, exist_ok=True)
    paths = _claim(folder, max(trial_files(folder).values(), default=0) + 1, endings)
    try:
        for path, head, rest in zip(paths, heads, pieces, strict=True):
            with guarded_write(path, RECORDING) as file:
                file.writelines(chain([head], rest))
    except BaseException:
        for path in paths:
            path.unlink()
        raise
    return paths


def _child(parent: Path, field: str, name: str) -> Path:
    """The folder for ``name``: one that is there already, if data sets take it for the same name."""
    if not _FOLDER_NAME.fullmatch(name):
        raise DorfError(
            f'the {field} {name!r} cannot name a folder: use 1 to 100 characters, none of <>:"/\\|?*, '
            "and no dot at either end"
        )
    present = sorted(path.name for path in parent.glob("*") if path.is_dir())
    same = (other for other in present if name not in present and respellings(field, [other, name]))
    return parent / next(same, name)


def _claim(folder: Path, number: int, endings: Sequence[str]) -> list[Path]:
    """New, empty files with the first free number from ``number``. No other process can claim the same."""
    paths: list[Path] = []
    while len(paths) < len(endings):
        try:
            (path := folder / f"{number:03}{endings[len(paths)]}").touch(exist_ok=False)
            paths.append(path)
        except FileExistsError:
            for claimed in paths:
                claimed.unlink()
            paths, number = [], number + 1
    return paths
