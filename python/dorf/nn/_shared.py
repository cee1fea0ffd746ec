"""What the networks have in common: the device, and weights as NumPy arrays."""

import numpy as np
import torch
from torch import nn

from dorf._util.types import Arrays
from dorf.errors import DorfError


def best_device() -> torch.device:
    """The GPU if there is one."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def weights_of(network: nn.Module) -> Arrays:
    """Copies of the parameters and buffers."""
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def load_weights(network: nn.Module, weights: Arrays) -> None:
    """Take back what ``weights_of`` gave. Other arrays may lie beside them."""
    for name, tensor in network.state_dict().items():
        if weights[name].shape != tensor.shape:
            raise DorfError(f"{name} must be shaped {tuple(tensor.shape)}, got {weights[name].shape}")
        tensor.copy_(torch.from_numpy(np.array(weights[name])))
