"""Fitting a recogniser's detector, and its threshold on streams that are held out."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dorf._util.progress import progress_bar
from dorf._util.types import Indices
from dorf.datasets import Dataset
from dorf.datasets.names import numbered
from dorf.datasets.recording_info import RecordingInfo
from dorf.errors import DorfError
from dorf.recognizer.detection import training
from dorf.recognizer.detection.decoder import threshold_at
from dorf.recognizer.detection.detector import Detector
from dorf.recognizer.detection.estimate import StreamEstimate
from dorf.recognizer.detection.matching import Replay
from dorf.recognizer.detection.streams import Streams, plans_of
from dorf.recognizer.detection.threshold import decoded_by, with_threshold
from dorf.recognizer.labels import is_background

if TYPE_CHECKING:
    from dorf.features import Features
    from dorf.recognizer import Recognizer

_FOLDS = 3
_FOLD_ROWS = 900
_REPLAYED = 120
"""These bound the time: a fold's model learns from so many rows, and about so many actions are replayed.

All of the background is replayed.
"""


class Fitted(NamedTuple):
    detector: Detector
    estimate: StreamEstimate | None


def fit_detector(
    model: "Recognizer",
    dataset: Dataset,
    features: "Features",
    streams: Streams,
    *,
    fitted_on: Callable[[Indices], "Recognizer"] | None,
    progress: bool = False,
) -> Fitted:
    """The detector of a model whose classifier is fitted on ``dataset``.

    ``fitted_on`` gives the same classifier for some of the trials, so that the others can be held out.
    Without it, or with a method that cannot learn from streams, actions end at pauses.
    """
    groups, parts = groups_of(dataset)
    plans = plans_of(dataset, infos_by_name(features), groups)
    detector = Detector.of(training.courses_of(model.classes_.tolist(), plans, streams), model.trial_s_)
    if fitted_on is None or not training.learns_streams(model.method_):
        return Fitted(detector, None)

    def replayed(fold: int) -> list[Replay]:
        try:
            inner = fitted_on(np.flatnonzero(parts != fold))
        except DorfError:  # The other trials have only one label.
            return []
        known = model.classes_.searchsorted(inner.classes_).tolist()
        taught = training.spread([row for row in rows if parts[row.position] != fold], _FOLD_ROWS)
        inner.detector_ = training.learn(
            inner,
            replace(detector, courses=tuple(detector.courses[number] for number in known)),
            [row._replace(targets=row.targets[[*known, -1]]) for row in taught],
        )
        held = [plan for plan in plans if parts[plan.positions[0]] == fold]
        chosen = training.sample(held, _REPLAYED // len(folds), is_background=False)
        return training.replay(inner, chosen + [plan for plan in held if plan.is_background], streams)

    folds, replays = np.unique(parts).tolist(), []
    with progress_bar(f"{model.method_.name}: streams", len(folds) + 1, shown=progress) as advance:
        rows = training.rows_of(model, detector, plans, streams)
        detector = training.learn(model, detector, rows)
        advance(1)
        for fold in folds if detector.is_learned else ():
            replays += replayed(fold)
            advance(1)
    acting = {
        person
        for (person, _), trial in zip(groups, dataset, strict=True)
        if not is_background(trial.fields["label"])
    }
    detector = with_threshold(detector, replays, is_one_person=len(acting) == 1)
    is_joined = any(plan.stretch is None for plan in plans)
    return Fitted(
        detector,
        StreamEstimate.of(
            decoded_by(detector, replays), threshold_at(detector, model.sensitivity), is_joined=is_joined
        ),
    )


def calibrated_detector(model: "Recognizer", dataset: Dataset, features: "Features") -> Detector:
    """The model's detector with the courses of a user's own trials."""
    plans = plans_of(dataset, infos_by_name(features), [0] * len(dataset))
    return model.detector_.updated(training.courses_of(model.classes_.tolist(), plans, Streams(0)))


def infos_by_name(features: "Features") -> dict[str, RecordingInfo]:
    return {trial.name: info for trial, info in zip(features.trials, features.infos, strict=True)}


def groups_of(dataset: Dataset) -> tuple[list[tuple[int, int]], Indices]:
    """Each trial's group, within which streams are made, and the fold that holds it out.

    People are held out. Of a lone person, or one with background alone, half of each label's trials are.
    """
    people, labels = numbered(dataset.subjects)[1], dataset.labels
    acting = np.unique(people[[not is_background(label) for label in labels.tolist()]])
    parts = acting.searchsorted(people) % _FOLDS
    is_halved = ~np.isin(people, acting) | (len(acting) < 2)
    for label in np.unique(labels[is_halved]):
        members = np.flatnonzero(is_halved & (labels == label))
        parts[members] = np.arange(len(members)) >= len(members) // 2
    return list(zip(people.tolist(), parts.tolist(), strict=True)), parts
