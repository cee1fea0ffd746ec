"""The label of each frame, from a column of its table or from a file beside it."""

import csv
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dorf.capture import Capture
from dorf.errors import DorfError
from dorf.fast import timing_of
from dorf.fast.meter import in_order
from dorf.reading.files import opened
from dorf.reading.label_files import LABEL_COLUMNS, SEPARATORS, read_labels
from dorf.reading.options import LayoutOptions
from dorf.reading.packing import ARRAY_KINDS
from dorf.reading.stream import Stream

_HEADER_WITHIN = 100
_LIST = re.compile(r"\[[^\]]*\]")
_MANY_NUMBERS = re.compile(rb"(?:[0-9]++[^0-9a-zA-Z/\\]++){24}")
"""What a frame has, and a row of a manifest has not."""
_SAME_LENGTH_S = 0.01


class FrameLabels(NamedTuple):
    times: NDArray[np.float64]
    """On the clock of ``in_order``."""
    labels: list[str]


class _Column(NamedTuple):
    first_line: int
    separator: str
    width: int
    place: int

    def cell(self, line: bytes) -> str | None:
        """None if the row's cells do not line up with the header."""
        cells = _cells(_LIST.sub("list", line.decode(errors="replace")), self.separator)
        if len(cells) == self.width or (cells and self.place == 0):
            return cells[self.place]
        # One name in the header may stand for many numbers.
        return cells[-1] if len(cells) > self.width == self.place + 1 else None


def first_labels(path: str) -> set[str]:
    """The labels in the first rows of a table. It is empty for a file without a column of labels."""
    with opened(path, None) as content:
        lines = b"" if content.kind in ARRAY_KINDS else next(content.chunks(), b"")
    rows = lines.split(b"\n")[:-1]
    columns = _columns(rows, None) if _MANY_NUMBERS.search(lines) else []
    cells = (column.cell(row) for column in columns for row in rows[column.first_line :])
    return {cell.strip() for cell in cells if cell is not None}


def labels_in_column(
    path: str, column: str | None, capture: Capture, options: Mapping[str, Any]
) -> FrameLabels:
    """``column`` is a name, a number from 1, or None for a usual name. ``options`` gave the ``capture``."""
    lines = _lines(path, options)
    found = _columns(lines, column)
    if len(found) > 1:
        raise DorfError(
            "several of its columns may hold labels; name one with frame_labels=, or in a manifest's "
            "column labels"
        )
    if not found:
        raise DorfError(
            f"there is no column or file of labels named {column!r}"
            if column
            else "it has no column of labels, and no file of labels beside it"
        )
    rows = [at for at in range(found[0].first_line, len(lines)) if lines[at].strip()]
    if len(rows) == capture.csi.shape[-1]:
        times, rows = _timed(capture, rows)
    else:
        times, rows = _frame_lines(lines, capture, options)
    labels = []
    for row in rows:
        if (cell := found[0].cell(lines[row])) is None:
            raise DorfError(f"the cells of line {row + 1} do not match the header, so its label is unknown")
        labels.append(cell)
    return FrameLabels(times, labels)


def labels_in_file(path: str, label_file: str, capture: Capture, options: Mapping[str, Any]) -> FrameLabels:
    """The file has a label for each frame, or for each row if some rows are no frames of the ``capture``."""
    labels, frames = read_labels(label_file), capture.csi.shape[-1]

    def has(count: int) -> bool:  # Empty lines at the end may be labels, or nothing.
        return len(labels) >= count and not any(labels[count:])

    is_text = capture.info.format in ("table", "esp32")
    if len(labels) != frames and is_text:
        lines = _lines(path, options)
        rows = [at for at, line in enumerate(lines) if line.strip()]
        times, used = _frame_lines(lines, capture, options)
        for labelled in (rows, rows[1:]):  # The first row may be a header.
            if labelled[0] <= used[0] and has(len(labelled)):
                by_line = dict(zip(labelled, labels, strict=False))
                return FrameLabels(times, [by_line[line] for line in used])
    if not has(frames):
        raise DorfError(f"it has {frames:,} frames, but {Path(label_file).name} has {len(labels):,} labels")
    return FrameLabels(*_timed(capture, labels[:frames]))


def _lines(path: str, options: Mapping[str, Any]) -> list[bytes]:
    with opened(path, options.get("member")) as content:
        return [] if content.kind in ARRAY_KINDS else b"".join(content.chunks()).split(b"\n")


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line.rstrip("\r")], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def _columns(lines: list[bytes], wanted: str | None) -> list[_Column]:
    """The columns with that name or number, or with a usual name for labels."""
    names = {wanted.strip().lower()} if wanted else LABEL_COLUMNS
    for at, line in enumerate(lines[:_HEADER_WITHIN]):
        text = _LIST.sub("list", line.decode("utf-8-sig", "replace"))
        separator = max(SEPARATORS, key=text.count)
        cells = [cell.strip().lower() for cell in _cells(text, separator)]
        if wanted and wanted.isdecimal():
            if _MANY_NUMBERS.search(line) and 0 < int(wanted) <= len(cells):
                return [_Column(at, separator, len(cells), int(wanted) - 1)]
        elif len(cells) > 1 and (places := [place for place, cell in enumerate(cells) if cell in names]):
            return [_Column(at + 1, separator, len(cells), place) for place in places]
    return []


def _timed(capture: Capture, items: list[Any]) -> tuple[NDArray[np.float64], list[Any]]:
    """The times of the frames that ``in_order`` keeps, and those frames' ``items``."""
    ordered = in_order(capture)
    if ordered is not capture and (timing := timing_of(capture)):
        items = [items[frame] for frame in timing.frames]
    return np.asarray(ordered.times), items


def _frame_lines(
    lines: list[bytes], capture: Capture, options: Mapping[str, Any]
) -> tuple[NDArray[np.float64], list[int]]:
    """The time and the line of each frame, in a text of which some rows were skipped or left out."""
    given = {name: options.get(name) for name in (*LayoutOptions.__annotations__, "rate_hz", "shape")}
    known: dict[str, Any] = given | {"like": capture.info.reading, "transmitter": capture.info.transmitter}
    stream, times, offsets = Stream(**known), [], []
    part = stream.feed(b"\n".join(lines)) or stream.flush()
    while part:
        times.append(np.asarray(part.times))
        offsets.append(stream.offsets)
        part = stream.flush()
    end_s = np.asarray(in_order(capture).times)[-1]
    if not times or abs(times[-1][-1] - end_s) > _SAME_LENGTH_S:
        raise DorfError("its rows cannot be matched with its frames; mark it in a manifest, by start and end")
    ends = np.cumsum([len(line) + 1 for line in lines])
    return np.concatenate(times), ends.searchsorted(np.concatenate(offsets), "right").tolist()
