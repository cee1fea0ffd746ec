"""Pseudo-labels for the unlabelled trials of one person or place, whose gestures may be unevenly used.

Such trials form tight clusters, which lie at a common offset from the training's. One run finds a labelling
Q, shaped (trial, class), by alternating two steps as beta rises:

    Q = sinkhorn(softmax(beta * S))
    S = each trial's leave-one-out scores, from a regression on the other trials' Q

The Sinkhorn-Knopp iteration pulls the classes' totals towards given shares, or one class would absorb its
neighbours (Asano, Rupprecht and Vedaldi, "Self-labelling via simultaneous clustering and representation
learning", 2020, arXiv 1911.05371). With an exponent below 1 it pulls only part of the way, which is
unbalanced optimal transport (Chizat, Peyre, Schmitz and Vialard, 2018, arXiv 1607.05816).

The true shares are unknown, and a favourite gesture looks much like an offset towards it. So many runs start
from random shares with different exponents, one run insists on equal shares, and their labellings are
averaged by merit.
"""

from collections.abc import Callable

import numpy as np

from dorf._util.types import Floats
from dorf.methods.linear import softmax

# These were fitted to the gain in accuracy on the sets of `benches/adapting.py`, over even and uneven use and
# missing gestures. Fitting the weights of the merit without each set in turn gave nearly the same gains.
_RUNS = 32
_INVERSE_TEMPERATURES = np.linspace(10, 28, 12).tolist()
_BALANCING_ROUNDS = 10
_EXPONENTS = (0.9, 0.3)
_LATE_EXPONENT = 0.7
"""Halfway through, a run forgets its random shares, and is pulled towards equal ones by at most this."""
_SHARE_SPREAD = 0.6
"""The standard deviation of the logarithms of the random shares."""
_RUN_TARGET = 0.8
"""In a run with unequal shares a label's target is this, so that a large class raises its own scores less."""
_SCORE_WEIGHT, _SEPARATION_WEIGHT, _OFFSET_WEIGHT, _EQUAL_SHARES_BONUS = 23, 36, 24, 7
_NEW_TRIAL_MARGIN = 0.5
"""About how far a new person's trial scores higher for its own class than for the others."""
_AGREEMENT = (0.6, 0.82)
"""The agreements that give no trust and full trust."""
_CLEAR_SCORE = 0.32
"""Trust also falls as the labels' mean centred score goes below this."""
_REGRET = (0.09, 0.15)
"""The regrets that give full trust and none."""

LeftOut = Callable[[Floats], Floats]
"""Gives each trial's scores from the other trials' targets. Both are shaped (run, trial, class)."""


def soft_labels(scores: Floats, left_out: LeftOut) -> Floats:
    """The mean of the runs' labellings, weighted by the softmax of their merits."""
    labellings = _runs(scores, left_out)
    weights = softmax(_merits(scores, labellings, left_out(labellings))[None])[0]
    return np.tensordot(weights, labellings, 1)


def _smoothed(labels: Floats, height: float | Floats) -> Floats:
    """Label smoothing: targets whose own class stands only ``height`` above the others."""
    return height * labels + (1 - height) / labels.shape[-1]


def targets_of(labels: Floats) -> Floats:
    """The labels as targets of the regression.

    If some gesture has no trial, they are smoothed. Full targets would raise all other gestures above it.
    """
    return labels if labels.sum(axis=0).min() >= 1 else _smoothed(labels, _NEW_TRIAL_MARGIN)


def trust(scores: Floats, labels: Floats) -> float:
    """From 0 to 1. It is low if the trials seem to hold few of the gestures, or none.

    The agreement is the labels' mean score without the offset that all trials share, over the mean lead of
    each trial's best class with that offset. Trials of few gestures share most of their lead, so it is low.
    The regret is how far a trial's label scores below its best class, as a root mean square. It is high if
    one gesture's trials were split to fill a class that was never made.
    """
    centred = scores - scores.mean(axis=0)
    assigned = np.sum(labels * centred, axis=1)
    agreement = assigned.mean() / (np.mean(scores.max(axis=1) - scores.mean(axis=1)) + 1e-9)
    regret = np.sqrt(np.mean((centred.max(axis=1) - assigned) ** 2))
    clearness = np.clip(assigned.mean() / _CLEAR_SCORE, 0, 1)
    return float(np.interp(agreement, _AGREEMENT, [0, 1]) * clearness * np.interp(regret, _REGRET, [1, 0]))


def _runs(scores: Floats, left_out: LeftOut) -> Floats:
    """Each run's labelling. The first run is the one with equal shares."""
    classes, is_equal = scores.shape[1], np.arange(_RUNS)[:, None, None] == 0
    exponents = np.append(1, np.linspace(*_EXPONENTS, _RUNS - 1))[:, None, None]
    shares = softmax(np.random.default_rng(0).normal(0, _SHARE_SPREAD, (_RUNS, classes)))[:, None]
    shares, factors = np.where(is_equal, 1 / classes, shares), np.ones((_RUNS, 1, classes))
    for step, inverse_temperature in enumerate(_INVERSE_TEMPERATURES):
        if step == len(_INVERSE_TEMPERATURES) // 2:
            shares[:], exponents[1:] = 1 / classes, np.minimum(exponents[1:], _LATE_EXPONENT)
        odds = np.exp(inverse_temperature * (scores - scores.max(axis=-1, keepdims=True))) + 1e-20
        for _ in range(_BALANCING_ROUNDS):
            totals = factors * ((1 / (factors @ odds.swapaxes(-1, -2))) @ odds) / odds.shape[-2]
            factors = (factors * shares / (totals + 1e-9)) ** exponents
        labellings: Floats = odds * factors
        labellings /= labellings.sum(axis=-1, keepdims=True)
        scores = left_out(_smoothed(labellings, np.where(is_equal, 1, _RUN_TARGET)))
    return labellings


def _merits(scores: Floats, labellings: Floats, left_out_scores: Floats) -> Floats:
    """A labelling is good if it agrees with the scores, parts the trials cleanly, and needs little offset.

    The first and the last term are the log likelihood of scores that are a label's margin, an offset and
    normal noise. In the second, each class counts alike, so that a large one cannot outvote the rest.
    """
    score = np.sum(labellings * (scores - scores.mean(axis=0)), axis=(1, 2)) / len(scores)
    separation = np.mean(np.sum(labellings * left_out_scores, axis=1) / (labellings.sum(axis=1) + 1), axis=1)
    offsets = np.mean(scores - _NEW_TRIAL_MARGIN * labellings, axis=1)
    offset = np.sum((offsets - offsets.mean(axis=1, keepdims=True)) ** 2, axis=1)
    merits: Floats = _SCORE_WEIGHT * score + _SEPARATION_WEIGHT * separation - _OFFSET_WEIGHT * offset
    # Few trials say little about the shares, so equal ones then count for more.
    merits *= np.sqrt(len(scores) / scores.shape[1])
    merits[0] += _EQUAL_SHARES_BONUS
    return merits
