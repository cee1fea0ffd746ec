"""Random changes to a training batch of (batch, channel, row, time) images that keep each trial's class."""

import torch
from torch import Tensor
from torch.nn import functional

_STRETCH, _SHIFT, _GAIN = 0.25, 0.15, 0.2
"""The most of each: logarithms of the stretch and the gain, and a shift as a share of half the length."""
_FREQUENCY_STRETCH = 0.2
_LINK_LOSS, _REVERSAL = 0.3, 0.2


def vary_spectrograms(images: Tensor) -> Tensor:
    """Another pace, start and strength, and other speeds. The first row is 0 Hz, and stays so."""
    speed = torch.exp(_FREQUENCY_STRETCH * _uniform(images))
    return _warp(images, speed)


def vary_amplitudes(images: Tensor) -> Tensor:
    """Another pace, start and strength. Now and then a link is lost, or the sign or the tones are reversed.

    Sign and order change with where a person stands. They are mostly kept, for people who share one place.
    """
    trials, links = images.shape[:2]
    if links > 1:
        images = images * ~_drawn(images, _LINK_LOSS, links)
    images = torch.where(_drawn(images, _REVERSAL), images.flip(2), images)
    images = torch.where(_drawn(images, _REVERSAL), -images, images)
    # As channels, all rows share one row of the sampling grid, which is many times quicker.
    return _warp(images.flatten(1, 2)[:, :, None], images.new_ones(trials)).view(images.shape)


def _warp(images: Tensor, row_stretch: Tensor) -> Tensor:
    maps = images.new_zeros(len(images), 2, 3)
    maps[:, 0, 0], maps[:, 0, 2] = torch.exp(_STRETCH * _uniform(images)), _SHIFT * _uniform(images)
    maps[:, 1, 1], maps[:, 1, 2] = row_stretch, row_stretch - 1
    grid = functional.affine_grid(maps, list(images.shape), align_corners=False)
    warped = functional.grid_sample(images, grid, padding_mode="reflection", align_corners=False)
    return warped * torch.exp(_GAIN * _uniform(images)).view(-1, 1, 1, 1)


def _drawn(images: Tensor, chance: float, channels: int = 1) -> Tensor:
    """True by this chance, for each trial or for each of its channels."""
    return torch.rand(len(images), channels, 1, 1, device=images.device) < chance


def _uniform(images: Tensor) -> Tensor:
    """A number from -1 to 1 for each trial."""
    return 2 * torch.rand(len(images), device=images.device) - 1
