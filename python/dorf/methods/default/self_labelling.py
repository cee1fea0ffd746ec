"""Labels for one person's unlabelled trials.

A person's trials form tight clusters, which sit off the training people's by a common offset. So each trial
is labelled again and again from all the others, while the classes are held to equal shares: without that, one
class swallows its neighbours. The labels are trusted only as far as the trials look like all the gestures.
"""

from collections.abc import Callable

import numpy as np

from dorf._util.types import Floats
from dorf.methods.linear import softmax

_INVERSE_TEMPERATURES = np.linspace(10, 28, 14)
_BALANCING_ROUNDS = 15
_AGREEMENT = (0.74, 0.84)
"""No trust, and full trust. On real recordings all gestures give about 0.9, half of them 0.7, and one 0.3."""
_OFFSET_ALLOWANCE = 0.06
_TRIALS_PER_CLASS_FOR_HALF_TRUST = 0.75


def soft_labels(scores: Floats, rescore: Callable[[Floats], Floats]) -> Floats:
    """Shaped (trial, class). ``rescore`` gives each trial's scores from the others' labels."""
    for inverse_temperature in _INVERSE_TEMPERATURES:
        labels = _balanced(inverse_temperature * (scores - scores.mean(axis=0)))
        scores = rescore(labels)
    return labels


def trust(scores: Floats, labels: Floats) -> float:
    """From 0 to 1: how little of the ``scores`` the balanced ``labels`` give up, beside each trial's best.

    If some gestures are missing, their share of the labels goes to trials that do not look like them.
    """
    centred = scores - scores.mean(axis=0)
    taken = np.sum(labels * centred)
    without_offset = taken / (centred.max(axis=1).sum() + 1e-9)
    with_offset = taken / (np.sum(scores.max(axis=1) - scores.mean(axis=1)) + 1e-9) + _OFFSET_ALLOWANCE
    per_class = len(scores) / scores.shape[1]
    enough = per_class / (per_class + _TRIALS_PER_CLASS_FOR_HALF_TRUST) if per_class >= 1 else 0
    return float(enough * np.interp(min(without_offset, with_offset), _AGREEMENT, [0, 1]))


def _balanced(logits: Floats) -> Floats:
    """Sinkhorn's iteration: probabilities whose mean is the same for every class."""
    labels = softmax(logits)
    for _ in range(_BALANCING_ROUNDS):
        labels /= labels.mean(axis=0) + 1e-30
        labels /= labels.sum(axis=1, keepdims=True)
    return labels
