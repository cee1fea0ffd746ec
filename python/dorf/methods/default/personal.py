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
from dorf.methods.ridge import Bytes, dual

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
        known, is_own = first + len(self.labels), np.arange(len(self._points)) >= first
        gram = self._points @ self._points.T
        scores = self.classifier.scores(
            self._points[first:], (self.labelled + self.unlabelled).network_scores
        )
        scores = np.concatenate([np.zeros((first, len(offsets))), scores])
        sizes = np.where(offsets > 0, 1, _ADDED_TARGET)
        errors = np.zeros_like(scores)
        errors[first:known] = np.diag(sizes)[self.labels] - scores[first:known]

        # What all of a user's trials share can only be told from a gesture's own traits if all were shown.
        counts = np.bincount(self.labels, minlength=len(offsets))
        is_shared = is_own[:known] * bool(counts.all())
        inverse = dual(gram[:known, :known] + np.outer(is_shared, is_shared), np.eye(known), PENALTY)
        corrections = np.zeros((len(gram) + 1, len(offsets)))
        corrections[:known] = inverse @ errors[:known]
        corrections[-1] = is_shared @ corrections[:known]
        inverse_temperature = self.classifier.inverse_temperature
        if counts.min() > 1:
            left_out = (scores + errors)[:known] - corrections[:known] / np.diag(inverse)[:, None]
            inverse_temperature = np.asarray(fit_inverse_temperature(left_out[first:], self.labels))

        if len(self.unlabelled):
            calibrated = scores[known:] + gram[known:] @ corrections[:-1] + corrections[-1]
            gram[known:, known:] += (_UNLABELLED_PENALTY - PENALTY) * np.eye(len(self.unlabelled))
            inverse = dual(gram + np.outer(is_own, is_own), np.eye(len(gram)), PENALTY)

            def rescore(labels: Floats) -> Floats:
                errors[known:] = sizes * labels - scores[known:]
                return np.asarray(sizes * labels - inverse[known:] @ errors / np.diag(inverse)[known:, None])

            trust = self_labelling.trust(calibrated, self_labelling.soft_labels(calibrated, rescore))
            adapted = inverse @ errors
            corrections += trust * (np.vstack([adapted, is_own @ adapted]) - corrections)
        return replace(
            self, corrections=corrections.astype(np.float32), inverse_temperature=inverse_temperature
        )


def _squares(points: Floats) -> Floats:
    return np.asarray(np.vecdot(points, points))
