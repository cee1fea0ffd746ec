"""Findings as figures for a paper. Names are drawn as they are, never as mathematics."""

import textwrap
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle

from dorf._util.files import StrPath
from dorf._util.terminal import as_text
from dorf.errors import DorfError
from dorf.evaluation.render.tables import SHORTCUTS
from dorf.evaluation.render.timeline import Bar, Chart, Layout, Row, layout
from dorf.evaluation.results import Findings
from dorf.evaluation.spectrograms import MOST_CLASSES, MeanSpectrograms
from dorf.plot import new_figure, save_figure

_WIDTH_IN = 7.0
"""Both columns of a paper."""
_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "text.parse_math": False,
    "text.usetex": False,
    "savefig.dpi": 200,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
}
_LONGEST_NAME = 28
_MOST_COUNTED_CLASSES = 20
_BLUE, _PALE = "#1f5fa8", "#c9dbf0"
_LACKING = {
    "curve": "a learning curve needs calibration",
    "spectrograms": "no trial gives a spectrogram",
    "timeline": "a time line needs streams; evaluate with --stream, or stream=True",
}
_ROW_IN, _LINE_IN = 0.42, 0.14
_LETTERS_PER_LINE = 128
_MISS, _FALSE = "v", "x"


class _Panel(NamedTuple):
    height_in: float
    draw: Callable[[Any], None]


def figure(report: Findings, name: str | None, spectrograms: Callable[[], MeanSpectrograms | None]) -> Figure:
    """The figure of this name, or all on one sheet."""
    makers = {
        "accuracy": lambda: _accuracy(report),
        "curve": lambda: _curve(report),
        "confusion": lambda: _confusion(report),
        "spectrograms": lambda: _spectrograms(spectrograms()),
        "timeline": lambda: _timeline(layout(report)),
    }
    if name is not None and name not in makers:
        raise DorfError(f"the figures are {', '.join(makers)}; got {name!r}")
    panels = [panel for key, make in makers.items() if name in (None, key) and (panel := make())]
    if not panels:
        raise DorfError(_LACKING[str(name)])
    heights = [panel.height_in for panel in panels]
    with rc_context(_STYLE):
        sheet = new_figure(figsize=(_WIDTH_IN, sum(heights)))
        parts: Any = sheet.subfigures(len(panels), squeeze=False, height_ratios=heights)
        for panel, part in zip(panels, parts[:, 0], strict=True):
            panel.draw(part)
        if report.simulated:
            sheet.suptitle("Simulated data")
    return sheet


def save(sheet: Figure, path: StrPath) -> None:
    with rc_context(_STYLE):
        save_figure(sheet, path)


def _accuracy(report: Findings) -> _Panel:
    alone = {SHORTCUTS[name]: score for name, score in report.shortcuts.items()}
    scores = [*report.methods.values(), *alone.values()]

    def draw(part: Any) -> None:
        ax = part.subplots()
        colours = [_PALE] * len(report.methods) + ["0.88"] * len(alone)
        ax.barh(range(len(scores)), [100 * score.mean for score in scores], color=colours)
        for row, score in enumerate(scores):
            folds = 100 * np.array(list(score.folds.values()))
            ax.plot(folds, row + np.linspace(-0.25, 0.25, len(folds)), "o", ms=3, color=_BLUE, clip_on=False)
        ax.axvline(100 * report.chance, color="black", linestyle="--", linewidth=0.8)
        ax.set_yticks(range(len(scores)), map(_name, [*report.methods, *alone]))
        label = f"Accuracy (%): the mean, a dot for each {as_text(report.unit)}, and chance dashed"
        ax.set(xlim=(0, 100), ylim=(len(scores) - 0.5, -0.5), xlabel=label)

    return _Panel(0.6 + 0.28 * len(scores), draw)


def _curve(report: Findings) -> _Panel | None:
    def draw(part: Any) -> None:
        ax, lines = part.subplots(), []
        for result in report.methods.values():
            sizes = list(result.learning_curve)
            means, spreads = 100 * np.array([(s.mean, s.std) for s in result.learning_curve.values()]).T
            lines += ax.plot(sizes, means, "o-", ms=3, clip_on=False)
            ax.fill_between(sizes, means - spreads, means + spreads, alpha=0.15, linewidth=0)
        ax.legend(lines, map(_name, report.methods), frameon=False)
        ax.set(xticks=sizes, xlabel="Calibration trials per label", ylabel="Accuracy (%), mean and sd")
        ax.set_ylim(max(0, ax.get_ylim()[0]), min(100, ax.get_ylim()[1]))

    return _Panel(2.4, draw) if report.calibrate else None


