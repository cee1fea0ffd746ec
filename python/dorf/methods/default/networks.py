"""The networks in models that dorf 0.2 trained. The core runs them on a recording's spectrogram."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dorf._core import features
from dorf._util.types import Arrays, Floats

_LAYERS = ((1, 1), (2, 1), (1, 2))
"""Each convolution's stride and dilation, which the model file does not hold."""
_LOGITS_PER_SCORE = 5.0
"""Brings logits to the scale of a ridge regression's scores."""


@dataclass(frozen=True, eq=False)
class Networks:
    members: tuple[Arrays, ...] = ()
    weight: float = 1.0
    _planned: list[features.Network] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_planned", [_plan(member) for member in self.members])

    def __reduce__(self) -> tuple[Any, ...]:
        return Networks, (self.members, self.weight)

    def scores(self, log_spectrograms: Floats) -> Floats:
        """Shaped (trial, class), with a sum of zero. The last member saw all trials, and counts for half."""
        values = log_spectrograms.astype(np.float32)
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


def _plan(member: Arrays) -> features.Network:
    layers = [
        (member[f"{at}.weights"], member[f"{at}.biases"], stride, dilation)
        for at, (stride, dilation) in enumerate(_LAYERS)
    ]
    return features.Network(layers, member["head.weights"], member["head.biases"])
