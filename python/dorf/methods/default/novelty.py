"""Whether a motion is a known gesture: one class must claim it, and it must lie near a prototype."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from dorf._util.types import Floats, Indices
from dorf.methods.default.cross_validation import InnerFolds
from dorf.methods.ridge import Bytes, rounded_mean

_PROTOTYPES = 128
_DISTANCE_WEIGHT = 0.7
_USUAL = np.array([-0.1, 0.23])
"""The median and the spread on real recordings in general."""
_USUAL_TRIALS = np.array([40, 150])
"""How many held-out trials they count for. A few of a model's own say little, least of all of the spread."""


@dataclass(frozen=True, eq=False)
class Novelty:
    """The novelty score is ``distance_weight * squared distance to the nearest prototype - best score``."""

    prototypes: Bytes
    distance_weight: Floats
    usual: Floats
    """The median and the spread of the score of known gestures that were held out. Infinite if none were."""

    @classmethod
    def fit(cls, rows: Bytes, folds: InnerFolds, groups: Indices, gram: Floats, scores: Floats) -> "Novelty":
        """``gram`` has the products of the trials' points, and ``scores`` are their held-out ones."""
        prototypes = np.array([rounded_mean(rows[each > 0]) for each in _averages(folds.labels, groups)])
        novelties = []
        for train, held in folds.splits():
            averages = _averages(folds.labels[train], groups[train])
            lengths = np.sum(averages @ gram[np.ix_(train, train)] * averages, axis=1)
            products = gram[np.ix_(held, train)] @ averages.T
            distances = np.diag(gram)[held] + np.min(lengths - 2 * products, axis=1)
            novelties.append(_DISTANCE_WEIGHT * distances - scores[held].max(axis=1))
        usual = np.array([np.inf, 1.0])
        if novelties:  # Quartiles, since one odd person among a few would fill the whole tail.
            low, middle, high = np.quantile(np.concatenate(novelties), [0.25, 0.5, 0.75])
            own, count = np.array([middle, (high - low) / 1.35]), sum(map(len, novelties))
            usual = (count * own + _USUAL_TRIALS * _USUAL) / (count + _USUAL_TRIALS)
        return cls(prototypes, np.asarray(_DISTANCE_WEIGHT), usual)

    def familiarity(self, scores: Floats, distances: Floats) -> Floats | None:
        """About what share of known gestures is more novel than each trial."""
        if np.isinf(self.usual[0]):
            return None
        known = NormalDist(*self.usual)
        return np.array(
            [1 - known.cdf(each) for each in self.distance_weight * distances - scores.max(axis=1)]
        )


def _averages(labels: Indices, groups: Indices) -> Floats:
    """Shaped (prototype, trial). A prototype is the mean of one person's trials of a class, or a group's."""
    people = max(1, _PROTOTYPES // (labels.max() + 1))
    blocks = labels * people + groups % people
    members = np.unique(blocks)[:, None] == blocks
    return np.asarray(members / members.sum(axis=1, keepdims=True), np.float32)
