"""The streams of a report as a bounded number of rows, for the page and the figure alike."""

import colorsys
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dorf.evaluation.events import Span, StreamScore, Timeline
from dorf.evaluation.render import tables
from dorf.evaluation.results import Findings

MOST_ROWS, MOST_KEYS = 16, 48
_ROWS_OF_ALL_METHODS, _LEAST_ROWS = 24, 4
_ACTIONS_PER_ROW = 30
"""So many usual actions fill a row, which leaves each wide enough for its label's number."""
_ROW_S = 30, 300
_LONGEST_UNBROKEN = 1.5
"""In rows. If no stream is longer, none is continued in another row."""
_LEAST_SHARE = 0.003
"""A bar with less of a row could not be seen."""
_NUMBERED_SHARE = 0.009
"""The share of a row that one digit needs."""


class Key(NamedTuple):
    """A label's entry in the legend."""

    number: int
    label: str
    colour: str


class Bar(NamedTuple):
    """The part of an action or an event that lies in one row, in seconds of that row."""

    key: Key
    start: float
    end: float
    span: Span
    holds_middle: bool
    """A span that is continued in another row is flagged and counted only where its middle is."""
    is_numbered: bool

    @property
    def is_flagged(self) -> bool:
        return self.holds_middle and not self.span.is_right


class Row(NamedTuple):
    fold: str
    stream: str
    start: float
    """In seconds of its stream."""
    seconds: float
    truth: list[Bar]
    events: list[Bar]


class Chart(NamedTuple):
    """One method's rows."""

    method: str
    rows: list[Row]
    left_out: str
    """What these rows do not show, or else empty."""


class Layout(NamedTuple):
    charts: list[Chart]
    row_s: float
    keys: list[Key]
    legend: list[str]


def layout(report: Findings) -> Layout | None:
    """``None`` without streams. All methods get the same rows, so that they can be compared."""
    scores = {name: result.stream for name, result in report.methods.items() if result.stream}
    if not scores:
        return None
    streams = [stream for score in scores.values() for stream in score.timelines]
    row_s = _row_seconds(streams)
    labels = {span.label for stream in streams for span in (*stream.truth, *stream.events)}
    ordered = [label for label in report.classes if label in labels] + sorted(labels - {*report.classes})
    keys = {label: Key(at + 1, label, _colour(at)) for at, label in enumerate(ordered)}
    chosen = _chosen_rows(list(scores.values()), row_s)
    charts = [_chart(name, score, chosen, row_s, keys) for name, score in scores.items()]
    drawn = sorted({bar.key for chart in charts for row in chart.rows for bar in (*row.truth, *row.events)})
    legend = [
        "Each row has the true actions above its line, and the events below it.",
        *tables.stream_origins(scores[report.best]),
    ]
    if len(drawn) > MOST_KEYS:
        legend.append(f"The legend names {MOST_KEYS} of the {len(drawn):,} labels that are drawn.")
    return Layout(charts, row_s, drawn[:MOST_KEYS], legend)


def _row_seconds(streams: Sequence[Timeline]) -> float:
    usual_s = np.median([span.end - span.start for stream in streams for span in stream.truth])
    row_s = float(np.clip(round(_ACTIONS_PER_ROW * usual_s, -1), *_ROW_S))
    longest_s = max(stream.end - stream.start for stream in streams)
    return longest_s if longest_s <= _LONGEST_UNBROKEN * row_s else row_s


def _chosen_rows(scores: Sequence[StreamScore], row_s: float) -> list[tuple[int, int]]:
    """Each as its stream's position and its own in that stream."""
    filled = sorted(
        {
            (at, part)
            for score in scores
            for at, stream in enumerate(score.timelines)
            for span in (*stream.truth, *stream.events)
            for part in range(_part(stream, span.start, row_s), _part(stream, span.end, row_s) + 1)
        }
    )
    count = min(len(filled), MOST_ROWS, max(_LEAST_ROWS, _ROWS_OF_ALL_METHODS // len(scores)))
    return [filled[at * len(filled) // count] for at in range(count)]


def _part(stream: Timeline, time_s: float, row_s: float) -> int:
    """Which of a stream's rows holds this time."""
    last = np.ceil((stream.end - stream.start) / row_s) - 1
    return int(max(0, min((time_s - stream.start) // row_s, last)))


def _chart(
    method: str, score: StreamScore, chosen: list[tuple[int, int]], row_s: float, keys: dict[str, Key]
) -> Chart:
    names, rows = _stream_names(score.timelines), []
    for at, part in chosen:
        stream = score.timelines[at]
        start_s = stream.start + part * row_s
        truth, events = (_bars(stream, spans, part, row_s, keys) for spans in (stream.truth, stream.events))
        rows.append(Row(stream.fold, names[at], start_s, min(row_s, stream.end - start_s), truth, events))
    return Chart(method, rows, _left_out(score, rows, row_s))


def _stream_names(streams: Sequence[Timeline]) -> list[str]:
    joined: Counter[str] = Counter()
    names = []
    for stream in streams:
        joined[stream.fold] += stream.recording is None
        names.append(stream.recording or f"joined stream {joined[stream.fold]}")
    return names


def _bars(stream: Timeline, spans: list[Span], part: int, row_s: float, keys: dict[str, Key]) -> list[Bar]:
    bars, origin_s = [], stream.start + part * row_s
    for span in spans:
        if _part(stream, span.start, row_s) <= part <= _part(stream, span.end, row_s):
            start_s, end_s = np.clip([span.start - origin_s, span.end - origin_s], 0, row_s).tolist()
            end_s = max(end_s, start_s + _LEAST_SHARE * row_s)
            key, middle = keys[span.label], _part(stream, (span.start + span.end) / 2, row_s)
            is_numbered = end_s - start_s >= _NUMBERED_SHARE * row_s * (len(str(key.number)) + 0.3)
            bars.append(Bar(key, start_s, end_s, span, middle == part, is_numbered))
    return bars


def _left_out(score: StreamScore, rows: Sequence[Row], row_s: float) -> str:
    total = sum(_part(stream, stream.end, row_s) + 1 for stream in score.timelines)
    if total == len(rows):
        return ""
    are_found = Counter(bar.span.is_right for row in rows for bar in row.truth if bar.holds_middle)
    false = sum(bar.is_flagged for row in rows for bar in row.events)
    return (
        f"These are {len(rows)} of {total:,} rows, evenly spread over those with an action or an event. "
        f"Left out are {score.actions - are_found.total():,} of {score.actions:,} actions, "
        f"{score.actions - score.hits - are_found[False]:,} of {score.actions - score.hits:,} misses and "
        f"{score.false - false:,} of {score.false:,} false triggers. The JSON report has all."
    )


def _colour(number: int) -> str:
    """Hues a golden angle apart. Every eighth is a similar one, so those differ in lightness."""
    lightness = (0.37, 0.22, 0.46)[number // 8 % 3]
    parts = colorsys.hls_to_rgb((210 + 137.5 * number) % 360 / 360, lightness, 0.62)
    return "#" + "".join(f"{round(255 * part):02x}" for part in parts)