def _confusion(report: Findings) -> _Panel:
    count = len(report.classes)
    columns = min(len(report.methods), 2 if count <= 10 else 1)
    names = list(map(_name, report.classes)) if count <= MOST_CLASSES else []
    longest = max(map(len, names), default=0)

    def draw(part: Any) -> None:
        for ax, (name, result) in zip(
            _grid(part, len(report.methods), columns), report.methods.items(), strict=True
        ):
            rates = result.confusion / np.maximum(result.confusion.sum(axis=1, keepdims=True), 1)
            ax.imshow(rates, cmap="Blues", vmin=0, vmax=1, interpolation="none")
            ax.set_xticks(range(len(names)), names, rotation=90 * (longest > 3))
            ax.set_yticks(range(len(names)), names)
            ax.set(title=f"{_name(name)} (% of each row)", xlabel="Taken for", ylabel="Label")
            for row, column in np.argwhere(rates >= 0.005) if count <= _MOST_COUNTED_CLASSES else ():
                colour = "white" if rates[row, column] > 0.6 else "black"
                text = f"{100 * rates[row, column]:.0f}"
                ax.text(column, row, text, color=colour, ha="center", va="center", size=7)

    side = float(np.clip(0.25 * count + 0.8, 2.2, _WIDTH_IN)) + 0.065 * longest
    return _Panel(side * -(-len(report.methods) // columns), draw)


def _spectrograms(means: MeanSpectrograms | None) -> _Panel | None:
    if means is None:
        return None
    rows = -(-len(means.decibels) // 4)

    def draw(part: Any) -> None:
        axes = _grid(part, len(means.decibels), -(-len(means.decibels) // rows), sharex=True, sharey=True)
        extent = (0, 100, means.frequencies[0], means.frequencies[-1])
        for ax, (label, decibels) in zip(axes, means.decibels.items(), strict=True):
            image = ax.imshow(decibels, "magma", origin="lower", aspect="auto", extent=extent)
            image.set_clim(means.limits)
            ax.set_title(_name(label))
        part.colorbar(image, ax=axes, label="Mean dB above the noise", aspect=15 * rows)
        part.supxlabel("Time (% of the trial)", size=8)
        part.supylabel(f"Doppler ({means.unit})", size=8)

    return _Panel(0.5 + 1.35 * rows, draw)


def _timeline(rows: Layout | None) -> _Panel | None:
    if rows is None:
        return None
    entries = [Patch(color=key.colour, label=f"{key.number}: {_name(key.label)}") for key in rows.keys]
    flags = [
        Line2D([], [], marker=marker, ms=4, color="black", linestyle="none", label=label)
        for marker, label in ((_MISS, "missed action"), (_FALSE, "false trigger"))
    ]
    handles = [*entries, *flags]
    columns = min(8, _LETTERS_PER_LINE // (max(len(str(each.get_label())) for each in handles) + 14))
    caption = textwrap.wrap(" ".join(rows.legend), _LETTERS_PER_LINE)
    notes = [textwrap.wrap(chart.left_out, _LETTERS_PER_LINE) for chart in rows.charts]
    heights = [0.15 + _LINE_IN * len(caption) + 0.17 * -(-len(handles) // columns)]
    heights += [
        0.65 + _ROW_IN * len(chart.rows) + _LINE_IN * len(note)
        for chart, note in zip(rows.charts, notes, strict=True)
    ]

    def draw(part: Any) -> None:
        top, *others = part.subfigures(len(heights), height_ratios=heights)
        top.suptitle("\n".join(caption), size=7)
        top.legend(handles=handles, loc="lower center", ncols=columns, frameon=False, fontsize=7)
        for other, chart, note in zip(others, rows.charts, notes, strict=True):
            _draw_chart(other.subplots(), chart, rows.row_s)
            if note:
                other.supxlabel("\n".join(note), size=7)

    return _Panel(sum(heights), draw)


def _draw_chart(ax: Any, chart: Chart, row_s: float) -> None:
    for at, row in enumerate(chart.rows):
        if at % 2:
            ax.axhspan(at - 0.5, at + 0.5, color="0.955", linewidth=0, zorder=0)
        ax.plot([0, row.seconds], [at, at], color="0.4", linewidth=0.5)
        _draw_lane(ax, row.truth, at, -1, _MISS)
        _draw_lane(ax, row.events, at, 1, _FALSE)
    ax.set_yticks(range(len(chart.rows)), map(_row_name, chart.rows), size=7)
    ax.set(xlim=(0, row_s), ylim=(len(chart.rows) - 0.45, -0.55), axisbelow=True)
    ax.set(title=_name(chart.method), xlabel="Time from the start of the row (s)")
    ax.grid(axis="x", color="0.9", linewidth=0.5)


def _draw_lane(ax: Any, bars: list[Bar], row: int, side: int, flag: str) -> None:
    """``side`` is -1 above the row's line and 1 below it. An error is hollow, and flagged on its far side."""
    for bar in bars:
        is_right, middle = bar.span.is_right, (bar.start + bar.end) / 2
        box = Rectangle((bar.start, row + 0.04 * side), bar.end - bar.start, 0.26 * side, in_layout=False)
        if is_right:
            box.set(facecolor=bar.key.colour, edgecolor="white", linewidth=0.4)
        else:
            box.set(facecolor="white", edgecolor=bar.key.colour, linewidth=0.8)
        ax.add_artist(box)
        if bar.is_numbered:
            style = {"color": "white" if is_right else "black", "size": 6, "in_layout": False}
            ax.text(
                middle, row + 0.17 * side, str(bar.key.number), ha="center", va="center_baseline", **style
            )
        if bar.is_flagged:
            ax.plot(middle, row + 0.4 * side, flag, ms=3.5, color="black", clip_on=False)


def _row_name(row: Row) -> str:
    start = f", from {row.start:.1f} s" if row.start >= 0.05 else ""
    return f"{_name(row.fold)}{start}\n{_name(row.stream)}"


def _grid(part: Any, count: int, columns: int, **sharing: bool) -> list[Any]:
    axes = list(part.subplots(-(-count // columns), columns, squeeze=False, **sharing).flat)
    for spare in axes[count:]:
        spare.remove()
    return axes[:count]


def _name(name: str) -> str:
    text = as_text(name)
    return text if len(text) <= _LONGEST_NAME else f"{text[: _LONGEST_NAME - 9]}\u2026{text[-8:]}"
