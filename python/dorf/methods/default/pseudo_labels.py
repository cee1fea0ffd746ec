"""Pseudo-labels for one person's unlabelled trials.

A person's trials form tight clusters, which lie at a common offset from the training people's. So the scores
S, shaped (trial, class), are centred over the trials, and these two steps alternate as beta rises:

    Q = sinkhorn(softmax(beta * (S - mean(S))))
    S = each trial's leave-one-out scores, from a regression on the other trials' soft labels Q

The Sinkhorn-Knopp iteration gives every class the same total, or one class would absorb its neighbours.
Asano, Rupprecht and Vedaldi use it so in "Self-labelling via simultaneous clustering and representation
learning", 2020 (arXiv 1911.05371). If a gesture was never made it forces wrong labels, so ``trust``
checks the result.
"""

from collections.abc import Callable

import numpy as np

from dorf._util.types import Floats
from dorf.methods.linear import softmax

_INVERSE_TEMPERATURES = np.linspace(10, 28, 14)
_BALANCING_ROUNDS = 15
_AGREEMENT = (0.74, 0.84)
"""The agreements that give no trust and full trust.

On real recordings it is about 0.9 if the person made all gestures, 0.7 for half of them, and 0.3 for one.
"""
_OFFSET_ALLOWANCE = 0.06
_TRIALS_PER_CLASS_FOR_HALF_TRUST = 0.75


def soft_labels(scores: Floats, left_out_scores: Callable[[Floats], Floats]) -> Floats:
    """Shaped (trial, class). ``left_out_scores`` gives each trial's scores from the others' labels."""
    for inverse_temperature in _INVERSE_TEMPERATURES:
        labels = _sinkhorn(inverse_temperature * (scores - scores.mean(axis=0)))
        scores = left_out_scores(labels)
    return labels


def trust(scores: Floats, labels: Floats) -> float:
    """From 0 to 1. It rises with the number of trials, and as the ``labels`` agree with the ``scores``.

    The agreement is the total centred score of the assigned labels, over that of each trial's best class. If
    some gestures are missing, their labels go to trials that score low for them, and the agreement falls.
    It is measured with and without the offset that all trials share, and the lower value counts.
    """
    centred = scores - scores.mean(axis=0)
    assigned = np.sum(labels * centred)
    without_offset = assigned / (centred.max(axis=1).sum() + 1e-9)
    with_offset = assigned / (np.sum(scores.max(axis=1) - scores.mean(axis=1)) + 1e-9) + _OFFSET_ALLOWANCE
    per_class = len(scores) / scores.shape[1]
    enough = per_class / (per_class + _TRIALS_PER_CLASS_FOR_HALF_TRUST) if per_class >= 1 else 0
    return float(enough * np.interp(min(without_offset, with_offset), _AGREEMENT, [0, 1]))


def _sinkhorn(logits: Floats) -> Floats:
    """Probabilities whose mean is the same for every class, by normalising columns and rows in turn."""
    labels = softmax(logits)
    for _ in range(_BALANCING_ROUNDS):
        labels /= labels.mean(axis=0) + 1e-30
        labels /= labels.sum(axis=1, keepdims=True)
    return labels
