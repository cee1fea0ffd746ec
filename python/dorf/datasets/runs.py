"""Recordings with a label for each frame, as trials: each run of equal labels is a mark."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import groupby
from pathlib import Path

import numpy as np

from dorf._jobs.local import run_jobs
from dorf.datasets.dataset import MAX_TRIALS, Dataset, unify_spellings
from dorf.datasets.failures import plain_error
from dorf.datasets.listing import Listed
from dorf.datasets.marks import Marked, Span, files_of, is_ignored, mark_name
from dorf.datasets.names import abbreviate, canonical_name, in_order
from dorf.datasets.trial import Skipped, Trial
from dorf.errors import DorfError
from dorf.reading.frame_labels import FrameLabels, first_labels, labels_in_column, labels_in_file
from dorf.reading.label_files import LabelFiles

_NO_ACTIVITY = re.compile(
    r"|none|null|nan|na|nothing|background|empty|idle|unlabell?ed|no(activity|action|gesture|motion|movement)"
)
_FEWEST_FRAMES = 4
"""A column whose usual run is shorter than this holds something else than labels."""

Places = Mapping[str, str | Path | None]
"""By a recording's path: its file of labels, the name or number of their column, or None for a usual name."""


def places_of(files: Sequence[Listed], column: str | None) -> Places:
    """Where each recording has its labels. Files of labels are no recordings, and are left out."""
    label_files, places = LabelFiles(), dict[str, str | Path | None]()
    for file in files:
        beside = [] if file.labels or column else label_files.beside(file.path)
        if len(beside) > 1:
            names = " and ".join(Path(path).name for path in beside)
            raise DorfError(
                f"{names} may each hold the labels of {file.name}; name one in a manifest's column labels"
            )
        places[file.path] = file.labels or column or (Path(beside[0]) if beside else None)
    taken = {place.absolute() for place in places.values() if isinstance(place, Path)}
    return {path: place for path, place in places.items() if Path(path).absolute() not in taken}


def has_frame_labels(paths: Sequence[str], *, fewest: int = 1) -> bool:
    """Whether the first recording has a file of labels, or a column with so many different ones."""
    path = next((path for path in paths if not LabelFiles.is_one(path)), None)
    with suppress(DorfError, OSError):
        if path and Path(path).is_file():  # A pipe can be read only once.
            return bool(LabelFiles().beside(path)) or len(first_labels(path)) >= fewest
    return False


def cut_into_runs(dataset: Dataset, places: Places) -> Dataset:
    """A trial for each run of an action. This reads every recording, since marks are in seconds."""
    outcomes = dict(run_jobs([partial(_runs_or_error, trial, places) for trial in dataset]))
    trials, skipped, names = [], [], set()
    for at, trial in enumerate(dataset):
        if isinstance(runs := outcomes[at], DorfError):
            skipped.append(Skipped(trial.name, str(runs)))
        else:
            trials += _trials(trial, runs)
            names |= {label for _, label in runs if _is_no_activity(label)}
    if not trials:
        first = "".join(f"; {entry.path}: {entry.reason}" for entry in skipped[:1])
        raise DorfError(f"no recording in {dataset.name} has usable labels for its frames{first}")
    if len(trials) > MAX_TRIALS:
        raise DorfError(f"the labels give more than {MAX_TRIALS:,} trials, which is the limit")
    trials, respelled = unify_spellings(trials)
    unmarked = (
        f"Frames labelled {abbreviate(map(repr, in_order(names)))} are background."
        if names
        else "No label is a usual name for no activity, so each is a class."
    )
    note = f"Each run of frames with one label is a trial. {unmarked}"
    cut = dataset.with_trials(trials, [note, *respelled])
    cut.skipped += tuple(skipped)
    return cut


def _is_no_activity(label: str) -> bool:
    return _NO_ACTIVITY.fullmatch(re.sub(r"[\s_/-]", "", label.lower())) is not None


def _trials(whole: Trial, runs: list[tuple[Span, str]]) -> list[Trial]:
    actions = [(span, label) for span, label in runs if not _is_no_activity(label)]
    if not actions:
        return [Trial(whole.name, {**whole.fields, "label": "background"}, whole.source)]
    marks = tuple(span for span, _ in actions)
    return [
        Trial(
            mark_name(whole.name, span), {**whole.fields, "label": label}, Marked(whole.source, *span, marks)
        )
        for span, label in actions
        if not is_ignored(label)
    ]


def _runs_or_error(trial: Trial, places: Places) -> list[tuple[Span, str]] | DorfError:
    files = files_of(trial.source)
    assert files
    path, place = files.paths[0], places[files.paths[0]]
    try:
        capture = files.load()[0]
        if capture.times is None:
            raise DorfError("it has no clock; give its rate with --rate (rate_hz)")
        if isinstance(place, Path):
            return _runs(labels_in_file(path, str(place), capture, files.options))
        return _runs(labels_in_column(path, place, capture, files.options))
    except (DorfError, OSError) as error:
        return plain_error(trial, error)


def _runs(frames: FrameLabels) -> list[tuple[Span, str]]:
    times, labels = frames
    step_s = min(float(times[-1] - times[0]) / max(len(times) - 1, 1), 0.1)
    edges = np.append(times, times[-1] + step_s).tolist()
    runs, lengths, first = [], [], 0
    for _, same in groupby(labels, cache(partial(canonical_name, "label"))):
        lengths.append(len(list(same)))
        stop = first + lengths[-1]
        if edges[stop] > edges[first]:  # A coarse clock gives several frames one time.
            runs.append(((edges[first], edges[stop]), labels[first].strip()))
        first = stop
    if np.median(lengths) < _FEWEST_FRAMES:
        raise DorfError(
            f"its labels change {len(lengths) - 1:,} times in {len(times):,} frames, as no actions do"
        )
    return runs
