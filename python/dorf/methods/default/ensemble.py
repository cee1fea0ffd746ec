"""The default classifier: a stacked ensemble of ridge regressions, each on its own mix of the families.

Let X_f hold the centred features of family f, with a row for each trial. Y has the one-hot labels, and b
their mean, the class priors. Regression m gives family f the factor c_mf, and has the dual form

    K_m = sum_f c_mf X_f X_f'
    A_m = (K_m + PENALTY I)^-1 (Y - b)

The regressions are stacked with weights w_m. That sum is one linear map, and only it is stored:

    scores(x) = b + sum_m w_m sum_f c_mf x_f X_f' A_m
    probabilities(x) = softmax(inverse_temperature * scores(x))

``cross_validation`` fits the w_m and the inverse temperature on trials that it holds out.

Ridge regression on random kernels is ROCKET (Dempster, Petitjean and Webb, 2020, arXiv 1910.13051). The dual
form is that of Saunders, Gammerman and Vovk, "Ridge regression learning algorithm in dual variables", 1998.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dorf._util.types import Floats, Indices
from dorf.methods.default.cross_validation import PENALTY, InnerFolds, inverse_temperature, stacking_weights
from dorf.methods.default.kernels import WINDOWS
from dorf.methods.default.networks import Networks
from dorf.methods.default.novelty import Novelty
from dorf.methods.linear import balanced_sample, softmax
from dorf.methods.ridge import Blocks, Bytes, Singles

MOST_AUGMENTED_ROWS = 12_000

_CROSS_VALIDATED = 800
_MOST_BYTES = 500_000_000


@dataclass(frozen=True, eq=False)
class RidgeEnsemble:
    """Scores are near 1 for a trial's own class and near 0 for the others."""

    family_weights: Floats
    """The weight of each family among the ridge regressions, with sum 1."""
    mean: Floats
    scale: Floats
    """``(row - mean) * scale`` is a trial's point. Dot products of points give the last regression's K."""
    weights: Floats
    """Shaped (feature, class), for points."""
    offsets: Floats
    """The class priors. A class that calibration added has 0."""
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
) -> tuple[RidgeEnsemble, Floats]:
    """The ensemble, and each trial's probabilities from the inner fold that held it out (or NaN).

    A trial is shaped (copy, family, feature), with the recording itself first. Each row of ``mixes`` gives a
    ridge regression its weight on each family; the last has all families, and sets the space of points.
    """
    classes = labels.max() + 1
    offsets = (np.bincount(labels) / len(labels)).astype(np.float32)
    folds, sample = InnerFolds.of(labels, groups), balanced_sample(labels, max(_CROSS_VALIDATED, 2 * classes))
    training, kept, rows = _read(trials, sample)
    # Cross-validation runs on a sample, and the final fit on all trials with their augmented copies.
    inner, sampled = folds.among(sample), Blocks.of(rows)
    copies, blocks = training.shape[1], Blocks.of(training.reshape(-1, *training.shape[2:]))
    factors = factors_of(sampled, mixes)
    if rows.shape == training[:, 0].shape:  # The sample is the whole set, so the products are computed once.
        training_grams = blocks.grams(factors)
        grams = _recentred(training_grams[:, ::copies, ::copies])
    else:
        training_grams, grams = None, sampled.grams(factors)

    # The stacking weights and the temperature, from held-out scores.
    scores = inner.ridge_scores(grams)
    tested = ~np.isnan(scores[0, :, 0])
    truth = inner.labels[tested]
    equal = np.full(len(scores), 1 / len(scores))
    weights = stacking_weights(scores.compress(tested, axis=1), truth) if weigh and len(truth) else equal
    scores, weights = np.tensordot(weights, scores, 1), weights.astype(np.float32)
    beta = inverse_temperature(scores[tested], truth, groups.max() + 1 if inner.by_people else 1)
    held_out = np.full((len(labels), classes), np.nan)
    held_out[sample] = softmax(beta * scores)

    # The final fit. If kernels were left out, the others are scaled up to keep K at its size.
    targets = (np.eye(classes, dtype=np.float32)[labels] - offsets).repeat(copies, 0)
    mean, solution = sampled.mean.astype(np.float32), np.zeros((*rows.shape[1:], classes), np.float32)
    thinning = rows.shape[-1] / training.shape[-1]
    mean[:, kept] = blocks.mean
    solution[:, kept] = blocks.weights(thinning * factors, weights, targets, PENALTY * copies, training_grams)
    scale = np.sqrt(factors[-1]).repeat(rows.shape[-1])
    family_weights = weights @ (mixes / mixes.sum(axis=1, keepdims=True))
    ensemble = RidgeEnsemble(
        family_weights=family_weights / family_weights.sum(),
        mean=mean.ravel(),
        scale=scale,
        weights=solution.reshape(len(scale), -1) / scale[:, None],
        offsets=offsets,
        inverse_temperature=np.asarray(beta),
        novelty=Novelty.fit(rows.reshape(len(rows), -1), inner, groups[sample], grams[-1], scores),
        networks=Networks(),
    )
    return ensemble, held_out


def _read(trials: Sequence[Bytes], sample: Indices) -> tuple[Bytes, Indices | slice, Bytes]:
    """The training array (trial, copy, family, feature), the features kept in it, and the rows of ``sample``.

    A large set gains nothing from the augmented copies, and drops them. A huge one also leaves out kernels,
    to bound the memory. The rows of ``sample`` keep all features.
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


def factors_of(blocks: Blocks, mixes: Floats) -> Singles:
    """The factors c_mf: a mix's weight over the family's variance, scaled to give K_m a mean diagonal of 1.

    Features are proportions in one unit, so whole families are scaled, and single features are not.
    """
    variances = blocks.variances.sum(axis=1)
    factors = mixes / (variances + blocks.mean.shape[1] / 12)  # Rounding to bytes has variance 1/12.
    return np.asarray(factors / (factors @ variances + 1e-3 * mixes.sum(axis=1))[:, None], np.float32)


def _recentred(grams: Singles) -> Singles:
    """The Gram matrices that their rows would give if they were centred on their own mean."""
    grams = grams - grams.mean(axis=1, keepdims=True)
    return np.asarray(grams - grams.mean(axis=2, keepdims=True))
