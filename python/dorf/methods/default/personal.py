"""Calibration and adaptation: kernel ridge regression of the ensemble's residuals on one user.

The regression's rows are the points z_i of the training people's prototypes and of the user's trials. For a
user's trial, the residual r_i is its one-hot label less the ensemble's scores. For a prototype it is 0, which
keeps the scores near the training data as they are. With u_i = 1 for the user's rows and 0 for the others,

    K_ij = z_i . z_j + u_i u_j
    A = (K + diag(penalties))^-1 R
    corrected_scores(z) = scores(z) + sum_i (z . z_i + u_i) A_i

The term in u learns an offset that all of the user's trials share. What the regression would predict for row
i without that row has a closed form (Rifkin and Lippert, "Notes on regularized least squares", 2007):

    left_out_i = r_i - A_i / ((K + diag(penalties))^-1)_ii

Once the user has shown every gesture, the prototypes drop out. They would hold the scores to the training's
people and place, which the user's trials replace. A model with a background keeps them, since without them
up to twice as much background passes for a gesture.

Calibration solves this for labelled trials. Adaptation adds unlabelled ones, with ``pseudo_labels``.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dorf._util.types import Floats, Indices
from dorf.errors import DorfError
from dorf.methods.default import pseudo_labels
from dorf.methods.default.cross_validation import PENALTY
from dorf.methods.default.ensemble import RidgeEnsemble
from dorf.methods.linear import fit_inverse_temperature, softmax
from dorf.methods.ridge import Bytes, solve

MAX_CALIBRATION = 2000
MAX_UNLABELLED = 400
"""Older unlabelled trials are forgotten, those of the commonest gesture first."""

_ADDED_TARGET = 1.3
"""The target score of a class that calibration added. At 1 it would lose close calls to trained classes."""
_LABELLED_PENALTY, _UNLABELLED_PENALTY = 0.05, 0.35
"""The prototypes have ``PENALTY``. ``benches/adapting.py`` set these two; pseudo-labels can be wrong."""
_DROPPED_PENALTY = 1e4
"""A row with this penalty has no effect."""


@dataclass(frozen=True, eq=False)
class Trials:
    """The features of some trials, and what any stored networks make of them."""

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
    """``ensemble`` and what it has learned of its user."""

    ensemble: RidgeEnsemble
    labelled: Trials
    labels: Indices
    unlabelled: Trials
    dual_coefficients: Floats
    """A: a row for each prototype, labelled and unlabelled trial. A last row holds sum_i u_i A_i."""
    inverse_temperature: Floats

    @classmethod
    def of(cls, ensemble: RidgeEnsemble) -> "Personal":
        """With no user yet."""
        prototypes, classes = ensemble.novelty.prototypes, len(ensemble.offsets)
        width = classes if ensemble.networks.members else 0
        none = Trials(prototypes[:0], np.zeros((0, width), np.float32))
        dual_coefficients = np.zeros((len(prototypes) + 1, classes), np.float32)
        return cls(
            ensemble, none, np.zeros(0, np.intp), none, dual_coefficients, ensemble.inverse_temperature
        )

    def predict(self, trials: Trials) -> tuple[Floats, Floats | None]:
        """Each trial's probabilities, and its familiarity."""
        scores, corrections, distances = self._scores(trials)
        scores = scores + corrections
        familiarity = self.ensemble.novelty.familiarity(scores.max(axis=1), distances.min(axis=1))
        return softmax(self.inverse_temperature * scores.astype(np.float64)), familiarity

    def evidence(self, window: Trials) -> tuple[Floats, Floats, Floats | None]:
        """For each class of one window: the ensemble's score, the user's correction, and the familiarity.

        A gesture is familiar only near its own class's prototypes, and not near those of the background.
        """
        (scores,), (corrections,), (distances,) = self._scores(window)
        nearest = np.full(len(scores), np.inf)
        np.minimum.at(nearest, self._known_classes, distances)
        return scores, corrections, self.ensemble.novelty.familiarity(scores + corrections, nearest)

    def _scores(self, trials: Trials) -> tuple[Floats, Floats, Floats]:
        """The scores, their corrections, and the squared distances to prototypes and labelled trials."""
        points, known = self.ensemble.points(trials.rows), self._known_squares
        products = points @ self._points.T
        corrections = products @ self.dual_coefficients[:-1] + self.dual_coefficients[-1]
        distances = _squares(points)[:, None] + known - 2 * products[:, : len(known)]
        return self.ensemble.scores(points, trials.network_scores), corrections, distances

    def calibrated(self, trials: Trials, labels: Indices, background: int | None = None) -> "Personal":
        """With these trials added to the labelled ones. A label past the known classes adds a class."""
        labels = np.concatenate([self.labels, labels])
        if len(labels) > MAX_CALIBRATION:
            raise DorfError(
                f"a model takes up to {MAX_CALIBRATION:,} calibration trials, got {len(labels):,}: "
                f"train on them instead"
            )
        old, added = self.ensemble, (0, max(0, labels.max() + 1 - len(self.ensemble.offsets)))
        grown = replace(old, weights=np.pad(old.weights, ((0, 0), added)), offsets=np.pad(old.offsets, added))
        model = replace(self, ensemble=grown, labelled=self.labelled + trials, labels=labels)
        return model._corrected(background)

    def adapted(self, trials: Trials, background: int | None = None) -> "Personal":
        """With these trials added to the unlabelled ones, but for those that it takes for ``background``."""
        trials = (
            self.unlabelled + trials[np.flatnonzero(self.predict(trials)[0].argmax(axis=1) != background)]
        )
        if len(trials) > MAX_UNLABELLED:
            guesses = self.predict(trials)[0].argmax(axis=1)
            # Keep the trials that have the fewest later ones of their class.
            later = [np.sum(guesses[at + 1 :] == guess) for at, guess in enumerate(guesses)]
            trials = trials[np.sort(np.argsort(later, kind="stable")[:MAX_UNLABELLED])]
        return replace(self, unlabelled=trials)._corrected(background)

    def unadapted(self, background: int | None = None) -> "Personal":
        return replace(self, unlabelled=self.unlabelled[:0])._corrected(background)

    @cached_property
    def _points(self) -> Floats:
        rows = [self.ensemble.novelty.prototypes, self.labelled.rows, self.unlabelled.rows]
        return self.ensemble.points(np.concatenate(rows))

    @cached_property
    def _known_squares(self) -> Floats:
        return _squares(self._points[: len(self._points) - len(self.unlabelled)])

    @cached_property
    def _known_classes(self) -> Indices:
        """A prototype is a mean of trials that the ridge fits closely, so its own class scores best."""
        prototypes = self._points[: len(self.ensemble.novelty.prototypes)]
        return np.concatenate(
            [(prototypes @ self.ensemble.weights + self.ensemble.offsets).argmax(1), self.labels]
        )

    def _corrected(self, background: int | None = None) -> "Personal":
        offsets, first = self.ensemble.offsets, len(self.ensemble.novelty.prototypes)
        scores = np.zeros((len(self._points), len(offsets)))
        own = self.labelled + self.unlabelled
        scores[first:] = self.ensemble.scores(self._points[first:], own.network_scores)
        is_gesture = np.arange(len(offsets)) != background
        has_all = background is None and np.bincount(self.labels, minlength=len(offsets)).all()
        of_known = (_DROPPED_PENALTY, _LABELLED_PENALTY) if has_all else (PENALTY, PENALTY)
        penalties = np.repeat(
            [*of_known, _UNLABELLED_PENALTY], [first, len(self.labelled), len(self.unlabelled)]
        )
        targets = np.where(offsets > 0, 1, _ADDED_TARGET)
        regression = _Regression(
            self._points @ self._points.T, penalties, scores, first, self.labels, targets
        )
        dual_coefficients, fitted = regression.calibration()
        if len(self.unlabelled):
            dual_coefficients = regression.adaptation(dual_coefficients, is_gesture)
        factor = self.ensemble.inverse_temperature if fitted is None else np.asarray(fitted)
        return replace(
            self, dual_coefficients=dual_coefficients.astype(np.float32), inverse_temperature=factor
        )


