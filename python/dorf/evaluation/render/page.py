"""Findings as HTML. Jinja escapes every name, and the page has no script and loads nothing."""

import base64
import io
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from jinja2 import Environment, StrictUndefined
from matplotlib import colormaps
from matplotlib.ticker import MaxNLocator
from PIL import Image

from dorf._util.types import Floats
from dorf.evaluation.render import tables, timeline
from dorf.evaluation.results import Findings, Result
from dorf.evaluation.spectrograms import MOST_CLASSES, MeanSpectrograms

_MOST_CONFUSIONS = 30


class _Cell(NamedTuple):
    trials: int
    share: float
    """Of its true label's trials."""


def to_html(report: Findings, spectrograms: MeanSpectrograms | None, *, whole_page: bool = True) -> str:
    """Without ``whole_page`` it is one element, whose styles touch nothing around it."""
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    results, is_drawn = report.methods.items(), len(report.classes) <= MOST_CLASSES
    layout = timeline.layout(report)
    return template.render(
        report=report,
        whole_page=whole_page,
        headline=tables.headline(report),
        warnings=tables.shortcut_warnings(report),
        scope=tables.scope(report),
        remarks=tables.remarks(report),
        tables=tables.accuracies(report),
        matrices={name: _matrix(result) for name, result in results if is_drawn},
        confusions=[_confusions(name, result) for name, result in results if not is_drawn],
        details=[make(*pair) for pair in results for make in (tables.per_class, tables.mistakes)],
        timeline=layout,
        ticks=_ticks(layout.row_s) if layout else [],
        spectrograms=spectrograms,
        picture=_picture,
        ramp=np.linspace(0, 1, 64)[None],
    )


def _matrix(result: Result) -> list[list[_Cell]]:
    return [[_Cell(count, count / max(1, sum(row))) for count in row] for row in result.confusion.tolist()]


def _confusions(name: str, result: Result) -> tables.Table:
    """The commonest, for when there are too many labels to draw them all."""
    wrong = result.confusion - np.diag(result.confusion.diagonal())
    worst = np.argsort(-wrong, axis=None, kind="stable")[:_MOST_CONFUSIONS]
    pairs = [pair for pair in zip(*np.unravel_index(worst, wrong.shape), strict=True) if wrong[pair]]
    rows = [[result.classes[true], result.classes[said], str(wrong[true, said])] for true, said in pairs]
    return tables.Table(f"{name}: the commonest mistakes", ["label", "taken for", "trials"], rows, [], 2)


def _ticks(seconds: float) -> list[float]:
    return [tick for tick in MaxNLocator(10, steps=[1, 2, 5, 10]).tick_values(0, seconds) if tick <= seconds]


def _picture(values: Floats, low: float, high: float) -> str:
    """A PNG as a data address, with the first row at the bottom."""
    colours = colormaps["magma"]((values[::-1] - low) / (high - low), bytes=True)
    file = io.BytesIO()
    Image.fromarray(colours[..., :3]).save(file, "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
