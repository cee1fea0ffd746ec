"""The columns ``start`` and ``end`` of a manifest."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from dorf.datasets.marks import Span, is_ignored
from dorf.datasets.names import canonical_name
from dorf.errors import DorfError

WHOLE: Span = (0.0, math.inf)

_COLUMN = re.compile(
    r"(?:(?:t|time)[ _]?)?(?:(?P<start>start|begin|onset)|(?P<end>end|stop)|(?P<offset>offset))"
    r"(?:[ _]?time)?[ _]?[(\[]?(?P<unit>s|secs?|seconds|ms|frames?|samples?|row|index|idx)?[)\]]?"
)
_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[+-]?[0-9]+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")


class Mark(NamedTuple):
    """A row's part of its file."""

    span: Span
    label: str
    origin: str


class MarkColumns:
    """Reads the times of a manifest's rows."""

    def __init__(self, start: str, end: str) -> None:
        self._names = (start, end)
        self._decimal_signs: set[str] = set()
        self._unclear: dict[str, str] = {}
        """By its sign, the first number that could have thousands."""

    @classmethod
    def among(cls, columns: list[str], where: str) -> "MarkColumns | None":
        matches = [match for name in columns if (match := _COLUMN.fullmatch(name))]
        starts, ends, offsets = ([m[0] for m in matches if m[kind]] for kind in ("start", "end", "offset"))
        if not starts and not ends:
            return None
        ends = ends or (offsets if starts[0].startswith("onset") else [])
        if len(starts) != 1 or len(ends) != 1:
            raise DorfError(
                f"{where}: marks need one column start and one column end, but it has "
                f"{' and '.join(map(repr, starts + ends))}. Give another name to a column that marks no time"
            )
        for match in matches:
            if match[0] in starts + ends and not re.fullmatch("s|sec.*|ms", match["unit"] or "s"):
                raise DorfError(
                    f"{where}: the column {match[0]!r} counts frames, but marks are in seconds from a file's "
                    f"first frame. Convert them, and name the columns start and end"
                )
        return cls(starts[0], ends[0])

    def pop(self, fields: dict[str, str], where: str) -> Span:
        """Take the times out of a row's ``fields``."""
        cells = [fields.pop(name) for name in self._names]
        if not any(cells):
            return WHOLE
        if not all(cells):
            raise DorfError(
                f"{where}: {self._names[cells.index('')]} is empty; give both times, or neither for the "
                f"whole file"
            )
        start_s, end_s = (self._seconds(*pair, where) for pair in zip(self._names, cells, strict=True))
        if end_s <= start_s:
            raise DorfError(f"{where}: the end, {cells[1]}, must come after the start, {cells[0]}")
        return start_s, end_s

    def check_numbers(self) -> None:
        """After the last row, refuse a number such as 1,250 unless the others show what its sign means."""
        for sign, said in self._unclear.items():
            if (self._decimal_signs or {"."}) != {sign}:
                raise DorfError(
                    f"{said} may have a decimal sign or a sign for thousands; write all times with a "
                    f"decimal point and nothing else"
                )

    def _seconds(self, name: str, cell: str, where: str) -> float:
        text = cell.replace("\N{MINUS SIGN}", "-")
        value = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan
        if not 0 <= value < math.inf:
            raise DorfError(
                f"{where}: {name} is {cell!r}, but it must be the time from the file's first frame, as a "
                f"number such as 12.5"
            )
        if sign := next((sign for sign in ".," if sign in text), None):
            if _THOUSANDS.fullmatch(text):
                self._unclear.setdefault(sign, f"{where}: {cell!r}")
            else:
                self._decimal_signs.add(sign)
        return value / 1000 if name.rstrip(")]").endswith("ms") else value


def spans_by_file(marks: Iterable[tuple[str, Mark]]) -> dict[str, tuple[Span, ...]]:
    """The marks of each file by their start. No moment may belong to two actions."""
    by_file = defaultdict(list)
    for path, mark in marks:
        by_file[path].append(mark)
    for own in by_file.values():
        own.sort()
        _check_overlaps([mark for mark in own if mark.label and not is_ignored(mark.label)])
    return {path: tuple(dict.fromkeys(mark.span for mark in own)) for path, own in by_file.items()}


def _check_overlaps(marks: list[Mark]) -> None:
    if all(mark.span == WHOLE for mark in marks):
        return  # These are copies, which an evaluation and `dorf check` report.
    last = marks[0]
    for mark in marks[1:]:
        is_other = canonical_name("label", mark.label) != canonical_name("label", last.label)
        # A spreadsheet's sums are off in their last digits.
        if is_other and mark.span[0] < last.span[1] - 1e-6:
            raise DorfError(
                f"{mark.origin}: the mark {mark.label!r} starts at {mark.span[0]:.10g} s, within the mark "
                f"{last.label!r} in {last.origin}. Marks with different labels must not overlap"
            )
        last = max(last, mark, key=lambda each: each.span[1])
