"""Training and testing one method on each fold. A finished fold is kept, so that a run resumes."""

import json
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dorf._jobs.local import run_jobs
from dorf._util.progress import progress_bar
from dorf._util.types import Indices
from dorf.errors import DorfError
from dorf.evaluation.splits import Fold, HeldOut, Split
from dorf.features import Features, Store, code_digest, decode, encode, fingerprint, is_cached, key_of
from dorf.methods import Method

ANSWER = np.dtype([("label", np.intp), ("confidence", float)])
"""A predicted class and its probability."""
UNTESTED = -1
REAL = "real"
_FEATURE_BYTES_AT_ONCE = 2**29

# A Dask worker has threads too, and there a method with global state must not meet itself.
_ALONE = threading.Lock()

Answers = NDArray[np.void]


class Stage(NamedTuple):
    """One way in which a fold's model is tested."""

    recordings: str
    """``REAL``, or the control that altered them."""
    calibration: int
    """Trials per label."""
    adapted: bool


class Outcome(NamedTuple):
    answers: dict[Stage, Answers]
    notes: list[str]
    """What the fitted models had to say."""


class _Labelled(NamedTuple):
    features: Features
    labels: Indices
    people: Indices


class _Unlabelled(NamedTuple):
    features: Features
    halves: Indices | None
    """Given if the model adapts."""


class _User(NamedTuple):
    calibrations: dict[int, _Labelled]
    tests: dict[str, _Unlabelled]


@dataclass(frozen=True)
class _Job:
    """One fold. It holds no label of a test trial."""

    method: Method
    train: _Labelled
    users: list[_User]

    def key(self, recipe: str) -> str:
        sets: list[tuple[object, _Labelled | _Unlabelled]] = [("train", self.train)]
        for user in self.users:
            sets += [*user.calibrations.items(), *user.tests.items()]
        parts = (
            key_of(
                str(name),
                *(each.digest for each in features.identities),
                *(str(np.asarray(column).tolist()) for column in columns),
            )
            for name, (features, *columns) in sets
        )
        return key_of("fold", recipe, *parts)

    def __call__(self) -> Outcome:
        answers, notes = defaultdict(list), []
        with nullcontext() if self.method.parallel_folds else _ALONE:
            for user, size, method, classes in self._models():
                notes += method.notes
                for name, test in user.tests.items():
                    answers[Stage(name, size, False)].append(_predict(method, test.features, classes))
                    if test.halves is not None:
                        answers[Stage(name, size, True)].append(_adapted(method, test, classes, notes))
        joined = {stage: np.concatenate(parts) for stage, parts in answers.items()}
        return Outcome(joined, list(dict.fromkeys(notes)))

    def _models(self) -> Iterator[tuple[_User, int, Method, Indices]]:
        """For each user and size of calibration, a model and the class of each of its outputs."""
        trained, known = self._fitted(self.train)
        for user in self.users:
            yield user, 0, trained, known
            for size, new in user.calibrations.items():
                if not len(new.labels):
                    yield user, size, trained, known
                elif calibrates(trained):
                    is_last = user is self.users[-1] and size == max(user.calibrations)
                    method = trained if is_last else deepcopy(trained)
                    classes = np.append(known, np.setdiff1d(new.labels, known))
                    method.calibrate(new.features, np.argmax(new.labels[:, None] == classes, axis=1))
                    yield user, size, method, classes
                else:
                    old = self.train
                    labels, people = np.append(old.labels, new.labels), np.append(old.people, new.people)
                    yield user, size, *self._fitted(_Labelled(old.features + new.features, labels, people))

    def _fitted(self, trials: _Labelled) -> tuple[Method, Indices]:
        method = deepcopy(self.method)
        classes, labels = np.unique(trials.labels, return_inverse=True)
        method.fit(trials.features, labels, np.unique(trials.people, return_inverse=True)[1])
        return method, classes


def calibrates(method: Method) -> bool:
    """Whether a method learns a user's labelled trials. Another is trained again, with those added."""
    return type(method).calibrate is not Method.calibrate


def adapts(method: Method) -> bool:
    """Whether a method learns a user without labels."""
    return type(method).adapt is not Method.adapt


