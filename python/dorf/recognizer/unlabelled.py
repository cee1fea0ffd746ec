"""Recordings without labels, as ``predict`` and ``adapt`` take them."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeVar

import numpy as np

from dorf._jobs.local import run_jobs
from dorf._util.files import StrPath
from dorf._util.progress import progress_bar
from dorf.datasets import Dataset, Trial, as_dataset, files_by_recording, load_dataset
from dorf.datasets.failures import plain_error
from dorf.datasets.trial import Files
from dorf.errors import DorfError
from dorf.reading import capture_files

T = TypeVar("T")


def as_recordings(recordings: Any) -> Dataset:
    """``as_dataset``, but a folder may have any layout."""
    if isinstance(recordings, str | os.PathLike):
        return in_files([recordings])
    if isinstance(recordings, Dataset | np.ndarray) or not np.iterable(recordings):
        return as_dataset(recordings)
    items = list(recordings)
    are_paths = bool(items) and all(isinstance(item, str | os.PathLike) for item in items)
    return in_files(items) if are_paths else as_dataset(items)


def in_files(paths: Iterable[StrPath], pattern: str | None = None, **read_options: Any) -> Dataset:
    """A trial for each file and for each capture in a folder. ``pattern`` picks and joins those."""
    options = {name: value for name, value in read_options.items() if value is not None}
    if pattern:
        sources = [trial.source for path in paths for trial in load_dataset(path, pattern, **options)]
    else:
        sources = [
            Files(tuple(map(str, files)), options) for files in files_by_recording(capture_files(paths))
        ]
    return Dataset(Trial(" + ".join(each.paths), {}, each) for each in sources if isinstance(each, Files))


def each_trial(
    work: Callable[[Trial], T], dataset: Dataset, *, progress: str = ""
) -> Iterator[tuple[Trial, T | DorfError]]:
    """Each trial with its result or its error, worked out in parallel and given in order."""

    def outcome_of(trial: Trial) -> T | DorfError:
        try:
            return work(trial)
        except (DorfError, OSError) as error:
            return plain_error(trial, error)

    finished, due = {}, 0
    with progress_bar(progress, len(dataset), shown=bool(progress)) as advance:
        for position, outcome in run_jobs([partial(outcome_of, trial) for trial in dataset]):
            finished[position] = outcome
            advance(1)
            while due in finished:
                yield dataset[due], finished.pop(due)
                due += 1
