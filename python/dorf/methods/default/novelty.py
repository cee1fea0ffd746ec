"""Novelty detection: a known gesture has a high score for one class, and lies near a prototype.

A prototype is the mean of one person's trials of a class. For a trial's point z,

    novelty = distance_weight * min |z - prototype|^2 - max scores

The novelty of held-out known gestures is modelled as a normal distribution. A trial's familiarity is its
one-sided p-value under that.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from dorf._util.types import Floats, Indices
from dorf.methods.default.cross_validation import InnerFolds
from dorf.methods.ridge import Bytes, rounded_mean

_PROTOTYPES = 128
_DISTANCE_WEIGHT = 0.7
_PRIOR = np.array([-0.1, 0.23])
"""The median and the standard deviation of the novelty on real recordings in general."""
_PRIOR_TRIALS = np.array([40, 150])
"""How many held-out trials each counts as. A deviation takes more trials to estimate than a median."""


@dataclass(frozen=True, eq=False)
class Novelty:
    prototypes: Bytes
    distance_weight: Floats
    known_novelty: Floats
    """The median and the deviation of held-out gestures' novelty. The median is infinite without any."""

    @classmethod
    def fit(cls, rows: Bytes, folds: InnerFolds, groups: Indices, gram: Floats, scores: Floats) -> "Novelty":
        """``gram`` has the products of the trials' points, and ``scores`` are their held-out ones."""
        prototypes = np.array(
            [rounded_mean(rows[each > 0]) for each in _prototype_weights(folds.labels, groups)]
        )
        novelties = []
        for train, held in folds.splits():
            averages = _prototype_weights(folds.labels[train], groups[train])
            lengths = np.sum(averages @ gram[np.ix_(train, train)] * averages, axis=1)
            products = gram[np.ix_(held, train)] @ averages.T
            distances = np.diag(gram)[held] + np.min(lengths - 2 * products, axis=1)
            novelties.append(_DISTANCE_WEIGHT * distances - scores[held].max(axis=1))
        known_novelty = np.array([np.inf, 1.0])
        if novelties:  # Quartiles, since one odd person among a few would fill the whole tail.
            low, middle, high = np.quantile(np.concatenate(novelties), [0.25, 0.5, 0.75])
            own, count = np.array([middle, (high - low) / 1.35]), sum(map(len, novelties))
            known_novelty = (count * own + _PRIOR_TRIALS * _PRIOR) / (count + _PRIOR_TRIALS)
        return cls(prototypes, np.asarray(_DISTANCE_WEIGHT), known_novelty)

    def familiarity(self, scores: Floats, distances: Floats) -> Floats | None:
        """About what share of known gestures is more novel than each score at its squared distance."""
        if np.isinf(self.known_novelty[0]):
            return None
        known = NormalDist(*self.known_novelty)
        return np.array([1 - known.cdf(each) for each in self.distance_weight * distances - scores])


def _prototype_weights(labels: Indices, groups: Indices) -> Floats:
    """Shaped (prototype, trial). Each row averages one class's trials of a person, or of a few people."""
    people = max(1, _PROTOTYPES // (labels.max() + 1))
    blocks = labels * people + groups % people
    members = np.unique(blocks)[:, None] == blocks
    return np.asarray(members / members.sum(axis=1, keepdims=True), np.float32)
