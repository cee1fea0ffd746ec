"""The manifest ``marks.csv`` in a folder of ``dorf record``, which lists each of its trials once."""

import csv
import io
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dorf._util.file_kinds import Kind
from dorf._util.files import guarded_write
from dorf.datasets.marks import Span
from dorf.errors import DorfError
from dorf.live.record.collection import SITTINGS, trial_files

_NAME = "marks.csv"
_HEADER = ["path", "start", "end", "label", "subject", "trial"]
_MARKS = Kind("manifest", lambda file: _rows_in(file.read()) is not None)
_LOCK_TIMEOUT_S = 10


class Row(NamedTuple):
    path: Path
    span: Span | None
    label: str
    subject: str
    trial: str

    def cells(self, folder: Path) -> list[str]:
        times = [f"{time_s:.6f}".rstrip("0").rstrip(".") for time_s in self.span] if self.span else ["", ""]
        name = Path(os.path.relpath(self.path, folder)).as_posix()
        return [name, *times, self.label, self.subject, self.trial]


def trial_row(path: Path) -> Row:
    """The row of a whole file that is named ``SUBJECT/LABEL/NUMBER.*``."""
    return Row(path, None, path.parent.name, path.parent.parent.name, path.name.partition(".")[0])


def add_rows(root: Path, marked: list[Row]) -> Path | None:
    """Add these marks, and as whole files the trials that have no row, such as those of a killed run.

    The rows that are there stay. Gives the manifest, or None if there is nothing to list.
    """
    from filelock import FileLock

    if not marked and not any(_whole_rows(root)):
        return None
    (root / SITTINGS).mkdir(exist_ok=True)
    with FileLock(root / SITTINGS / ".lock", timeout=_LOCK_TIMEOUT_S):
        manifest, old = _open(root)
        new = [row.cells(manifest.parent) for row in marked]
        # Another run may have listed this one's trials as whole files meanwhile.
        trials = {tuple(row[3:]) for row in new}
        rows = [row for row in old if row[1] or tuple(row[3:]) not in trials] + new
        trials |= {tuple(row[3:]) for row in rows}
        rows += [row.cells(manifest.parent) for row in _whole_rows(root) if row[2:] not in trials]
        if rows != old:
            csv.writer(text := io.StringIO(), lineterminator="\n").writerows([_HEADER, *rows])
            with guarded_write(manifest, _MARKS) as file:
                file.write(text.getvalue().encode(errors="replace"))
    return manifest


def _whole_rows(root: Path) -> Iterator[Row]:
    for folder in sorted(root.glob("[!.]*/[!.]*/")):
        yield from map(trial_row, sorted(trial_files(folder)))


def _open(root: Path) -> tuple[Path, list[list[str]]]:
    """The manifest and its rows. A file of that name with other columns is the user's, and is left alone."""
    for manifest in (root / _NAME, root / SITTINGS / _NAME):
        if (rows := _rows_in(manifest.read_bytes()) if manifest.exists() else []) is not None:
            return manifest, rows
    raise DorfError(f"{manifest} no longer has the columns {','.join(_HEADER)}, so no marks are added to it")


def _rows_in(content: bytes) -> list[list[str]] | None:
    with suppress(UnicodeDecodeError, csv.Error):
        rows = list(filter(None, csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""))))
        if rows[:1] in ([], [_HEADER]) and all(len(row) == len(_HEADER) for row in rows):
            return rows[1:]
    return None
