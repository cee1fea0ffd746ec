"""Findings for a terminal. Names stay text: no control character of theirs gets through."""

from dorf._util.terminal import as_text
from dorf.datasets.names import abbreviate
from dorf.evaluation.render import tables
from dorf.evaluation.results import Findings

_MOST_LABELS = 20
_MOST_SKIPPED = 10


def to_text(report: Findings) -> str:
    labels = f"Labels: {abbreviate(report.classes, _MOST_LABELS)}."
    lines = [tables.headline(report), *tables.shortcut_warnings(report), labels]
    *shown, by_label = tables.accuracies(report)
    for table in [*shown, by_label] if len(by_label.rows) <= _MOST_LABELS else shown:
        lines += ["", table.title, *_aligned([table.header, *table.rows]), *table.legend]
    if report.skipped:
        lines += ["", f"Skipped ({len(report.skipped):,})"]
        lines += [f"  {path}: {reason}" for path, reason in report.skipped[:_MOST_SKIPPED]]
    if len(report.skipped) > _MOST_SKIPPED:
        lines.append(f"  and {len(report.skipped) - _MOST_SKIPPED:,} more, which --json and --report name")
    return "\n".join(map(as_text, [*lines, "", tables.scope(report), *tables.remarks(report)]))


def _aligned(rows: list[list[str]]) -> list[str]:
    from rich.cells import cell_len

    cells = [[as_text(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        figures = [gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True)]
        lines.append("  ".join(["", row[0] + gaps[0], *figures]).rstrip())
    return lines
