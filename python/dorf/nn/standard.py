"""Standard networks, of the kinds in the SenseFi benchmark, sized for a few hundred trials.

Each takes (batch, channel, row, time) images of the ``shape`` that it was built for, and gives logits.
"""

import math

import torch
from torch import Tensor, nn

Shape = tuple[int, int, int]

_STEM_WIDTH, _STEM_COLUMNS = 16, 128
_TOKEN_WIDTH = 64
_DROPOUT = 0.3


def cnn(shape: Shape, classes: int) -> nn.Module:
    """Four convolutions."""
    layers = (_block(_STEM_WIDTH, 32), _block(32, 48, (3, 5)), _block(48, 64, (3, 5)))
    return _network(_stem(shape), *layers, nn.Flatten(1, 2), _Head(64 * _halved(shape[1], 4), classes))


def resnet(shape: Shape, classes: int) -> nn.Module:
    """A convolution and three residual blocks."""
    layers = (_Residual(_STEM_WIDTH, 24), _Residual(24, 48), _Residual(48, 64))
    return _network(_stem(shape), *layers, nn.Flatten(1, 2), _Head(64 * _halved(shape[1], 4), classes))


def lstm(shape: Shape, classes: int) -> nn.Module:
    """A bidirectional LSTM over tokens that convolutions make."""
    return _network(_tokens(shape), _Recurrent(), _Head(2 * _TOKEN_WIDTH, classes))


def transformer(shape: Shape, classes: int) -> nn.Module:
    """Two layers of self-attention over tokens that convolutions make."""
    tokens = _halved(math.ceil(shape[2] / _stride(shape)), 2)
    return _network(_tokens(shape), _Attention(tokens), _Head(_TOKEN_WIDTH, classes))


BY_NAME = {build.__name__: build for build in (cnn, resnet, lstm, transformer)}


def _network(*layers: nn.Module) -> nn.Module:
    network = nn.Sequential(*layers)
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):  # This layout is about twice as quick on a CPU.
            layer.weight.data = layer.weight.data.to(memory_format=torch.channels_last)
    return network


def _stride(shape: Shape) -> int:
    return math.ceil(shape[2] / _STEM_COLUMNS)


def _stem(shape: Shape) -> nn.Module:
    stride = _stride(shape)
    return _block(shape[0], _STEM_WIDTH, (3, 4 * stride - 1), (2, stride))


def _tokens(shape: Shape) -> nn.Module:
    """To (batch, 64, at most 32 steps). Raw frames would be too many, and each says little alone."""
    rows = _halved(shape[1], 2)
    across = nn.Conv2d(32, _TOKEN_WIDTH, (rows, 3), (1, 2), (0, 1), bias=False)
    return nn.Sequential(
        _stem(shape),
        _block(_STEM_WIDTH, 32),
        across,
        nn.BatchNorm2d(_TOKEN_WIDTH),
        nn.ReLU(),
        nn.Flatten(1, 2),
    )


def _block(
    inputs: int, outputs: int, kernel: tuple[int, int] = (3, 3), stride: tuple[int, int] = (2, 2)
) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, (kernel[0] // 2, kernel[1] // 2), bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _halved(size: int, times: int) -> int:
    return math.ceil(size / (1 << times))


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.body = nn.Sequential(_block(inputs, outputs), _block(outputs, outputs, stride=(1, 1))[:-1])
        self.shortcut = nn.Sequential(
            nn.AvgPool2d(2, ceil_mode=True), _block(inputs, outputs, (1, 1), (1, 1))[:-1]
        )

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu(self.body(maps) + self.shortcut(maps))


class _Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.cells = nn.LSTM(_TOKEN_WIDTH, _TOKEN_WIDTH, batch_first=True, bidirectional=True)

    def forward(self, tokens: Tensor) -> Tensor:
        self.cells.flatten_parameters()  # On a GPU, a copy or a pickle has scattered them.
        states: Tensor = self.cells(tokens.mT)[0]
        return states.mT


class _Attention(nn.Module):
    def __init__(self, tokens: int) -> None:
        super().__init__()
        self.places = nn.Parameter(0.1 * torch.randn(tokens, _TOKEN_WIDTH))
        sizes = (_TOKEN_WIDTH, 4, 2 * _TOKEN_WIDTH)
        layers = (
            nn.TransformerEncoderLayer(*sizes, 0.0, batch_first=True, norm_first=True) for _ in range(2)
        )
        self.layers = nn.Sequential(*layers, nn.LayerNorm(_TOKEN_WIDTH))

    def forward(self, tokens: Tensor) -> Tensor:
        attended: Tensor = self.layers(tokens.mT + self.places)
        return attended.mT


class _Head(nn.Module):
    """Pools (batch, feature, time) by its mean and its peak, so it matters little when a motion starts."""

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.logits = nn.Sequential(nn.Dropout(_DROPOUT), nn.Linear(2 * features, classes))

    def forward(self, series: Tensor) -> Tensor:
        logits: Tensor = self.logits(torch.cat([series.mean(dim=-1), series.amax(dim=-1)], dim=1))
        return logits
