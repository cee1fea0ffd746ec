"""The small network on the core's pictures of a motion, in a form that the core can run."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from dorf._core.features import PICTURE_BANDS, PICTURE_ROWS
from dorf._util.types import Arrays, Floats, Indices
from dorf.nn.training import Recipe, train

_WIDTH = 64
_DROPOUT = 0.3
_STRETCH, _SHIFT, _BEND = 0.15, 0.12, 0.12
"""The most by which time is warped, where a picture runs from -1 to 1."""
_BAND_SHIFT, _GAIN, _OFFSET = 0.5, 0.1, 0.3
_HIDDEN_ROWS, _HIDING = 4, 0.15
"""Each block of this many rows is hidden by this chance, so that the network leans on none."""


class PictureNetwork(nn.Module):
    """From (batch, column, row) pictures to logits. ``layers`` has each one's taps, stride and dilation."""

    def __init__(self, classes: int, layers: Sequence[tuple[int, int, int]]) -> None:
        super().__init__()
        inputs = [PICTURE_ROWS, *[_WIDTH] * (len(layers) - 1)]
        self.convolutions = nn.ModuleList(
            nn.Conv1d(
                count,
                _WIDTH,
                taps,
                stride,
                taps // 2 * dilation,
                dilation,
                bias=False,
                padding_mode="replicate",
            )
            for count, (taps, stride, dilation) in zip(inputs, layers, strict=True)
        )
        self.norms = nn.ModuleList(nn.BatchNorm1d(_WIDTH) for _ in layers)
        self.head = nn.Linear(2 * _WIDTH, classes)

    def forward(self, pictures: Tensor, random: torch.Generator | None = None) -> Tensor:
        """With ``random`` it trains: the pictures are warped, and some of what it finds is dropped."""
        hidden = (pictures if random is None else warped(pictures, random)).transpose(1, 2)
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            hidden = norm(convolution(hidden)).relu()
        pooled = torch.cat([hidden.mean(dim=2), hidden.amax(dim=2)], dim=1)
        if random is not None:
            pooled = pooled * (
                torch.empty_like(pooled).bernoulli_(1 - _DROPOUT, generator=random) / (1 - _DROPOUT)
            )
        logits: Tensor = self.head(pooled)
        return logits

    @torch.no_grad()
    def folded(self) -> Arrays:
        """Each layer's weights (tap and input, output) and biases, with its normalisation folded in."""
        tensors = {"head.weights": self.head.weight.T, "head.biases": self.head.bias}
        for layer, (convolution, norm) in enumerate(zip(self.convolutions, self.norms, strict=True)):
            fused: Any = nn.utils.fuse_conv_bn_eval(convolution, norm)  # type: ignore[type-var, arg-type]
            tensors[f"{layer}.weights"] = fused.weight.permute(2, 1, 0).flatten(0, 1)
            tensors[f"{layer}.biases"] = fused.bias
        return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def train_on_pictures(
    pictures: Floats,
    labels: Indices,
    classes: int,
    layers: Sequence[tuple[int, int, int]],
    *,
    steps: int,
    seed: int,
) -> PictureNetwork:
    recipe = Recipe(
        steps=steps, rate=4e-3, schedule="one-cycle", weight_decay=0.05, forward=PictureNetwork.forward
    )
    network = train(partial(PictureNetwork, classes, layers), pictures, labels, recipe, seed=seed).network
    assert isinstance(network, PictureNetwork)
    return network


def warped(pictures: Tensor, random: torch.Generator) -> Tensor:
    """As another person might give them: at another pace, with other speeds, and stronger or weaker."""
    trials, columns, rows = pictures.shape
    device, spectra = pictures.device, 3 * PICTURE_BANDS

    def uniform(most: float, *shape: int) -> Tensor:
        return most * (2 * torch.rand(trials, *shape, device=device, generator=random) - 1)

    time = torch.linspace(-1, 1, columns, device=device)
    bends = uniform(_BEND, 1) * torch.cos(torch.pi / 2 * time) + uniform(_BEND / 2, 1) * torch.sin(
        torch.pi * time
    )
    time = time * uniform(_STRETCH, 1).exp() + uniform(_SHIFT, 1) + bends
    pictures = _interpolation((time + 1) * (columns - 1) / 2) @ pictures
    shift = _interpolation(torch.arange(PICTURE_BANDS, device=device) + uniform(_BAND_SHIFT, 1))
    bands = pictures[..., :spectra].reshape(trials, -1, PICTURE_BANDS) @ shift.transpose(1, 2)
    bands = bands.reshape(trials, columns, spectra) * uniform(_GAIN, 1, 1).exp()
    bands[..., : 2 * PICTURE_BANDS] += uniform(_OFFSET, 1, 1)  # The third block is a difference of levels.
    pictures = torch.cat([bands, pictures[..., spectra:] + uniform(_OFFSET, 1, rows - spectra)], dim=2)
    is_hidden = torch.rand(trials, 1, rows // _HIDDEN_ROWS + 1, device=device, generator=random) < _HIDING
    is_hidden = is_hidden.repeat_interleave(_HIDDEN_ROWS, dim=2)[..., :rows]
    return torch.where(is_hidden, pictures.mean(dim=(0, 1)), pictures)


def _interpolation(positions: Tensor) -> Tensor:
    """For (batch, n) ``positions``, the (batch, n, n) matrices that read a series there."""
    count = positions.shape[1]
    apart = positions.clamp(0, count - 1)[..., None] - torch.arange(count, device=positions.device)
    return (1 - apart.abs()).clamp(min=0)
