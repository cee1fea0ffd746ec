"""A report as sentences and tables, for the terminal and the page alike."""

from typing import NamedTuple

from dorf.datasets.names import abbreviate
from dorf.evaluation.controls import NOISE_DB
from dorf.evaluation.report import CONTROLS, Report

_MOST_LABELS = 20
_MOST_SKIPPED = 10


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    legend: list[str]


def headline(report: Report) -> str:
    """What was measured, on what."""
    kind = "simulated trials" if report.simulated else "trials"
    calibration = f", then calibrated on its first {report.calibrate} per label" if report.calibrate else ""
    return (
        f"{report.trials:,} {kind}, {len(report.classes)} labels (chance {report.chance:.1%}), "
        f"{len(report.skipped):,} skipped. Each {report.by} was held out in turn{calibration}."
    )


def remarks(report: Report) -> list[str]:
    """All that qualifies the figures."""
    simulated = ["The data is simulated, so these figures say nothing of real recordings."] * report.simulated
    return [
        *simulated,
        *(f"{name} did not run: {why}" for name, why in report.not_run.items()),
        *report.notes,
    ]


def tables(report: Report) -> list[Table]:
    return [_summary(report), _folds(report), *([_controls(report)] if report.calibrate else [])]


def as_text(report: Report) -> str:
    """For a terminal. Names stay text: no control character of theirs gets through."""
    lines = [headline(report), f"Labels: {abbreviate(report.classes, _MOST_LABELS)}."]
    for table in tables(report):
        lines += ["", table.title, *_aligned([table.header, *table.rows]), *table.legend]
    if report.skipped:
        lines += ["", f"Skipped ({len(report.skipped):,})"]
        lines += [f"  {path}: {reason}" for path, reason in report.skipped[:_MOST_SKIPPED]]
    if len(report.skipped) > _MOST_SKIPPED:
        lines.append(f"  and {len(report.skipped) - _MOST_SKIPPED:,} more, which --json and --report name")
    if notes := remarks(report):
        lines += ["", *notes]
    return "\n".join(map(_printable, lines))


def _summary(report: Report) -> Table:
    rows = []
    for name, result in report.methods.items():
        row = [
            name + " *" * result.reconstruction,
            *map(_percent, (result.mean, result.std, result.macro_f1, result.ece)),
        ]
        if comparison := report.comparisons.get(name):
            low, high = comparison.interval
            p = f"{comparison.p:.3f}" if comparison.p >= 0.001 else "<0.001"
            row += [f"{100 * comparison.difference:+.1f}", f"{100 * low:+.1f} to {100 * high:+.1f}", p]
        elif report.comparisons:
            row += ["best", "", ""]
        rows.append(row)
    header = ["method", "mean", "sd", "macro F1", "ECE"]
    legend = ["ECE: expected calibration error, the mean gap between confidence and accuracy."]
    if any(result.reconstruction for result in report.methods.values()):
        legend.append("* A reconstruction from a partial description, not its authors' code.")
    if report.comparisons:
        header += ["against best", "95% interval", "p"]
        legend.append(
            f"A paired t-test over the {len(report.folds)} folds; p has Holm's correction, the interval none."
        )
    return Table("Accuracy (%)", header, rows, legend)


def _folds(report: Report) -> Table:
    rows = [
        [fold, *(_percent(each.folds[fold]) for each in report.methods.values())] for fold in report.folds
    ]
    return Table(f"Accuracy (%) by held-out {report.by}", [report.by, *report.methods], rows, [])


def _controls(report: Report) -> Table:
    rows = [
        [name, _percent(result.mean)]
        + [_percent(result.controls[key].mean) if key in result.controls else "none" for key in CONTROLS]
        for name, result in report.methods.items()
    ]
    legend = [
        f"Only: every trial is its static channel plus noise at {NOISE_DB} dB. It should be near chance.",
        "Swapped: test trials carry another label's static channel. It should be near the calibrated score.",
    ]
    return Table("Controls (%)", ["method", "calibrated", *CONTROLS.values()], rows, legend)


def _percent(fraction: float) -> str:
    return f"{100 * fraction:.1f}"


def _aligned(rows: list[list[str]]) -> list[str]:
    from rich.cells import cell_len

    cells = [[_printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        figures = [gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True)]
        lines.append("  ".join(["", row[0] + gaps[0], *figures]).rstrip())
    return lines


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
