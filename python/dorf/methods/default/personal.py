"""A classifier corrected for one user, from their trials with labels and without.

The correction is a kernel ridge regression of the classifier's errors: on the user's trials it moves the
scores to their labels, and on the training people's prototypes it leaves them as they are.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dorf._util.types import Floats, Indices
from dorf.errors import DorfError
from dorf.methods.default import self_labelling
from dorf.methods.default.classifier import Classifier
from dorf.methods.default.cross_validation import PENALTY
from dorf.methods.linear import fit_inverse_temperature, softmax
from dorf.methods.ridge import Bytes, solve

MAX_CALIBRATION = 2000
MAX_UNLABELLED = 400
"""Older unlabelled trials are forgotten, those of the commonest gesture first."""

_ADDED_TARGET = 1.3
"""A class that calibration added has no training behind it, and would else lose every close call."""
_UNLABELLED_PENALTY = 0.35


@dataclass(frozen=True, eq=False)
class Trials:
    """Recordings as the classifier needs them."""

    rows: Bytes
    network_scores: Floats
    """A column for each class that the networks were trained on; none if there are no networks."""

    def __len__(self) -> int:
        return len(self.rows)

    def __add__(self, other: "Trials") -> "Trials":
        scores = np.concatenate([self.network_scores, other.network_scores])
        return Trials(np.concatenate([self.rows, other.rows]), scores)

    def __getitem__(self, chosen: Indices | slice) -> "Trials":
        return Trials(self.rows[chosen], self.network_scores[chosen])


@dataclass(frozen=True, eq=False)
class Personal:
    """``classifier`` and what it has learned of its user."""

    classifier: Classifier
    labelled: Trials
    labels: Indices
    unlabelled: Trials
    corrections: Floats
    """What is added to the scores, times the product with each prototype, labelled and unlabelled trial.

    A last row is added as it is.
    """
    inverse_temperature: Floats

    @classmethod
    def of(cls, classifier: Classifier) -> "Personal":
        """With no user yet."""
        prototypes, classes = classifier.novelty.prototypes, len(classifier.offsets)
        width = classes if classifier.networks.members else 0
        none = Trials(prototypes[:0], np.zeros((0, width), np.float32))
        corrections = np.zeros((len(prototypes) + 1, classes), np.float32)
        return cls(classifier, none, np.zeros(0, np.intp), none, corrections, classifier.inverse_temperature)

    def predict(self, trials: Trials) -> tuple[Floats, Floats | None]:
        """Each trial's probabilities, and about what share of known gestures looks stranger."""
        points = self.classifier.points(trials.rows)
        products = points @ self._points.T
        scores = (
            self.classifier.scores(points, trials.network_scores)
            + products @ self.corrections[:-1]
            + self.corrections[-1]
        )
        nearest = np.min(self._known_squares - 2 * products[:, : len(self._known_squares)], axis=1)
        familiarity = self.classifier.novelty.familiarity(scores, _squares(points) + nearest)
        return softmax(self.inverse_temperature * scores.astype(np.float64)), familiarity

    def calibrated(self, trials: Trials, labels: Indices) -> "Personal":
        """With these trials added to the labelled ones. A label past the known classes adds a class."""
        labels = np.concatenate([self.labels, labels])
        if len(labels) > MAX_CALIBRATION:
            raise DorfError(
                f"a model takes up to {MAX_CALIBRATION:,} calibration trials, got {len(labels):,}: "
                f"train on them instead"
            )
        old, added = self.classifier, (0, max(0, labels.max() + 1 - len(self.classifier.offsets)))
        grown = replace(old, weights=np.pad(old.weights, ((0, 0), added)), offsets=np.pad(old.offsets, added))
        return replace(self, classifier=grown, labelled=self.labelled + trials, labels=labels)._corrected()

    def adapted(self, trials: Trials) -> "Personal":
        """With these trials added to the unlabelled ones."""
        trials = self.unlabelled + trials
        if len(trials) > MAX_UNLABELLED:
            guesses = self.predict(trials)[0].argmax(axis=1)
            later = [np.sum(guesses[at + 1 :] == guess) for at, guess in enumerate(guesses)]
            trials = trials[np.sort(np.argsort(later, kind="stable")[:MAX_UNLABELLED])]
        return replace(self, unlabelled=trials)._corrected()

    def unadapted(self) -> "Personal":
        return replace(self, unlabelled=self.unlabelled[:0])._corrected()

    @cached_property
    def _points(self) -> Floats:
        rows = [self.classifier.novelty.prototypes, self.labelled.rows, self.unlabelled.rows]
        return self.classifier.points(np.concatenate(rows))

    @cached_property
    def _known_squares(self) -> Floats:
        return _squares(self._points[: len(self._points) - len(self.unlabelled)])

    def _corrected(self) -> "Personal":
        offsets, first = self.classifier.offsets, len(self.classifier.novelty.prototypes)
        scores = np.zeros((len(self._points), len(offsets)))
        own = self.labelled + self.unlabelled
        scores[first:] = self.classifier.scores(self._points[first:], own.network_scores)
        user = _User(
            self._points @ self._points.T, scores, first, self.labels, np.where(offsets > 0, 1, _ADDED_TARGET)
        )
        corrections, fitted = user.calibration()
        if len(self.unlabelled):
            corrections = user.adaptation(corrections)
        factor = self.classifier.inverse_temperature if fitted is None else np.asarray(fitted)
        return replace(self, corrections=corrections.astype(np.float32), inverse_temperature=factor)


