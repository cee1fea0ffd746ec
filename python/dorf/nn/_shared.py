"""What the networks have in common: the device, the optimiser, and weights as NumPy arrays."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from dorf._util.types import Arrays
from dorf.errors import DorfError


def best_device() -> torch.device:
    """The GPU if there is one."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


class FusedAdamW:
    """PyTorch's fused AdamW update. Its optimiser classes import the compiler, which takes seconds."""

    def __init__(self, parameters: Iterable[Tensor], *, weight_decay: float, eps: float = 1e-8) -> None:
        self._parameters = list(parameters)
        self._means = [torch.zeros_like(p) for p in self._parameters]
        self._squares = [torch.zeros_like(p) for p in self._parameters]
        self._steps = [torch.zeros((), device=p.device) for p in self._parameters]
        self._weight_decay, self._eps = weight_decay, eps

    @torch.no_grad()
    def step(self, gradients: Iterable[Tensor], rate: float) -> None:
        """Update the parameters from their ``gradients``, which must be laid out in memory as they are."""
        adamw(
            self._parameters,
            list(gradients),
            self._means,
            self._squares,
            [],
            self._steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=rate,
            weight_decay=self._weight_decay,
            eps=self._eps,
            maximize=False,
        )


def weights_of(network: nn.Module) -> Arrays:
    """Copies of the parameters and buffers."""
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def load_weights(network: nn.Module, weights: Arrays) -> None:
    """Take back what ``weights_of`` gave. Other arrays may lie beside them."""
    for name, tensor in network.state_dict().items():
        if weights[name].shape != tensor.shape:
            raise DorfError(f"{name} must be shaped {tuple(tensor.shape)}, got {weights[name].shape}")
        tensor.copy_(torch.from_numpy(np.array(weights[name])))
