"""An ensemble of small networks on the pictures. PyTorch trains them, and the core runs them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from dorf._core import features
from dorf._jobs.local import run_jobs
from dorf._util.types import Arrays, Floats, Indices
from dorf.methods.default.cross_validation import InnerFolds
from dorf.methods.linear import balanced_sample

LEAST_TRIALS = 100
LEAST_TRIALS_PER_CLASS = 8
"""With fewer trials, in all or for the median class, the kernels do as well alone."""
LAYERS = ((3, 1, 1), (5, 2, 1), (5, 1, 2))
"""Each convolution's taps, stride and dilation."""

_MOST_TRIALS = 8000
_STEPS = 300
_TRIALS_FOR_MORE_STEPS = 600
"""Past this, the steps grow as the square root of the trials."""
_LOGITS_PER_SCORE = 5.0
"""Brings logits to the scale of a ridge regression's scores."""


@dataclass(frozen=True, eq=False)
class Networks:
    members: tuple[Arrays, ...] = ()
    weight: float = 1.0
    _planned: list[features.Network] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_planned", [planned(member) for member in self.members])

    def __reduce__(self) -> tuple[Any, ...]:
        return Networks, (self.members, self.weight)

    @classmethod
    def train(cls, pictures: Sequence[Floats], folds: InnerFolds, seed: int) -> tuple["Networks", Floats]:
        """A network for each inner fold and one for all trials, and the scores of the held-out trials.

        A trial's ``pictures`` are shaped (copy, column, row).
        """
        from dorf.nn.picture import train_on_pictures

        labels, classes = folds.labels, folds.labels.max() + 1
        sample = balanced_sample(labels, _MOST_TRIALS)
        stacked = np.array([pictures[trial] for trial in sample])
        steps = round(_STEPS * max(1, len(sample) / _TRIALS_FOR_MORE_STEPS) ** 0.5)
        everything = np.arange(len(sample))
        splits = [*folds.among(sample).splits(), (everything, everything[:0])]

        def member(train: Indices, own_seed: int) -> Arrays:
            inputs, targets = np.concatenate(stacked[train]), labels[sample[train]].repeat(stacked.shape[1])
            return train_on_pictures(inputs, targets, classes, LAYERS, steps=steps, seed=own_seed).folded()

        trained = dict(run_jobs([partial(member, train, seed + at) for at, (train, _) in enumerate(splits)]))
        members = tuple(trained[at] for at in range(len(splits)))
        held_out = np.zeros((len(labels), classes), np.float32)
        for one, (_, held) in zip(members, splits, strict=True):
            held_out[sample[held]] = cls((one,)).scores(stacked[held, 0])
        return cls(members), held_out

    def weighted(self, weight: float) -> "Networks":
        return replace(self, weight=float(weight))

    def scores(self, pictures: Floats) -> Floats:
        """Shaped (trial, class), with a sum of zero. The last member saw all trials, and counts for half."""
        values = pictures.astype(np.float32)
        logits = np.array([network.logits(values) for network in self._planned])
        mean = (logits[-1] + logits[: max(1, len(logits) - 1)].mean(axis=0)) / 2
        return np.asarray((mean - mean.mean(axis=1, keepdims=True)) * (self.weight / _LOGITS_PER_SCORE))

    def state(self) -> Arrays:
        state = {
            f"network{at}.{name}": part
            for at, member in enumerate(self.members)
            for name, part in member.items()
        }
        return state | {"networks": np.array([len(self.members), self.weight])}

    @classmethod
    def restore(cls, state: Arrays) -> "Networks":
        count, weight = state["networks"]
        prefixes = [f"network{at}." for at in range(int(count))]
        members = (
            {key.removeprefix(own): state[key] for key in state if key.startswith(own)} for own in prefixes
        )
        return cls(tuple(members), float(weight))


def are_enough(labels: Indices) -> bool:
    return len(labels) >= LEAST_TRIALS and bool(np.median(np.bincount(labels)) >= LEAST_TRIALS_PER_CLASS)


def planned(member: Arrays) -> features.Network:
    layers = [
        (member[f"{at}.weights"], member[f"{at}.biases"], stride, dilation)
        for at, (_, stride, dilation) in enumerate(LAYERS)
    ]
    return features.Network(layers, member["head.weights"], member["head.biases"])
