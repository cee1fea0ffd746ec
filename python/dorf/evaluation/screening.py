"""Choosing the trials that all methods are scored on."""

from collections.abc import Iterable

import numpy as np

from dorf._util.types import Floats
from dorf.datasets import Dataset
from dorf.features import Features

MOST_REFUSED = 0.1
"""A method that refuses more than this share of the trials that others can use does not apply."""


def inapplicable_methods(features: dict[str, Features]) -> dict[str, str]:
    """The methods that would take too many trials away from the others, with the reason."""
    usable = np.any([each.usable for each in features.values()], axis=0)
    reasons = {}
    for name, each in features.items():
        refused = np.flatnonzero(usable & ~each.usable).tolist()
        if len(refused) > MOST_REFUSED * usable.sum():
            path, reason = each.trials[refused[0]].name, each.errors[refused[0]]
            reasons[name] = (
                f"it cannot use {len(refused):,} of {usable.sum():,} trials, such as {path}: {reason}"
            )
    return reasons


def refused_trials(features: dict[str, Features]) -> dict[int, str]:
    """The positions of the trials that any method cannot use, with the reason."""
    reasons: dict[int, str] = {}
    by_none = ~np.any([each.usable for each in features.values()], axis=0)
    for name, each in features.items():
        for position, error in each.errors.items():
            prefix = "" if by_none[position] else f"left out for all methods, as {name} refuses it: "
            reasons.setdefault(position, f"{prefix}{error}")
    return reasons


def copied_trials(
    dataset: Dataset, groups: Iterable[list[int]], frames: Floats, fields: Iterable[str]
) -> dict[int, str]:
    """The copies to leave out, with reasons: all but the longest, or all if their labels or people differ."""
    reasons = {}
    compared = dict.fromkeys(("subject", *fields, "label"))
    for group in (group for group in groups if len(group) > 1):
        positions = sorted(group, key=lambda at: (-frames[at], len(dataset[at].name)))  # "4" before "4 copy"
        first, second = positions[:2]
        disputed = [name for name in compared if len({dataset[at].fields.get(name) for at in group}) > 1]
        dispute = f", and the copies differ in {' and '.join(disputed)}" if disputed else ""
        for copy in positions if disputed else positions[1:]:
            original = dataset[second if copy == first else first].name
            reasons[copy] = f"it has the same content as {original}{dispute}"
    return reasons
