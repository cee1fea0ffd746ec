"""An evaluation's findings, in the form that each reader needs."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dorf._util import digests
from dorf._util.file_kinds import HTML_REPORT, JSON_REPORT, Kind, commented, picture_kind, starting_with
from dorf._util.files import StrPath, check_destination, guarded_write
from dorf.errors import DorfError
from dorf.evaluation.render import documents, tables
from dorf.evaluation.render.text import to_text
from dorf.evaluation.results import Findings
from dorf.evaluation.spectrograms import MeanSpectrograms, mean_spectrograms

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURES = ("accuracy", "curve", "confusion", "spectrograms", "timeline")
_PICTURES = (".pdf", ".svg", ".png")
_TEXTS = {
    ".html": ("to_html", HTML_REPORT),
    ".htm": ("to_html", HTML_REPORT),
    ".json": ("to_json", JSON_REPORT),
    ".csv": (
        "to_csv",
        commented("CSV report", starting_with(f"\ufeff{documents.CSV_HEADER}\r\n".encode()), digests.CSV),
    ),
    ".md": (
        "to_markdown",
        commented("Markdown report", starting_with(documents.MARKDOWN_MARK.encode()), digests.MARKUP),
    ),
    ".tex": (
        "to_latex",
        commented("LaTeX report", starting_with(documents.LATEX_MARK.encode()), digests.LATEX),
    ),
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Report(Findings):
    """All methods' results on the same trials and folds. ``print`` shows its tables, and so does a notebook.

    >>> report = dorf.evaluate("recordings")
    >>> report.methods["dorf"].mistakes[:3]
    >>> report.save("confusion.pdf")
    """

    @property
    def headline(self) -> str:
        """What was measured, and any shortcut that the data offers."""
        return " ".join([tables.headline(self), *tables.shortcut_warnings(self)])

    @cached_property
    def spectrograms(self) -> MeanSpectrograms | None:
        """Each class's mean, from up to 40 of its trials. They are read when this is first asked for."""
        return mean_spectrograms(self.examples)

    def to_dict(self) -> dict[str, Any]:
        """What ``dorf evaluate --json`` prints."""
        return digests.with_digest(
            {"format": "dorf evaluation", "headline": self.headline, **super().to_dict()}
        )

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=1) + "\n"

    def to_csv(self) -> str:
        """A row for each figure."""
        return documents.to_csv(self)

    def to_markdown(self) -> str:
        return documents.to_markdown(self)

    def to_latex(self) -> str:
        """Tables that need the package booktabs."""
        return documents.to_latex(self)

    def to_html(self) -> str:
        """One page that needs no other file."""
        from dorf.evaluation.render.page import to_html

        return to_html(self, self.spectrograms)

    def figure(self, name: str | None = None) -> "Figure":
        """``accuracy``, ``curve``, ``confusion``, ``spectrograms`` or ``timeline``, or all on one sheet."""
        from dorf.evaluation.render.figures import figure

        return figure(self, name, lambda: self.spectrograms)

    def save(self, path: StrPath) -> None:
        """Write .html, .json, .csv, .md or .tex, or the figures as .pdf, .svg or .png.

        A picture whose name ends in a figure's, such as ``fig2-confusion.pdf``, holds only that one.
        """
        check_report_path(path)
        if (suffix := _suffix(path)) in _PICTURES:
            from dorf.evaluation.render.figures import save

            save(self.figure(figure_in(path)), path)
        else:
            text = getattr(self, _TEXTS[suffix][0])()
            with guarded_write(path, _kind(path)) as file:
                file.write(text.encode(errors="backslashreplace"))

    def __repr__(self) -> str:
        return to_text(self)

    def _repr_html_(self) -> str:
        from dorf.evaluation.render.page import to_html

        return to_html(self, self.spectrograms, whole_page=False).encode(errors="backslashreplace").decode()


def check_report_path(path: StrPath) -> None:
    """Refuse now what ``Report.save`` would refuse after a long run."""
    check_destination(path, _kind(path))


def figure_in(path: StrPath) -> str | None:
    """The one figure that a picture's name asks for."""
    last_word = re.split(r"[\W_]", Path(path).stem.lower())[-1]
    return last_word if last_word in FIGURES and _suffix(path) in _PICTURES else None


def _suffix(path: StrPath) -> str:
    suffix = Path(path).suffix.lower() or ".html"
    if suffix not in (*_TEXTS, *_PICTURES):
        raise DorfError(f"a report's name must end in one of {', '.join([*_TEXTS, *_PICTURES])}; got {path}")
    return suffix


def _kind(path: StrPath) -> Kind:
    return picture_kind(path) if _suffix(path) in _PICTURES else _TEXTS[_suffix(path)][1]
