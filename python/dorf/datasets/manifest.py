"""Listing the captures that a CSV manifest names."""

import csv
import io
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from unicodedata import normalize

from dorf.datasets.dataset import MAX_TRIALS
from dorf.datasets.listing import Listed
from dorf.datasets.mark_columns import WHOLE, Mark, MarkColumns, spans_by_file
from dorf.datasets.marks import is_ignored
from dorf.datasets.trial import Skipped
from dorf.errors import DorfError

MAX_BYTES = 128 * 2**20
MAX_CELLS = 16_000_000
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 100
_LONGEST_HEADER = 10_000


def list_manifest(manifest: Path) -> tuple[list[Listed], list[Skipped]]:
    """The files in the column ``path``, relative to the manifest, with their marks and their fields."""
    text = _read(manifest)
    lines = io.StringIO(text)
    above, separator, columns = _header(manifest, lines)
    times = MarkColumns.among(columns, f"{manifest}, line {above}")
    if times and "label" not in columns:
        raise DorfError(f"{manifest}, line {above}: marks with a start and an end need the column label")
    if text.count("\n") * len(columns) > MAX_CELLS:
        raise DorfError(f"{manifest} has more than {MAX_CELLS:,} cells, which is the limit")
    folder = manifest.absolute().parent
    files, skipped, seen, marks = [], [], set(), []
    for line, fields in _rows(manifest, lines, above, separator, columns):
        span = times.pop(fields, f"{manifest}, line {line}") if times else None
        cells = (span, *fields.values())
        name = _as_on_disk(folder, fields.pop("path"))
        path = os.path.join(folder, name)  # noqa: PTH118 (a Path would double the time of a row)
        fault = "it repeats an earlier row" if cells in seen else _fault(name, path, fields)
        seen.add(cells)
        origin = f"{manifest.name}, line {line}" if span else ""
        if span:  # The time of a row that is skipped is no background either.
            marks.append((os.path.normpath(path), Mark(span, fields["label"], origin)))
            if is_ignored(fields["label"]) and Path(path).is_file():
                continue
        if fault:
            skipped.append(Skipped(name or manifest.name, f"line {line}: {fault}"))
        else:
            labels = None if "label" in fields else _file_or_column(folder, fields.pop("labels"))
            files.append(Listed(name, path, fields, span=span, origin=origin, labels=labels))
    if not files:
        first = "".join(f"; {entry.path!r}, {entry.reason}" for entry in skipped[:1])
        raise DorfError(f"{manifest} names no usable file{first}")
    if times:
        times.check_numbers()
        files = _with_marks(files, marks)
    return files, skipped


def is_manifest(path: Path) -> bool:
    try:
        _header(path, io.StringIO(_read(path)))
    except DorfError:
        return False
    return True


def _rows(
    manifest: Path, lines: io.StringIO, above: int, separator: str, columns: list[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    """The line and the cells of each row that holds any."""
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        for row in rows:
            if fields := _fields(row, columns, f"{manifest}, line {line}"):
                yield line, fields
            line = above + rows.line_num + 1
    except csv.Error as error:
        raise DorfError(f"{manifest}, line {line}: {error}; check its quotation marks") from None


def _file_or_column(folder: Path, cell: str) -> str | Path | None:
    path = folder / _as_on_disk(folder, cell)
    return path if path.is_file() else cell or None


def _with_marks(files: list[Listed], marks: list[tuple[str, Mark]]) -> list[Listed]:
    spans = spans_by_file(marks)
    marked = []
    for file in files:
        path = os.path.normpath(file.path)
        is_whole = spans[path] == (WHOLE,)
        marked.append(file._replace(span=None) if is_whole else file._replace(marks=spans[path]))
    return marked


def _read(manifest: Path) -> str:
    if manifest.stat().st_size > MAX_BYTES:
        raise DorfError(f"{manifest} is larger than {MAX_BYTES >> 20} MiB, which is the limit for a manifest")
    try:
        text = manifest.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise DorfError(
            f"{manifest} is not UTF-8 text. A data set is a folder, UTHAMO's pickle, or a manifest, which a "
            f"spreadsheet must save as 'CSV UTF-8'"
        ) from None
    if text.count("\n") > MAX_TRIALS + _HEADER_WITHIN:
        raise DorfError(f"{manifest} has more than {MAX_TRIALS:,} rows, which is the limit")
    return text.replace("\0", "")


def _header(manifest: Path, lines: io.StringIO) -> tuple[int, str, list[str]]:
    """Read up to the row of column names, past any title. Gives its line, its separator and the names."""
    first = ""
    for number in range(1, _HEADER_WITHIN + 1):
        line = lines.readline()[:_LONGEST_HEADER]
        first = first or line.strip()
        for separator in _SEPARATORS:
            columns = _names(next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
            if "path" in columns and ("label" in columns or "labels" in columns):
                twice = [name for name, count in Counter(columns).items() if name and count > 1]
                if twice:
                    raise DorfError(f"{manifest}, line {number}: two columns are named {twice[0]!r}")
                return number, separator, columns
    raise DorfError(
        f"{manifest} has no header row with the columns path and label (and subject, for a split by "
        f"person); " + (f"it starts with {first[:80]!r}" if first else "it is empty")
    )


def _names(row: list[str]) -> list[str]:
    return [" ".join(cell.split()).lower() for cell in row]


def _fields(row: list[str], columns: list[str], where: str) -> dict[str, str] | None:
    """A row's cells by column, or None for an empty row or the header again."""
    cells = [cell.strip() for cell in row]
    if any(cells[len(columns) :]):
        raise DorfError(
            f"{where} has {len(cells)} cells, but the header has {len(columns)}; "
            f"put quotation marks around a value that holds the separator"
        )
    cells += [""] * (len(columns) - len(cells))
    fields = {name: cell for name, cell in zip(columns, cells, strict=False) if name}
    is_header = fields["path"].lower() == "path" and fields.get("label", "label").lower() == "label"
    return fields if any(fields.values()) and not is_header else None


def _as_on_disk(folder: Path, name: str) -> str:
    """macOS writes an accent apart from its letter, and other systems take that for another name."""
    name = name.replace("\\", "/")
    if name.isascii():
        return name
    spellings = (name, normalize("NFC", name), normalize("NFD", name))
    return next((spelling for spelling in spellings if os.path.lexists(folder / spelling)), name)


def _fault(name: str, path: str, fields: dict[str, str]) -> str | None:
    if not name:
        return "the path is empty"
    for column in ("label", "subject"):
        if fields.get(column) == "":
            return f"the {column} is empty"
    return None if os.path.isfile(path) else "there is no such file (paths start at the manifest)"  # noqa: PTH113
