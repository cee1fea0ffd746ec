"""Background trials from long recordings: the time between marks, and hours of everyday life."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dorf import fast
from dorf.datasets import Dataset, Source, Trial
from dorf.datasets.marks import Marked, Span, mark_name
from dorf.errors import DorfError
from dorf.recognizer.labels import BACKGROUND, is_background

_PIECES = 120
"""More add little to the classifier, and would outweigh the actions. The detector hears all of the time."""
_SAMPLED = 8


def with_background(dataset: Dataset, *, unmarked: bool = True) -> Dataset:
    """``dataset`` with its unmarked time, and its long background recordings, as trials as long as actions.

    Each is a ``Marked`` piece, so its whole recording can still be played as a stream. Without
    ``unmarked``, only the trials that are labelled as background are cut.
    """
    is_action = np.array([not is_background(trial.fields.get("label")) for trial in dataset])
    if is_action.all() and not (unmarked and any(isinstance(trial.source, Marked) for trial in dataset)):
        return dataset
    actions = dataset[is_action]
    lengths = [
        seconds for trial in actions[:: max(1, len(actions) // _SAMPLED)] if (seconds := _seconds(trial))
    ]
    if not lengths:
        return dataset
    piece_s = float(np.median(lengths))
    label = next((trial.fields["label"] for trial in dataset[~is_action]), BACKGROUND)

    kept, stretches = [], list(_unmarked(dataset)) if unmarked else []
    for trial, is_kept in zip(dataset, is_action, strict=True):
        if is_kept or ((seconds := _seconds(trial)) < 2 * piece_s and not _overlapping(trial.source)):
            kept.append(trial)
        elif isinstance(trial.source, Marked):
            stretches += [(trial, span) for span in _not_ignored(trial.source, seconds)]
        else:
            stretches.append((replace(trial, source=Marked(trial.source, 0, seconds, ())), (0.0, seconds)))
    step_s = max(piece_s, sum(end - start for _, (start, end) in stretches) / _PIECES)
    for trial, (start_s, end_s) in stretches:
        assert isinstance(trial.source, Marked)
        for at_s in np.arange(start_s, end_s - piece_s, step_s).tolist():
            source = replace(trial.source, start_s=at_s, end_s=at_s + piece_s)
            name = mark_name(trial.name.rsplit("@", 1)[0], (at_s, at_s + piece_s))
            kept.append(Trial(name, {**trial.fields, "label": label}, source))
    return dataset.with_trials(kept)


def for_classifier(dataset: Dataset) -> NDArray[np.bool_]:
    """Which trials the classifier learns. Each stretch has a piece, so a day of them is thinned."""
    is_piece = [
        isinstance(trial.source, Marked) and is_background(trial.fields.get("label")) for trial in dataset
    ]
    pieces, is_learned = np.flatnonzero(is_piece), np.logical_not(is_piece)
    is_learned[pieces[np.linspace(0, len(pieces) - 1, min(len(pieces), _PIECES)).round().astype(int)]] = True
    return is_learned


def by_recording(dataset: Dataset) -> list[list[int]]:
    """The positions of the marked trials, for each recording and in the order of their times."""
    found = defaultdict(list)
    for at, trial in enumerate(dataset):
        if isinstance(source := trial.source, Marked):
            found[getattr(source.recording, "paths", id(source.recording))].append((source.start_s, at))
    return [[at for _, at in sorted(each)] for each in found.values()]


def _unmarked(dataset: Dataset) -> Iterator[tuple[Trial, Span]]:
    """Each stretch without a mark that follows a trial or opens its recording, with that trial."""
    for positions in by_recording(dataset):
        marked = [
            (trial, source) for trial in dataset[positions] if isinstance(source := trial.source, Marked)
        ]
        first = marked[0][1]
        if not {(source.start_s, source.end_s) for _, source in marked} <= set(first.marks):
            continue  # It has its pieces already.
        by_end = {source.end_s: trial for trial, source in marked}
        reached_s, trial = 0.0, marked[0][0] if first.start_s == first.marks[0][0] else None
        for start_s, end_s in [*first.marks, (_seconds(replace(marked[0][0], source=first.recording)), 0)]:
            if trial and start_s > reached_s:
                yield trial, (reached_s, start_s)
            reached_s = max(reached_s, end_s)
            trial = by_end.get(reached_s)


def _overlapping(source: Source) -> list[Span]:
    """The other marks that overlap a mark of background. They say that this time is to be ignored."""
    if not isinstance(source, Marked) or (own := (source.start_s, source.end_s)) not in source.marks:
        return []
    return [mark for mark in source.marks if mark != own and mark[0] < own[1] and mark[1] > own[0]]


def _not_ignored(source: Marked, seconds: float) -> Iterator[Span]:
    reached_s, last_s = source.start_s, source.start_s + seconds
    for start_s, end_s in [*_overlapping(source), (last_s, last_s)]:
        if start_s > reached_s:
            yield reached_s, start_s
        reached_s = max(reached_s, end_s)


def _seconds(trial: Trial) -> float:
    """How long it lasts, or 0 if it has no clock or cannot be read. Extraction reports those."""
    try:
        timings = [fast.timing_of(capture) for capture in trial.load()]
    except (DorfError, OSError):
        return 0.0
    return min(timing.duration_s if timing else 0.0 for timing in timings)
