"""Cross-validation inside the training trials, which fits the stacking weights and the temperature.

Stacking is from Wolpert, "Stacked generalization", 1992. Temperature scaling is from Guo, Pleiss, Sun and
Weinberger, "On calibration of modern neural networks", 2017 (arXiv 1706.04599).
"""

from dataclasses import dataclass

import numpy as np

from dorf._util.types import Floats, Indices
from dorf.methods.linear import fit_inverse_temperature, softmax
from dorf.methods.ridge import solve

PENALTY = 0.2
"""For rows of unit mean square length. Accuracy hardly moves between a tenth and five times this."""

_FOLDS = 4
_L2_PENALTY = 0.01
"""On the logarithms of the stacking weights. It pulls them towards equal weights."""
_PRIOR_INVERSE_TEMPERATURE = 9.0
_PRIOR_PEOPLE = 1.5
"""The prior counts as this many held-out people, since one odd person among a few would mislead the fit."""
_ONE_PERSON_INVERSE_TEMPERATURE = 7.0
"""The limit when no person could be held out, since a person's own trials make a model overconfident."""
_NEWTON_STEPS = 12


@dataclass(frozen=True, eq=False)
class InnerFolds:
    """Holds out people in turn. With one person it holds out the earlier and the later half of each class."""

    labels: Indices
    parts: Indices
    """The part that each trial belongs to."""
    by_people: bool

    @classmethod
    def of(cls, labels: Indices, groups: Indices) -> "InnerFolds":
        if (folds := cls(labels, groups % _FOLDS, True)).splits():
            return folds
        halves = np.zeros_like(labels)
        for label in np.unique(labels):
            members = np.flatnonzero(labels == label)
            halves[members[len(members) // 2 :]] = 1
        return cls(labels, halves, False)

    def among(self, trials: Indices) -> "InnerFolds":
        return InnerFolds(self.labels[trials], self.parts[trials], self.by_people)

    def splits(self) -> list[tuple[Indices, Indices]]:
        """Each fold's training and held-out trials. A trial is held out only if its class is trained on."""
        splits = []
        for part in np.unique(self.parts):
            train = np.flatnonzero(self.parts != part)
            held = np.flatnonzero((self.parts == part) & np.isin(self.labels, self.labels[train]))
            if len(held) and len(np.unique(self.labels[train])) > 1:
                splits.append((train, held))
        return splits

    def ridge_scores(self, grams: Floats) -> Floats:
        """For each Gram matrix, each trial's scores from the ridge that held it out; NaN if none did."""
        targets = np.eye(self.labels.max() + 1, dtype=np.float32)[self.labels]
        scores = np.full((len(grams), *targets.shape), np.nan, np.float32)
        for train, held in self.splits():
            for own, gram in zip(scores, grams, strict=True):
                columns = gram.take(train, axis=1) + 1  # The added 1 stands for the intercept.
                own[held] = columns[held] @ solve(columns[train], targets[train], PENALTY)
        return scores


def inverse_temperature(scores: Floats, labels: Indices, people: int) -> float:
    """The factor with the least log loss on the held-out ``scores`` of ``people``, shrunk towards a prior.

    The result is the geometric mean of the two, weighted by ``people`` and ``_PRIOR_PEOPLE``.
    """
    fitted = fit_inverse_temperature(scores, labels) if len(labels) else np.inf
    if people < 2 or not len(labels):
        return min(fitted, _ONE_PERSON_INVERSE_TEMPERATURE)
    return float(fitted * (_PRIOR_INVERSE_TEMPERATURE / fitted) ** (_PRIOR_PEOPLE / (people + _PRIOR_PEOPLE)))


def stacking_weights(scores: Floats, labels: Indices) -> Floats:
    """Weights with sum 1 for the held-out ``scores`` s_m of n trials, which are shaped (model, trial, class).

    They are softmax(t) for the t that minimises, by damped Gauss-Newton steps,

        log_loss(softmax(sum_m exp(t_m) s_m)) + (_L2_PENALTY + 1 / n) sum_m (t_m - mean(t))^2
    """
    count, trials = len(scores), np.arange(len(labels))
    penalty = 2 * (_L2_PENALTY + 1 / len(labels)) * (np.eye(count) - 1 / count)
    logs = np.full(count, np.log(_PRIOR_INVERSE_TEMPERATURE / count))
    for _ in range(_NEWTON_STEPS):
        logits = np.exp(logs).astype(scores.dtype)[:, None, None] * scores
        probabilities = softmax(logits.sum(axis=0))
        logits -= (logits * probabilities).sum(axis=2, keepdims=True)
        gradient = penalty @ logs - logits[:, trials, labels].mean(axis=1)
        hessian = np.tensordot(logits * probabilities, logits, ((1, 2), (1, 2))) / len(labels)
        step = np.linalg.solve(hessian + penalty + 0.01 * np.eye(count), gradient)
        logs -= step / max(1, 2 * np.abs(step).max())
    return softmax(logs)