@dataclass(frozen=True, eq=False)
class _User:
    """The prototypes, then the labelled trials, then the unlabelled ones, as a regression sees them."""

    gram: Floats
    scores: Floats
    """The classifier's; zero for the prototypes."""
    prototypes: int
    labels: Indices
    targets: Floats
    """Of each class."""

    def calibration(self) -> tuple[Floats, float | None]:
        """The corrections from the labelled trials, and their inverse temperature if each class has two."""
        first, known, errors = self.prototypes, self.prototypes + len(self.labels), self._errors()
        # What all of a user's trials share can only be told from a gesture's own traits if all were shown.
        counts = np.bincount(self.labels, minlength=len(self.targets))
        is_shared = (np.arange(known) >= first) * bool(counts.all())
        inverse = solve(self.gram[:known, :known] + np.outer(is_shared, is_shared), np.eye(known), PENALTY)
        corrections = np.zeros((len(self.gram) + 1, len(self.targets)))
        corrections[:known] = inverse @ errors[:known]
        corrections[-1] = is_shared @ corrections[:known]
        if counts.min() < 2:
            return corrections, None
        left_out = (self.scores + errors)[:known] - corrections[:known] / np.diag(inverse)[:, None]
        return corrections, fit_inverse_temperature(left_out[first:], self.labels)

    def adaptation(self, corrections: Floats) -> Floats:
        """Those of ``calibration``, moved towards the unlabelled trials as far as they are trusted."""
        known, errors, rows = self.prototypes + len(self.labels), self._errors(), np.arange(len(self.gram))
        is_own, added = rows >= self.prototypes, np.diag((rows >= known) * (_UNLABELLED_PENALTY - PENALTY))
        inverse = solve(self.gram + added + np.outer(is_own, is_own), np.eye(len(rows)), PENALTY)

        def rescore(labels: Floats) -> Floats:
            wanted = self.targets * labels
            errors[known:] = wanted - self.scores[known:]
            return np.asarray(wanted - inverse[known:] @ errors / np.diag(inverse)[known:, None])

        calibrated = self.scores[known:] + self.gram[known:] @ corrections[:-1] + corrections[-1]
        trust = self_labelling.trust(calibrated, self_labelling.soft_labels(calibrated, rescore))
        adapted = inverse @ errors
        return np.asarray(corrections + trust * (np.vstack([adapted, is_own @ adapted]) - corrections))

    def _errors(self) -> Floats:
        errors, labelled = (
            np.zeros_like(self.scores),
            slice(self.prototypes, self.prototypes + len(self.labels)),
        )
        errors[labelled] = np.diag(self.targets)[self.labels] - self.scores[labelled]
        return errors


def _squares(points: Floats) -> Floats:
    return np.asarray(np.vecdot(points, points))