def cross_validate(
    method: Method,
    split: Split,
    features: Mapping[str, Features],
    *,
    halves: Indices | None,
    store: Store,
    description: str,
    progress: bool,
) -> Outcome:
    """Each trial's answer from the fold that held it out, or the label ``UNTESTED``.

    ``features[REAL]`` train and are tested; the others are altered trials for the same models. With
    ``halves``, a model also adapts on each half and answers for the other.
    """
    jobs = [_job(method, split, fold, features, halves) for fold in split.folds]
    recipe = fingerprint(method)
    keys = [job.key(recipe) for job in jobs]
    entries = [store.get(key, renew=True) for key in keys]
    outcomes = {index: _restored(entry) for index, entry in enumerate(entries) if entry}
    pending = [index for index in range(len(jobs)) if index not in outcomes]

    threads = max(1, _FEATURE_BYTES_AT_ONCE // features[REAL].nbytes) if method.parallel_folds else 1
    description += f" ({len(outcomes)} from the cache)" if outcomes else ""
    with progress_bar(description, len(jobs), done=len(outcomes), shown=progress) as advance:
        for done, outcome in run_jobs([jobs[index] for index in pending], most_threads=threads):
            outcomes[pending[done]] = outcome
            # A module that was edited during the run may have been imported since.
            if code_digest() and is_cached(method):
                store.put(keys[pending[done]], _entry(outcome))
            advance(1)

    untested = np.array([(UNTESTED, 0)], ANSWER).repeat(len(split.labels))
    answers = {stage: untested.copy() for stage in outcomes[0].answers}
    for index, fold in enumerate(split.folds):
        tested = np.concatenate([held.test for held in fold.held_out])
        for stage, found in outcomes[index].answers.items():
            answers[stage][_usable(features[stage.recordings], tested)] = found
    return Outcome(answers, [note for index in sorted(outcomes) for note in outcomes[index].notes])


def _entry(outcome: Outcome) -> bytes:
    arrays = {json.dumps(stage): answers.view(np.uint8) for stage, answers in outcome.answers.items()}
    return encode(arrays | {"notes": np.frombuffer(json.dumps(outcome.notes).encode(), np.uint8)})


def _restored(entry: bytes) -> Outcome:
    arrays = dict(decode(entry))
    notes = json.loads(arrays.pop("notes").tobytes())
    return Outcome({Stage(*json.loads(name)): each.view(ANSWER) for name, each in arrays.items()}, notes)


def _job(
    method: Method, split: Split, fold: Fold, features: Mapping[str, Features], halves: Indices | None
) -> _Job:
    def labelled(positions: Indices) -> _Labelled:
        usable = _usable(features[REAL], positions)
        return _Labelled(_at(features[REAL], usable), split.labels[usable], split.people[usable])

    def unlabelled(source: Features, positions: Indices) -> _Unlabelled:
        usable = _usable(source, positions)
        return _Unlabelled(_at(source, usable), None if halves is None else halves[usable])

    def user(held: HeldOut) -> _User:
        ranks = split.ranks[held.calibration]
        return _User(
            {size: labelled(held.calibration[ranks < size]) for size in split.calibrate},
            {name: unlabelled(source, held.test) for name, source in features.items()},
        )

    return _Job(method, labelled(fold.train), list(map(user, fold.held_out)))


def _usable(features: Features, positions: Indices) -> Indices:
    return positions[features.usable[positions]]


def _at(features: Features, positions: Indices) -> Features:
    """The features of the trials at these positions of the data set."""
    return features[np.cumsum(features.usable)[positions] - 1]


def _adapted(method: Method, test: _Unlabelled, classes: Indices, notes: list[str]) -> Answers:
    """Each half's answers, from a model that has adapted on the same person's other half."""
    answers = np.empty(len(test.features), ANSWER)
    for half in np.unique(np.asarray(test.halves)):
        adapted, seen, scored = deepcopy(method), test.halves == half ^ 1, test.halves == half
        if seen.any():
            # The order of a data set follows its labels, and the order of content hashes does not.
            pool = test.features[seen]
            adapted.adapt(pool[np.argsort([each.contents[0] for each in pool.identities])])
        answers[scored] = _predict(adapted, test.features[scored], classes)
        notes += adapted.notes
    return answers


def _predict(method: Method, features: Features, classes: Indices) -> Answers:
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
