"""Telling wrong labels: each trial's label is predicted from all other trials."""

from collections.abc import Callable

import numpy as np

from dorf._util.types import Floats, Indices
from dorf.methods.ridge import solve

_MOST_TOGETHER = 2000
"""The fit is cubic in the trials, so a larger set is judged in parts, with each person's trials together."""
_OWN_WEIGHT = 2.0
_PENALTY = 0.5
_SET_ASIDE = 0.25
"""A trial with a larger margin is probably mislabelled, so the second round does not train on it."""


def other_labels(row_at: Callable[[int], Floats], labels: Indices, people: Indices) -> tuple[Indices, Floats]:
    """Each trial's likeliest other label, and by how much its score exceeds the given one's: at most about 1.

    It is leave-one-out kernel ridge regression. The same person's trials weigh more than other people's,
    since the differences between people would cause more errors than there are wrong labels.
    """
    rivals, margins = np.zeros(len(labels), np.intp), np.zeros(len(labels))
    order = np.lexsort((np.random.default_rng(0).random(len(labels)), people))
    for part in np.array_split(order, max(1, -(-len(order) // _MOST_TOGETHER))):
        classes, own, counts = np.unique(labels[part], return_inverse=True, return_counts=True)
        if len(classes) < 2:
            continue
        kernel = _kernel(np.array([row_at(at) for at in part], np.float32), people[part])
        trusted = np.ones(len(part), bool)
        for _ in range(2):
            scores = _left_out(kernel, np.eye(len(classes))[own] - counts / len(part), trusted)
            given = scores[np.arange(len(part)), own]
            scores[np.arange(len(part)), own] = -np.inf
            # The only trial of a label has nothing to resemble.
            margin = np.where(counts[own] > 1, scores.max(axis=1) - given, 0)
            trusted = margin < _SET_ASIDE
        rivals[part], margins[part] = classes[scores.argmax(axis=1)], margin
    return rivals, margins


def _kernel(rows: Floats, people: Indices) -> Floats:
    for person in np.unique(people):
        rows[people == person] -= rows[people == person].mean(axis=0)
    spread = rows.std(axis=0)
    rows /= spread + 0.1 * spread.mean() + 1e-12
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12
    weights = (1 + _OWN_WEIGHT * (people[:, None] == people)) / (1 + _OWN_WEIGHT)
    return np.asarray(rows @ rows.T * weights)


def _left_out(kernel: Floats, targets: Floats, trusted: np.ndarray) -> Floats:
    """Each trial's scores from a fit on the trusted trials other than itself."""
    inverse = solve(kernel[np.ix_(trusted, trusted)], np.eye(trusted.sum()), _PENALTY)
    weights = inverse @ targets[trusted]
    scores = kernel[:, trusted] @ weights
    scores[trusted] = targets[trusted] - weights / inverse.diagonal()[:, None]
    return np.asarray(scores)
