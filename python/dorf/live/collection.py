"""One person's recordings on disk, in the default layout: ``{subject}/{label}/{trial}``."""

import random
import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from dorf._util.files import atomic_write
from dorf.datasets.names import respellings
from dorf.errors import DorfError

_SUFFIXES = {"nexmon": ".pcap", "esp32": ".csv", "intel5300": ".dat", "atheros": ".dat"}
_PCAPNG = b"\x0a\x0d\x0d\x0a"
_FOLDER_NAME = re.compile(r'[^.\x00-\x1f<>:"/\\|?*][^\x00-\x1f<>:"/\\|?*]{0,99}(?<!\.)')
_NUMBERED = re.compile(r"([0-9]+)\.\w+")


class Collection:
    """Adds recordings to a folder. It replaces and deletes none."""

    def __init__(self, root: Path, subject: str, labels: Sequence[str]) -> None:
        if not labels:
            raise DorfError("give at least one label, as in --labels circle,push-pull")
        if len(set(labels)) < len(labels) or respellings("label", labels):
            raise DorfError(f"a label is given twice in {', '.join(labels)}")
        self.folder = _child(root, "subject", subject)
        self._folders = {label: _child(self.folder, "label", label) for label in labels}

    def prepare(self) -> None:
        """Make the folders, so that a place that cannot be written fails before anyone moves."""
        for folder in self._folders.values():
            folder.mkdir(parents=True, exist_ok=True)

    def plan(self, trials: int, rng: random.Random) -> list[str]:
        """The labels that bring each to ``trials``, in rounds that are each shuffled.

        Every label then meets every state of a drifting room, however early the session stops.
        """
        done = {label: len(self._numbers(label)) for label in self._folders}
        rounds = ([label for label in done if done[label] <= number] for number in range(trials))
        return [label for labels in rounds for label in rng.sample(labels, len(labels))]

    def add(self, label: str, data: bytes, format: str | None) -> Path:
        suffix = ".pcapng" if data.startswith(_PCAPNG) else _SUFFIXES.get(format or "", ".csi")
        path = _claim(self._folders[label], max(self._numbers(label), default=0) + 1, suffix)
        try:
            with atomic_write(path) as file:
                file.write(data)
        finally:
            if not path.stat().st_size:
                path.unlink()
        return path

    def set_aside(self, path: Path) -> Path:
        """Move a recording into a hidden folder, where data sets do not look."""
        hidden = path.parent / ".redone"
        hidden.mkdir(exist_ok=True)
        return path.replace(_claim(hidden, 1, path.suffix))

    def _numbers(self, label: str) -> list[int]:
        names = [
            path.name for path in self._folders[label].glob("*") if path.is_file() and path.stat().st_size
        ]
        return [int(match[1]) for name in names if (match := _NUMBERED.fullmatch(name))]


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


def _claim(folder: Path, first: int, suffix: str) -> Path:
    """A new, empty file with the first free number. No other process can claim the same."""
    paths = (folder / f"{number:03}{suffix}" for number in count(first))
    while True:
        try:
            (path := next(paths)).touch(exist_ok=False)
        except FileExistsError:
            continue
        return path
