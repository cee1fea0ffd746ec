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
from dorf.recognizer.detection.detector import Detector
from dorf.recognizer.detection.estimate import StreamEstimate, fitted_threshold
from dorf.recognizer.detection.matching import Replay
from dorf.recognizer.detection.streams import Streams, plans_of
from dorf.recognizer.labels import is_background

if TYPE_CHECKING:
    from dorf.features import Features
    from dorf.recognizer import Recognizer

_FOLDS = 3
_REPLAYED = 180
"""About this many actions are replayed, which bounds the time. All of the background is."""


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

    ``fitted_on`` gives the same classifier for some of the trials. Without it nothing is held out.
    """
    groups, parts = groups_of(dataset)
    plans = plans_of(dataset, infos_by_name(features), groups)
    courses = training.courses_of(model.classes_.tolist(), plans, streams)
    detector = Detector.of(courses, model.trial_s_)
    if not training.learns_streams(model.method_):
        return Fitted(detector, None)
    folds = np.unique(parts).tolist() if fitted_on else []
    replays: list[Replay] = []
    with progress_bar(f"{model.method_.name}: streams", len(folds) + 1, shown=progress) as advance:
        detector = training.learn(model, detector, plans, streams)
        advance(1)
        for fold in folds:
            if not (detector.is_learned and fitted_on):
                break
            held = [plan for plan in plans if parts[plan.positions[0]] == fold]
            others = [plan for plan in plans if parts[plan.positions[0]] != fold]
            try:
                inner = fitted_on(np.flatnonzero(parts != fold))
            except DorfError:  # The other trials have only one label.
                continue
            own = [courses[number] for number in model.classes_.searchsorted(inner.classes_)]
            inner.detector_ = training.learn(
                inner, replace(detector, courses=tuple(own), is_learned=False), others, streams
            )
            replayed = training.sample(held, _REPLAYED // len(folds), is_background=False)
            replays += training.replay(
                inner, replayed + [plan for plan in held if plan.is_background], streams
            )
            advance(1)
    threshold = fitted_threshold(replays)
    estimate = StreamEstimate.of(replays, threshold, is_joined=any(plan.stretch is None for plan in plans))
    return Fitted(replace(detector, threshold=threshold), estimate)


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
