"""CapsHAR's capsule network (Djogo, Salehinejad, Hasanzadeh and Valaee), and its training."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from dorf.nn.training import Recipe

_RATE, _RATE_DECAY = 5e-4, 0.95
_PRIMARY_SIZE, _CLASS_SIZE = 8, 16
_PATCH = 20
_WEIGHT_DECAY = 0.01
_INVERSE_TEMPERATURE = 5.0
"""From capsule lengths to log-probabilities: the margins, 0.9 against 0.1, become odds of 55 to 1."""


@dataclass(frozen=True)
class _Variant:
    column_stride: int
    margin_weight: float
    image_weight: float
    least_rate: float


_ONE_RECEIVER, _MANY_RECEIVERS = _Variant(2, 0.45, 0.55, 5e-5), _Variant(4, 1.0, 1.96, 1e-4)
_WIDEST_RECEIVER = 400


class CapsNet(nn.Module):
    """From (batch, time, column) images to one capsule per class, whose length is the class's score."""

    def __init__(self, frames: int, columns: int, classes: int) -> None:
        super().__init__()
        self.variant = _variant(columns)
        self.shape = (frames, columns)
        self.grid = (math.ceil(frames / _PATCH), math.ceil(columns / _PATCH))
        height, width = (frames - 16) // 4 + 1, (columns - 16) // self.variant.column_stride + 1
        for _ in range(2):
            height, width = (height - 8) // 2 + 1, (width - 8) // 2 + 1
        primaries = height * width * 16 // _PRIMARY_SIZE
        self.first, self.first_norm = _Weights(32, 1, 16, 16), nn.BatchNorm2d(32, eps=1e-3)
        self.second, self.second_norm = _Weights(64, 32, 8, 8), nn.BatchNorm2d(64, eps=1e-3)
        self.primary = _Weights(16, 4, 8, 8)
        votes = torch.randn(primaries, _PRIMARY_SIZE, classes, _CLASS_SIZE)
        self.votes = nn.Parameter(votes * math.sqrt(2 / (classes * primaries * _PRIMARY_SIZE)))
        self.priors = nn.Parameter(torch.zeros(primaries, classes))
        self.sketch = _Weights(math.prod(self.grid), classes * _CLASS_SIZE)
        self.patches = _Weights(_PATCH**2, 1, 5, 5)

    def forward(self, images: Tensor) -> Tensor:
        """The logits, shaped (batch, class)."""
        logits: Tensor = _INVERSE_TEMPERATURE * self.capsules(images).norm(dim=-1)
        return logits

    def capsules(self, images: Tensor) -> Tensor:
        """Shaped (batch, class, 16)."""
        maps = self.encode(images)
        capsules = _squash(maps.permute(0, 2, 3, 1).reshape(len(images), -1, _PRIMARY_SIZE))
        capsules = functional.dropout(capsules, 0.5, self.training)
        votes = torch.einsum("bjd,jdke->jbke", capsules, self.votes)
        agreement = (votes * votes.sum(dim=0)).sum(dim=-1) / math.sqrt(_CLASS_SIZE)
        coupling = agreement.softmax(dim=-1) + self.priors[:, None]
        return _squash((coupling[..., None] * votes).sum(dim=0))

    def loss(self, images: Tensor, labels: Tensor) -> Tensor:
        """The margin loss, the error of the image decoded from the true class's capsule, and weight decay."""
        capsules = self.capsules(images)
        lengths, true = capsules.norm(dim=-1), functional.one_hot(labels, capsules.shape[1])
        margins = true * (0.9 - lengths).relu() ** 2 + 0.5 * (1 - true) * (lengths - 0.1).relu() ** 2
        error = functional.mse_loss(self.decode(capsules * true[..., None]), images)
        decayed = (p for layer in (self.first, self.second, self.primary) for p in layer.parameters())
        return (
            self.variant.margin_weight * margins.sum(dim=1).mean()
            + self.variant.image_weight * error
            + _WEIGHT_DECAY * sum(parameter.square().sum() for parameter in decayed)
        )

    def encode(self, images: Tensor) -> Tensor:
        """The output of the three convolutions, shaped (batch, 16, height, width)."""
        for norm in (self.first_norm, self.second_norm):
            # A plain mean at first, or a short training would end with the starting statistics.
            norm.momentum = max(0.1, 1 / (1 + int(norm.num_batches_tracked or 0)))
        maps = self.first_norm(self._first_layer(images).relu_())
        maps = self.second_norm(_convolve(maps, self.second.weight, self.second.bias, 2).relu_())
        # Sixteen groups are slower than one dense filter with zeros between them.
        dense = torch.eye(16, device=maps.device)[:, :, None, None, None] * self.primary.weight[:, None]
        return _convolve(maps, dense.flatten(1, 2), self.primary.bias, 2)

    def _first_layer(self, images: Tensor) -> Tensor:
        """A 16 x 16 convolution, with rows and column phases as channels: a lone channel is slow."""
        stride = self.variant.column_stride
        rows = images[..., : images.shape[-1] // stride * stride].unfold(1, 16, 4)
        folded = rows.reshape(*rows.shape[:2], -1, stride * 16).permute(0, 3, 1, 2)
        weight = (
            self.first.weight.view(32, 16, -1, stride).permute(0, 3, 1, 2).reshape(32, stride * 16, 1, -1)
        )
        return _convolve(folded, weight, self.first.bias, 1)

    def decode(self, capsules: Tensor) -> Tensor:
        """The images that (batch, class, 16) capsules stand for."""
        sketch = functional.linear(capsules.flatten(1), self.sketch.weight, self.sketch.bias).relu()
        around = functional.unfold(sketch.view(-1, 1, *self.grid), 5, padding=2).transpose(1, 2)
        patches = functional.linear(around, self.patches.weight.flatten(1), self.patches.bias)
        image = patches.view(-1, *self.grid, _PATCH, _PATCH).transpose(2, 3).flatten(3).flatten(1, 2)
        top, left = ((have - want) // 2 for have, want in zip(image.shape[1:], self.shape, strict=True))
        return image[:, top : top + self.shape[0], left : left + self.shape[1]]


def published_recipe(columns: int, epochs: int) -> Recipe:
    """Adam at a falling rate, for images of this width. The weight decay is part of the loss."""
    floor = _variant(columns).least_rate / _RATE
    return Recipe(
        epochs=epochs,
        batch=16,
        rate=_RATE,
        schedule=lambda epoch: max(_RATE_DECAY**epoch, floor),
        weight_decay=0.0,
        loss=CapsNet.loss,
        threads=None,
    )


def _variant(columns: int) -> _Variant:
    return _ONE_RECEIVER if columns <= _WIDEST_RECEIVER else _MANY_RECEIVERS


class _Weights(nn.Module):
    """A layer's weight and bias, started as Keras starts them."""

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(shape)))
        self.bias = nn.Parameter(torch.zeros(shape[0]))


def _convolve(maps: Tensor, weight: Tensor, bias: Tensor, stride: int) -> Tensor:
    return functional.conv2d(maps, weight.contiguous(memory_format=torch.channels_last), bias, stride)


def _squash(capsules: Tensor) -> Tensor:
    lengths = capsules.norm(dim=-1, keepdim=True)
    squashed: Tensor = capsules * (-torch.expm1(-lengths) / (lengths + 1e-20))
    return squashed
