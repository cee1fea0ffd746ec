"""Cross-validation inside the training trials: it weighs the models, and shows how new people score."""

from dataclasses import dataclass

import numpy as np

from dorf._util.types import Floats, Indices
from dorf.methods.linear import fit_inverse_temperature, softmax
from dorf.methods.ridge import solve

PENALTY = 0.2
"""For rows of unit mean square length. Accuracy hardly moves between a tenth and five times this."""

_FOLDS = 4
_STIFFNESS = 0.01
"""The log loss that must be saved to move a model's weight by a factor of e."""
_USUAL_INVERSE_TEMPERATURE = 9.0
_USUAL_PEOPLE = 1.5
"""The usual value counts for this many held-out people: one odd person among a few misleads the fit."""
_CAUTIOUS_INVERSE_TEMPERATURE = 7.0
"""The most that is assumed for a new person when only one was seen."""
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
        """The trials that train and those that are held out, without classes that the others cannot teach."""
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
    """The factor that makes a new person's probabilities true, from the held-out ``scores`` of ``people``."""
    fitted = fit_inverse_temperature(scores, labels) if len(labels) else np.inf
    if people < 2 or not len(labels):
        return min(fitted, _CAUTIOUS_INVERSE_TEMPERATURE)
    return float(fitted * (_USUAL_INVERSE_TEMPERATURE / fitted) ** (_USUAL_PEOPLE / (people + _USUAL_PEOPLE)))


def model_weights(scores: Floats, labels: Indices) -> Floats:
    """Weights with sum 1 for held-out (model, trial, class) ``scores``: equal, unless the log loss gains."""
    count, trials = len(scores), np.arange(len(labels))
    stiffness = 2 * (_STIFFNESS + 1 / len(labels)) * (np.eye(count) - 1 / count)
    logs = np.full(count, np.log(_USUAL_INVERSE_TEMPERATURE / count))
    for _ in range(_NEWTON_STEPS):
        logits = np.exp(logs).astype(scores.dtype)[:, None, None] * scores
        probabilities = softmax(logits.sum(axis=0))
        logits -= (logits * probabilities).sum(axis=2, keepdims=True)
        slope = stiffness @ logs - logits[:, trials, labels].mean(axis=1)
        curvature = np.tensordot(logits * probabilities, logits, ((1, 2), (1, 2))) / len(labels)
        step = np.linalg.solve(curvature + stiffness + 0.01 * np.eye(count), slope)
        logs -= step / max(1, 2 * np.abs(step).max())
    return softmax(logs)
