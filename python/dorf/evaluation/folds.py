"""Training and testing one method on each fold. A finished fold is kept, so that a run resumes."""

import threading
from collections.abc import Mapping
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dorf._jobs.local import run_jobs
from dorf._util.progress import progress_bar
from dorf.errors import DorfError
from dorf.evaluation.splits import Fold, Positions, Split
from dorf.features import Features, Store, code_digest, decode, encode, fingerprint, key_of
from dorf.methods import Method

ANSWER = np.dtype([("label", np.intp), ("confidence", float)])
"""A predicted class and its probability."""
UNTESTED = -1
_FEATURE_BYTES_AT_ONCE = 2**29

# A Dask worker has threads too, and there a method with global state must not meet itself.
_ALONE = threading.Lock()

Answers = NDArray[np.void]
Predictions = dict[str, Answers]
"""Answers by stage: ``uncalibrated`` if there was a calibration, and then each set of test trials."""


class _Labelled(NamedTuple):
    features: Features
    labels: Positions
    people: Positions


@dataclass(frozen=True)
class _Job:
    """One fold. It holds no label of a test trial."""

    method: Method
    train: _Labelled
    calibration: _Labelled
    tests: Mapping[str, Features]

    def key(self, recipe: str) -> str:
        sets = {"train": self.train.features, "calibration": self.calibration.features, **self.tests}
        digests = [key_of(name, *(each.digest for each in part.identities)) for name, part in sets.items()]
        numbers = (self.train.labels, self.train.people, self.calibration.labels, self.calibration.people)
        return key_of("fold", recipe, *digests, *(str(part.tolist()) for part in numbers))

    def __call__(self) -> Predictions:
        predictions = {}
        with nullcontext() if self.method.parallel_folds else _ALONE:
            method, classes = self._fitted(self.train)
            if len(self.calibration.labels):
                predictions["uncalibrated"] = _predict(method, self.tests["real"], classes)
                method, classes = self._calibrated(method, classes)
            return predictions | {name: _predict(method, test, classes) for name, test in self.tests.items()}

    def _fitted(self, trials: _Labelled) -> tuple[Method, Positions]:
        """A fresh model, and the class of each of its outputs."""
        method = deepcopy(self.method)
        classes, labels = np.unique(trials.labels, return_inverse=True)
        method.fit(trials.features, labels, np.unique(trials.people, return_inverse=True)[1])
        return method, classes

    def _calibrated(self, method: Method, classes: Positions) -> tuple[Method, Positions]:
        old, new = self.train, self.calibration
        if not calibrates(method):
            labels, people = np.append(old.labels, new.labels), np.append(old.people, new.people)
            return self._fitted(_Labelled(old.features + new.features, labels, people))
        classes = np.append(classes, np.setdiff1d(new.labels, classes))
        method.calibrate(new.features, np.argmax(new.labels[:, None] == classes, axis=1))
        return method, classes


def calibrates(method: Method) -> bool:
    """Whether a method adapts to a user. Another is trained again, with that user's trials added."""
    return type(method).calibrate is not Method.calibrate


def cross_validate(
    method: Method,
    split: Split,
    features: Features,
    other_tests: Mapping[str, Features],
    *,
    store: Store,
    description: str,
    progress: bool,
) -> Predictions:
    """Each trial's answer from the fold that held it out, or the label ``UNTESTED``.

    The stage ``real`` tests ``features``. ``other_tests`` are altered trials for the same models.
    """
    tests = {"real": features, **other_tests}
    folds = split.folds()
    jobs = [_job(method, split, fold, tests) for fold in folds]
    recipe = fingerprint(method)
    keys = [job.key(recipe) for job in jobs]
    entries = [store.get(key, renew=True) for key in keys]
    results = {index: _restored(entry) for index, entry in enumerate(entries) if entry}
    pending = [index for index in range(len(jobs)) if index not in results]

    threads = max(1, _FEATURE_BYTES_AT_ONCE // features.nbytes) if method.parallel_folds else 1
    description += f" ({len(results)} from the cache)" if results else ""
    with progress_bar(description, len(jobs), done=len(results), shown=progress) as advance:
        for done, result in run_jobs([jobs[index] for index in pending], most_threads=threads):
            results[pending[done]] = result
            # A module that was edited during the run may have been imported since.
            if code_digest():
                store.put(keys[pending[done]], _entry(result))
            advance(1)

    untested = np.array([(UNTESTED, 0)], ANSWER).repeat(len(split.labels))
    predictions = {stage: untested.copy() for result in results.values() for stage in result}
    for index, result in results.items():
        for stage, answers in result.items():
            predictions[stage][_usable(tests.get(stage, features), folds[index].test)] = answers
    return predictions


def _entry(result: Predictions) -> bytes:
    return encode({stage: answers.view(np.uint8) for stage, answers in result.items()})


def _restored(entry: bytes) -> Predictions:
    return {stage: stored.view(ANSWER) for stage, stored in decode(entry).items()}


def _job(method: Method, split: Split, fold: Fold, tests: Mapping[str, Features]) -> _Job:
    features = tests["real"]
    train, calibration = (
        _Labelled(_at(features, positions), split.labels[positions], split.people[positions])
        for positions in (_usable(features, fold.train), _usable(features, fold.calibration))
    )
    tested = {name: _at(test, _usable(test, fold.test)) for name, test in tests.items()}
    return _Job(method, train, calibration, tested)


def _usable(features: Features, positions: Positions) -> Positions:
    return positions[features.usable[positions]]


def _at(features: Features, positions: Positions) -> Features:
    """The features of the trials at these positions of the data set."""
    return features[np.cumsum(features.usable)[positions] - 1]


def _predict(method: Method, features: Features, classes: Positions) -> Answers:
    answers = np.empty(len(features), ANSWER)
    if not features:
        return answers
    probabilities = _probabilities(method, features, len(classes))
    if not np.allclose(_probabilities(method, features[-1:], len(classes)), probabilities[-1:], atol=1e-4):
        # The method learns from the other test trials, as by scaling with their mean. So it gets none.
        alone = (_probabilities(method, features[at : at + 1], len(classes)) for at in range(len(features)))
        probabilities = np.concatenate(list(alone))
    answers["label"], answers["confidence"] = classes[probabilities.argmax(axis=1)], probabilities.max(axis=1)
    return answers


def _probabilities(method: Method, features: Features, classes: int) -> NDArray[np.float64]:
    probabilities = np.asarray(method.predict_proba(features), np.float64)
    if probabilities.shape != (len(features), classes):
        raise DorfError(
            f"predict_proba must give the shape (trial, class) = {(len(features), classes)}, "
            f"got {probabilities.shape}"
        )
    if not np.isfinite(probabilities).all():
        raise DorfError("predict_proba gave NaN or infinity")
    if probabilities.min() < 0 or np.abs(probabilities.sum(axis=1) - 1).max() > 0.01:
        raise DorfError("predict_proba must give probabilities: none negative, and each row with a sum of 1")
    return probabilities
