"""Recordings without labels, as ``predict`` and ``adapt`` take them."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from dorf._jobs.local import run_jobs
from dorf._util.files import StrPath
from dorf._util.progress import progress_bar
from dorf.capture import Recording
from dorf.datasets import Dataset, Skipped, Trial, as_dataset, load_dataset
from dorf.datasets.trial import Files
from dorf.errors import DorfError
from dorf.features import none_usable, plain_error
from dorf.methods import Arrays, Method
from dorf.reading import capture_files

Loader = Callable[[Trial], tuple[Recording, str | None]]
"""Gives a trial's recording, and its flaw if it has one."""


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
    trials: list[Trial] = []
    for path in paths:
        if pattern:
            sources = [trial.source for trial in load_dataset(path, pattern, **options)]
        else:
            sources = [Files((str(file),), options) for file in capture_files([path])]
        trials += [Trial(" + ".join(each.paths), {}, each) for each in sources if isinstance(each, Files)]
    return Dataset(trials)


def sound_features(
    method: Method, dataset: Dataset, load: Loader, *, progress: bool
) -> tuple[list[Arrays], list[Skipped]]:
    """The features of the trials without a flaw, and why the others are left out.

    They bypass the disk cache, which a stream that adapts all day would fill.
    """
    extract = method.without_augmentation().extract

    def features_of(trial: Trial) -> Arrays | DorfError:
        try:
            recording, flaw = load(trial)
            return DorfError(flaw) if flaw else extract(recording)
        except (DorfError, OSError) as error:
            return plain_error(trial, error)

    outcomes = {}
    with progress_bar(f"{method.name}: features", len(dataset), shown=progress) as advance:
        for position, outcome in run_jobs([partial(features_of, trial) for trial in dataset]):
            outcomes[position] = outcome
            advance(1)
    pairs = [(trial, outcomes[position]) for position, trial in enumerate(dataset)]
    errors = [(trial, outcome) for trial, outcome in pairs if isinstance(outcome, DorfError)]
    if len(errors) == len(dataset):
        raise none_usable(errors)
    features = [outcome for _, outcome in pairs if not isinstance(outcome, DorfError)]
    return features, [*dataset.skipped, *(Skipped(trial.name, str(error)) for trial, error in errors)]
