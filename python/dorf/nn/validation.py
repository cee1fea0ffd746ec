"""Setting training trials aside, to tell when training should stop."""

import math

import numpy as np

from dorf._util.types import Indices

PARTS = 5
"""One part in this many is set aside."""


def validation_trials(labels: Indices, people: Indices | None = None, *, seed: int = 0) -> Indices:
    """The positions of a fifth of the ``people``, or with fewer than five of a fifth of each class.

    Every class keeps a trial to train on, so the result is empty if each has only one.
    """
    random = np.random.default_rng(seed)
    if people is not None:
        everyone = random.permutation(np.unique(people))
        aside = np.isin(people, everyone[: len(everyone) // PARTS])
        if set(labels[aside]) == set(labels[~aside]):
            return np.flatnonzero(aside)
    classes = (random.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels))
    chosen = [trials[: min(math.ceil(len(trials) / PARTS), len(trials) - 1)] for trials in classes]
    return np.sort(np.concatenate(chosen))