@dataclass(frozen=True, eq=False)
class _Regression:
    """The regression above. Its rows are the prototypes, the labelled trials, and the unlabelled ones."""

    gram: Floats
    """z_i . z_j."""
    penalties: Floats
    scores: Floats
    """The ensemble's; zero for the prototypes."""
    prototypes: int
    labels: Indices
    targets: Floats
    """The score that a trial should have for its own class, by class."""

    def calibration(self) -> tuple[Floats, float | None]:
        """A for the labelled trials, and an inverse temperature if each class has two of them."""
        first, known, residuals = self.prototypes, self.prototypes + len(self.labels), self._residuals()
        counts = np.bincount(self.labels, minlength=len(self.targets))
        # With a class missing, the offset would only favour the classes that were shown, so it is left out.
        is_user = np.arange(known) >= first if counts.all() else np.zeros(known, bool)
        inverse = self._inverse(is_user)
        duals = np.zeros((len(self.gram) + 1, len(self.targets)))
        duals[:known] = inverse @ residuals[:known]
        duals[-1] = is_user @ duals[:known]
        if counts.min() < 2:
            return duals, None
        left_out = (self.scores + residuals)[:known] - duals[:known] / np.diag(inverse)[:, None]
        return duals, fit_inverse_temperature(left_out[first:], self.labels)

    def adaptation(self, calibrated: Floats, is_gesture: NDArray[np.bool_]) -> Floats:
        """The dual coefficients ``calibrated + trust * (adapted - calibrated)``.

        ``adapted`` are those of the regression on all rows, with pseudo-labels for the unlabelled ones. Only
        gestures share those out, since the unlabelled trials hold no background.
        """
        known, residuals = self.prototypes + len(self.labels), self._residuals()
        is_user = np.arange(len(self.gram)) >= self.prototypes
        inverse, heights = self._inverse(is_user), self.targets[is_gesture]
        own = inverse[known:] / np.diag(inverse)[known:, None]
        residuals[known:] = -self.scores[known:]
        without_targets = (own @ residuals)[:, is_gesture]

        def left_out(labels: Floats) -> Floats:
            """The leave-one-out formula above, which is linear in the labels. The rest is computed once."""
            return np.asarray((labels - own[:, known:] @ labels) * heights - without_targets)

        scores = (self.scores[known:] + self.gram[known:] @ calibrated[:-1] + calibrated[-1])[:, is_gesture]
        labels = pseudo_labels.soft_labels(scores, left_out)
        trust = pseudo_labels.trust(scores, labels)
        residuals[known:, is_gesture] += heights * pseudo_labels.targets_of(labels)
        duals = inverse @ residuals
        adapted = np.vstack([duals, is_user @ duals])
        return np.asarray(calibrated + trust * (adapted - calibrated))

    def _inverse(self, is_user: NDArray[np.bool_]) -> Floats:
        """(K + diag(penalties))^-1, for as many leading rows as ``is_user`` has."""
        count, least = len(is_user), self.penalties.min()
        gram = self.gram[:count, :count] + np.outer(is_user, is_user)
        return solve(gram + np.diag(self.penalties[:count] - least), np.eye(count), least)

    def _residuals(self) -> Floats:
        """R, with zeros for the prototypes and the unlabelled trials."""
        residuals = np.zeros_like(self.scores)
        labelled = slice(self.prototypes, self.prototypes + len(self.labels))
        residuals[labelled] = np.diag(self.targets)[self.labels] - self.scores[labelled]
        return residuals


def _squares(points: Floats) -> Floats:
    return np.asarray(np.vecdot(points, points))
