"""Files that lie beside a recording and have a label for each of its rows."""

import csv
import os
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from dorf.errors import DorfError

LABEL_COLUMNS = frozenset({"label", "labels", "activity", "action", "gesture", "class", "annotation"})
SEPARATORS = ",;\t|"

_LABELS, _DATA = "(?:annotations?|labels?|y)", "(?:input|data|csi|x)"
_LABEL_FILE = re.compile(rf"(?:{_LABELS}[_-](.+)|(.+)[._-]{_LABELS})\.(?:csv|tsv|txt|npy)")
_DATA_WORD = re.compile(rf"{_DATA}[_-](.+)|(.+)[._-]{_DATA}")


class LabelFiles:
    """Pairs ``input_1.csv`` with ``annotation_1.csv``, ``a-x.npy`` with ``a-y.npy``, and the like."""

    def __init__(self) -> None:
        self._folders: dict[Path, dict[str, list[str]]] = {}

    @staticmethod
    def is_one(path: str) -> bool:
        return _LABEL_FILE.fullmatch(Path(path).name.lower()) is not None

    def beside(self, recording: str) -> list[str]:
        """The files whose names say that they label ``recording``."""
        path = Path(recording)
        if path.parent not in self._folders:
            self._folders[path.parent] = defaultdict(list)
            for name in sorted(os.listdir(path.parent)):  # noqa: PTH208
                if match := _LABEL_FILE.fullmatch(name.lower()):
                    self._folders[path.parent][match[1] or match[2]].append(str(path.parent / name))
        stem = Path(path.name.lower().removesuffix(".gz")).stem
        keys = [stem, match[1] or match[2]] if (match := _DATA_WORD.fullmatch(stem)) else [stem]
        return [found for key in keys for found in self._folders[path.parent].get(key, ())]


def read_labels(path: str) -> list[str]:
    """The labels in an npy vector, in a text of one on each line, or in a table's column of labels."""
    name = Path(path).name
    try:
        if name.lower().endswith(".npy"):
            values = np.load(path, mmap_mode="r").squeeze()
            if values.ndim != 1:
                raise ValueError(f"its shape is {values.shape}")
            return [str(value) for value in values.astype(str)]
        lines = Path(path).read_text(encoding="utf-8-sig").splitlines()
        separator = next((each for each in SEPARATORS if lines and each in lines[0]), ",")
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except (ValueError, EOFError, csv.Error) as error:
        raise DorfError(
            f"{name} must hold a label for each row, as UTF-8 text or a vector: {error}"
        ) from None
    named = [at for row in rows[:1] for at, cell in enumerate(row) if cell.strip().lower() in LABEL_COLUMNS]
    if len(named) == 1:
        return [row[named[0]] if len(row) > named[0] else "" for row in rows[1:]]
    if any(any(row[1:]) for row in rows):
        raise DorfError(f"{name} has several columns, so exactly one of them must be named label")
    return [row[0] if row else "" for row in rows]
