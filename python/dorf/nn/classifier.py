"""A trained network behind NumPy arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from dorf._util.types import Arrays, Floats
from dorf.errors import DorfError
from dorf.nn.device import best_device, seeded

Inputs = NDArray[Any] | Sequence[NDArray[Any]]
"""An array per trial: stacked, or a sequence that makes each when it is asked for."""


@dataclass(frozen=True, eq=False)
class TrainedNetwork:
    """A network whose output is the logits, shaped (batch, class)."""

    network: nn.Module
    losses: tuple[float, ...] = ()
    """The validation loss after each epoch, if there was a validation."""

    @torch.no_grad()
    def predict_proba(self, inputs: Inputs) -> Floats:
        """Shaped (trial, class). Trials go through one by one, so they may differ in shape."""
        logits = [self.network(batch_of(inputs, [trial], self.network)) for trial in range(len(inputs))]
        return torch.cat(logits).cpu().double().softmax(dim=1).numpy()

    def state(self) -> Arrays:
        """Copies of the parameters and buffers."""
        return {name: tensor.cpu().numpy().copy() for name, tensor in self.network.state_dict().items()}


def restore(build: Callable[[], nn.Module], state: Arrays) -> TrainedNetwork:
    """The classifier that gave ``state``, in the network that ``build`` makes. Other arrays are ignored."""
    with seeded(0):
        network = build()
    for name, tensor in network.state_dict().items():
        if state[name].shape != tensor.shape:
            raise DorfError(f"{name} must be shaped {tuple(tensor.shape)}, got {state[name].shape}")
        tensor.copy_(torch.from_numpy(np.array(state[name])))
    return TrainedNetwork(network.to(best_device()).eval())


def batch_of(inputs: Inputs, trials: list[int], network: nn.Module) -> Tensor:
    """A float32 copy of these trials, on the network's device."""
    stack = inputs[trials] if isinstance(inputs, np.ndarray) else np.stack([inputs[at] for at in trials])
    return torch.from_numpy(stack).to(next(network.parameters()).device, torch.float32)
