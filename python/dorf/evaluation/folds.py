"""Fitting and testing a ``Recognizer`` on each fold. A finished fold is kept, so that a run resumes."""

import json
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dorf._jobs.local import run_jobs
from dorf._util.progress import progress_bar
from dorf._util.types import Indices
from dorf.evaluation.splits import Fold, HeldOut, Split
from dorf.features import Features, Store, code_digest, decode, encode, fingerprint, is_cached, key_of
from dorf.methods import Method
from dorf.recognizer import Recognizer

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
    refusals: list[str]
    """For each trial, why its model would refuse it; else empty."""


class _Labelled(NamedTuple):
    features: Features
    labels: NDArray[np.str_]
    people: Indices


class _Unlabelled(NamedTuple):
    features: Features
    halves: Indices | None
    """Given if the model adapts."""


class _User(NamedTuple):
    """One held-out person, room or day."""

    calibrations: dict[int, _Labelled]
    """By the number of trials per label."""
    tests: dict[str, _Unlabelled]
    """The real trials, and those of each control."""


def _notes_on_flaws(flaws: list[str | None]) -> list[str]:
    found = list(filter(None, flaws))
    if 2 * len(found) <= len(flaws):
        return []
    return [f"A trained model would not trust its labels for most of a fold. Of one it says: {found[0]}."]


@dataclass(frozen=True)
class _Job:
    """One fold. It holds no label of a test trial."""

    method: Method
    classes: list[str]
    train: _Labelled
    users: list[_User]

    def key(self, method_key: str) -> str:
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
        return key_of("fold", method_key, repr(self.classes), *parts)

    def __call__(self) -> Outcome:
        answers, notes, refusals = defaultdict(list), [], []
        with nullcontext() if self.method.parallel_folds else _ALONE:
            for user, size, model in self._models():
                notes += model.method_.notes
                for name, test in user.tests.items():
                    features, refused = model.convert_features(test.features)
                    if name == REAL and size == 0:
                        refusals += [refused.get(at, "") for at in range(len(features))]
                        notes += _notes_on_flaws(model.flaws_in(features))
                    answers[Stage(name, size, False)].append(self._answers(model, features))
                    if test.halves is not None:
                        adapted = self._adapted_answers(model, features, test.halves, notes)
                        answers[Stage(name, size, True)].append(adapted)
        joined = {stage: np.concatenate(parts) for stage, parts in answers.items()}
        return Outcome(joined, list(dict.fromkeys(notes)), refusals)

    def _models(self) -> Iterator[tuple[_User, int, Recognizer]]:
        """A model for each user and size of calibration."""
        trained = Recognizer(self.method).fit_features(*self.train)
        for user in self.users:
            yield user, 0, trained
            for size, new in user.calibrations.items():
                yield user, size, self._calibrated(trained, new) if len(new.labels) else trained

    def _calibrated(self, trained: Recognizer, new: _Labelled) -> Recognizer:
        if calibrates(self.method):
            features, _ = trained.convert_features(new.features, cut=True)
            return copy(trained).calibrate_features(features, new.labels)
        old = self.train
        labels, people = np.append(old.labels, new.labels), np.append(old.people, new.people)
        return Recognizer(self.method).fit_features(old.features + new.features, labels, people)

    def _adapted_answers(
        self, model: Recognizer, features: Features, halves: Indices, notes: list[str]
    ) -> Answers:
        """Each half's answers, from a model that has adapted on the same person's other half."""
        answers = np.empty(len(features), ANSWER)
        for half in np.unique(halves):
            other = features[halves == half ^ 1]
            # A data set's order follows its labels, so the trials are shuffled by their content's hashes.
            other = other[np.argsort([each.contents[0] for each in other.identities])]
            adapted = copy(model).adapt_features(other)
            answers[halves == half] = self._answers(adapted, features[halves == half])
            notes += adapted.method_.notes
        return answers

    def _answers(self, model: Recognizer, features: Features) -> Answers:
        answers, predict = np.empty(len(features), ANSWER), model.predict_proba_features
        if not features:
            return answers
        probabilities = predict(features)
        if not np.allclose(predict(features[-1:]), probabilities[-1:], atol=1e-4):
            # The method learns from the other test trials, as by scaling with their mean. So it gets none.
            probabilities = np.concatenate([predict(features[at : at + 1]) for at in range(len(features))])
        numbers = np.array([self.classes.index(label) for label in model.classes_.tolist()])
        answers["label"], answers["confidence"] = (
            numbers[probabilities.argmax(axis=1)],
            probabilities.max(axis=1),
        )
        return answers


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
    method_key = fingerprint(method)
    keys = [job.key(method_key) for job in jobs]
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
    refusals = np.full(len(split.labels), "", object)
    for index, fold in enumerate(split.folds):
        tested = np.concatenate([held.test for held in fold.held_out])
        refusals[_usable(features[REAL], tested)] = outcomes[index].refusals
        for stage, found in outcomes[index].answers.items():
            answers[stage][_usable(features[stage.recordings], tested)] = found
    notes = [note for index in sorted(outcomes) for note in outcomes[index].notes]
    return Outcome(answers, notes, refusals.tolist())


def _entry(outcome: Outcome) -> bytes:
    arrays = {json.dumps(stage): answers.view(np.uint8) for stage, answers in outcome.answers.items()}
    texts = json.dumps([outcome.notes, outcome.refusals]).encode()
    return encode(arrays | {"texts": np.frombuffer(texts, np.uint8)})


def _restored(entry: bytes) -> Outcome:
    arrays = dict(decode(entry))
    notes, refusals = json.loads(arrays.pop("texts").tobytes())
    answers = {Stage(*json.loads(name)): each.view(ANSWER) for name, each in arrays.items()}
    return Outcome(answers, notes, refusals)


def _job(
    method: Method, split: Split, fold: Fold, features: Mapping[str, Features], halves: Indices | None
) -> _Job:
    def labelled(positions: Indices) -> _Labelled:
        usable = _usable(features[REAL], positions)
        return _Labelled(
            features[REAL][usable], np.array(split.classes)[split.labels[usable]], split.people[usable]
        )

    def unlabelled(source: Features, positions: Indices) -> _Unlabelled:
        usable = _usable(source, positions)
        return _Unlabelled(source[usable], None if halves is None else halves[usable])

    def user(held: HeldOut) -> _User:
        ranks = split.ranks[held.calibration]
        return _User(
            {size: labelled(held.calibration[ranks < size]) for size in split.calibrate},
            {name: unlabelled(source, held.test) for name, source in features.items()},
        )

    return _Job(method, split.classes, labelled(fold.train), list(map(user, fold.held_out)))


def _usable(features: Features, positions: Indices) -> Indices:
    """A control's altered recording may be unusable, although the real one is not."""
    return positions[features[positions].usable]
