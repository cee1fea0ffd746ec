"""Findings as CSV, Markdown and LaTeX. In each, a name stays text: no formula, link or command."""

import csv
import io
import re
from collections.abc import Iterator

from dorf._util.file_kinds import MARK
from dorf._util.terminal import as_text
from dorf.evaluation.render import tables
from dorf.evaluation.render.tables import Table
from dorf.evaluation.results import Findings

CSV_HEADER = "method,measure,of,value,sd,trials"
MARKDOWN_MARK = f"<!-- {MARK} -->"
LATEX_MARK = f"% {MARK}."

_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")
_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~$#!{}@]|:(?=\S)|(?<=www)\.")
_LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "#$%&_{}"}
    | {letter: f"{{{letter}}}" for letter in "[]*"}  # After \\ they would be its options.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
    }
)
_ROWS_PER_PAGE = 36
_MOST_WIDE_COLUMNS = 5
_NARROW = r"\footnotesize\setlength{\tabcolsep}{3pt}"

_Row = tuple[str, str, str, float | None, float | None, int | None]


def to_csv(report: Findings) -> str:
    """A row for each figure, as fractions."""
    text = io.StringIO()
    text.write(f"\ufeff{CSV_HEADER}\r\n")  # Without the mark, Excel takes UTF-8 for another encoding.
    csv.writer(text).writerows(
        [_cell(method), measure, _cell(of), *figures] for method, measure, of, *figures in _rows(report)
    )
    return text.getvalue()


def to_markdown(report: Findings) -> str:
    blocks = [MARKDOWN_MARK, *map(_markdown, [tables.headline(report), *tables.shortcut_warnings(report)])]
    for table in tables.accuracies(report):
        rule = [":--"] * table.names + ["--:"] * (len(table.header) - table.names)
        header, *rows = ([_markdown(cell) for cell in row] for row in (table.header, *table.rows))
        grid = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
        blocks += [f"### {_markdown(table.title)}", grid, *map(_markdown, table.legend)]
    blocks.append(
        "\n".join(f"- {_markdown(line)}" for line in (tables.scope(report), *tables.remarks(report)))
    )
    return "\n\n".join(blocks) + "\n"


def to_latex(report: Findings) -> str:
    """Tables to ``\\input``. Under the first stands all that a reader must know of the figures."""
    summary, *others = tables.accuracies(report)
    notes = [
        *summary.legend,
        *tables.shortcut_warnings(report),
        tables.scope(report),
        *tables.remarks(report),
    ]
    summary = summary._replace(title=f"{summary.title}. {tables.headline(report)[:-1]}", legend=notes)
    blocks = [block for table in (summary, *others) for block in _latex_tables(table)]
    return "\n".join([f"{LATEX_MARK} It needs \\usepackage{{booktabs}}.", *blocks])


def _rows(report: Findings) -> Iterator[_Row]:
    for name, result in report.methods.items():
        yield name, "accuracy", "", result.mean, result.std, result.trials
        yield name, "macro_f1", "", result.macro_f1, None, result.trials
        yield name, "ece", "", result.ece, None, result.trials
        if result.stream:
            figures = result.stream.to_dict().items()
            yield from (
                (name, "stream", of, x, None, result.stream.actions)
                for of, x in figures
                if isinstance(x, float)
            )
            for of in ("joined", "played"):
                yield name, "stream", of, int(getattr(result.stream, of)), None, result.stream.actions
        if comparison := report.comparisons.get(name):
            yield name, "difference", report.best, comparison.difference, None, None
            yield name, "p", report.best, comparison.p, None, None
        yield from ((name, "fold", fold, accuracy, None, None) for fold, accuracy in result.folds.items())
        yield from (
            (name, "seed", str(seed), accuracy, None, None) for seed, accuracy in result.seeds.items()
        )
        for measure, scores in (("calibration", result.learning_curve), ("control", result.controls)):
            yield from ((name, measure, str(key), s.mean, s.std, s.trials) for key, s in scores.items())
        for measure in ("recall", "precision", "f1"):
            for label, score in result.per_class.items():
                yield name, measure, label, getattr(score, measure), None, score.trials
    yield from (("", "shortcut", name, s.mean, s.std, s.trials) for name, s in report.shortcuts.items())
    yield "", "chance", "simulated" if report.simulated else "", report.chance, None, None


def _cell(name: str) -> str:
    text = as_text(name)
    # A spreadsheet that splits at semicolons would start a cell after one.
    text = re.sub(f";(?=[\"']*{_FORMULA.pattern})", ";'", text)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", as_text(text))


def _latex(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", as_text(text).translate(_LATEX))


def _latex_tables(table: Table) -> Iterator[str]:
    """A float cannot break across pages, so a long table becomes several."""

    def line(cells: list[str]) -> str:
        names, figures = cells[: table.names], cells[table.names :]
        signed = (re.sub(r"(?<!\S)-(?=[0-9])", "$-$", _latex(figure)) for figure in figures)
        return "    " + " & ".join([*map(_latex, names), *signed]) + r" \\"

    for start in range(0, len(table.rows), _ROWS_PER_PAGE):
        notes = "\n    ".join(map(_latex, table.legend))
        lines = [
            r"\begin{table}[htbp]",
            r"  \centering" + (_NARROW if len(table.header) > _MOST_WIDE_COLUMNS else ""),
            r"  \caption{" + _latex(table.title) + (", continued" if start else "") + r".}\smallskip",
            r"  \begin{tabular}{" + "l" * table.names + "r" * (len(table.header) - table.names) + "}",
            r"    \toprule",
            line(table.header),
            r"    \midrule",
            *map(line, table.rows[start : start + _ROWS_PER_PAGE]),
            r"    \bottomrule",
            r"  \end{tabular}",
            *([r"  \par\smallskip\parbox{\linewidth}{\footnotesize " + notes + "}"] if notes else []),
            r"\end{table}",
        ]
        yield "\n".join(lines) + "\n"
