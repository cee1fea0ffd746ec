"""What training learns: ridge regressions on mixes of the families, as one sum of scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dorf._util.types import Floats, Indices
from dorf.methods.default.cross_validation import PENALTY, InnerFolds, inverse_temperature, model_weights
from dorf.methods.default.kernels import WINDOWS
from dorf.methods.default.networks import Networks
from dorf.methods.default.novelty import Novelty
from dorf.methods.linear import balanced_sample, softmax
from dorf.methods.ridge import Blocks, Bytes, Singles

MOST_AUGMENTED_ROWS = 12_000

_CROSS_VALIDATED = 800
_MOST_BYTES = 500_000_000


@dataclass(frozen=True, eq=False)
class Classifier:
    """Scores are near 1 for a trial's own class and near 0 for the others."""

    shares: Floats
    """The weight of each family among the ridge regressions, with sum 1."""
    mean: Floats
    scale: Floats
    """``(row - mean) * scale`` is a trial's point, in the space where trials are compared."""
    weights: Floats
    """Shaped (feature, class), for points."""
    offsets: Floats
    inverse_temperature: Floats
    """The factor that turns scores into log-probabilities."""
    novelty: Novelty
    networks: Networks
    """Empty, except in a model that dorf 0.2 trained."""

    def points(self, rows: Bytes) -> Floats:
        return np.asarray((rows - self.mean) * self.scale)

    def scores(self, points: Floats, network_scores: Floats) -> Floats:
        """The networks know no class that calibration added."""
        scores: Floats = points @ self.weights + self.offsets
        scores[:, : network_scores.shape[1]] += network_scores
        return scores


def fit(
    trials: Sequence[Bytes], labels: Indices, groups: Indices, mixes: Floats, *, weigh: bool = True
) -> tuple[Classifier, Floats]:
    """The classifier, and each trial's probabilities from the inner fold that held it out (or NaN).

    A trial is shaped (copy, family, feature), with the recording itself first. Each row of ``mixes`` gives a
    ridge regression its weight on each family; the last has all families, and sets the space of points.
    """
    classes = labels.max() + 1
    offsets = (np.bincount(labels) / len(labels)).astype(np.float32)
    folds, sample = InnerFolds.of(labels, groups), balanced_sample(labels, max(_CROSS_VALIDATED, 2 * classes))
    training, kept, rows = _read(trials, sample)
    inner, sampled = folds.among(sample), Blocks.of(rows)
    copies, blocks = training.shape[1], Blocks.of(training.reshape(-1, *training.shape[2:]))
    factors = _factors(sampled, mixes)
    if rows.shape == training[:, 0].shape:  # The sample is the whole set, so the products are computed once.
        training_grams = blocks.grams(factors)
        grams = _recentred(training_grams[:, ::copies, ::copies])
    else:
        training_grams, grams = None, sampled.grams(factors)
    scores = inner.ridge_scores(grams)
    tested = ~np.isnan(scores[0, :, 0])
    truth = inner.labels[tested]
    equal = np.full(len(scores), 1 / len(scores))
    weights = model_weights(scores.compress(tested, axis=1), truth) if weigh and len(truth) else equal
    scores, weights = np.tensordot(weights, scores, 1), weights.astype(np.float32)
    factor = inverse_temperature(scores[tested], truth, groups.max() + 1 if inner.by_people else 1)
    held_out = np.full((len(labels), classes), np.nan)
    held_out[sample] = softmax(factor * scores)

    targets = (np.eye(classes, dtype=np.float32)[labels] - offsets).repeat(copies, 0)
    mean, solution = sampled.mean.astype(np.float32), np.zeros((*rows.shape[1:], classes), np.float32)
    thinning = rows.shape[-1] / training.shape[-1]
    mean[:, kept] = blocks.mean
    solution[:, kept] = blocks.weights(thinning * factors, weights, targets, PENALTY * copies, training_grams)
    scale = np.sqrt(factors[-1]).repeat(rows.shape[-1])
    shares = weights @ (mixes / mixes.sum(axis=1, keepdims=True))
    classifier = Classifier(
        shares=shares / shares.sum(),
        mean=mean.ravel(),
        scale=scale,
        weights=solution.reshape(len(scale), -1) / scale[:, None],
        offsets=offsets,
        inverse_temperature=np.asarray(factor),
        novelty=Novelty.fit(rows.reshape(len(rows), -1), inner, groups[sample], grams[-1], scores),
        networks=Networks(),
    )
    return classifier, held_out


def _read(trials: Sequence[Bytes], sample: Indices) -> tuple[Bytes, Indices | slice, Bytes]:
    """The (trial, copy, family, feature) that train, which features those are, and the whole of ``sample``.

    A large set gains nothing from the augmented copies, and drops them. A huge one also leaves out kernels.
    """
    copies, families, width = trials[0].shape
    copies = int(np.clip(MOST_AUGMENTED_ROWS // len(trials), 1, copies))
    step = -(-len(trials) * copies * families * width // _MOST_BYTES)
    kept = np.flatnonzero(np.arange(width) // WINDOWS % step == 0) if step > 1 else slice(None)
    rows = np.empty((len(trials), copies, families, len(np.arange(width)[kept])), np.uint8)
    whole = np.empty((len(sample), families, width), np.uint8)
    places = dict(zip(sample.tolist(), whole, strict=True))
    for number, (row, trial) in enumerate(zip(rows, trials, strict=True)):
        row[:] = trial[:copies, :, kept]
        if number in places:
            places[number][:] = trial[0]
    return rows, kept, whole


def _factors(blocks: Blocks, mixes: Floats) -> Singles:
    """Each mix's factor on each family's Gram matrix, such that a trial has about unit length in their sum.

    Features are proportions, so only whole families are scaled.
    """
    variances = blocks.variances.sum(axis=1)
    factors = mixes / (variances + blocks.mean.shape[1] / 12)  # The added part is the bytes' rounding.
    return np.asarray(factors / (factors @ variances + 1e-3 * mixes.sum(axis=1))[:, None], np.float32)


def _recentred(grams: Singles) -> Singles:
    """The Gram matrices that their rows would give if they were centred on their own mean."""
    grams = grams - grams.mean(axis=1, keepdims=True)
    return np.asarray(grams - grams.mean(axis=2, keepdims=True))
