"""MiniRocket features (Dempster, Schmidt and Webb, arXiv 2012.08791)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dorf._core import baselines
from dorf._util.types import Arrays

KERNELS = 84
FEATURES_PER_KERNEL = 119
FEATURES = KERNELS * FEATURES_PER_KERNEL
_TAPS = 9
_MOST_DILATIONS = 32
_GOLDEN_RATIO = (1 + 5**0.5) / 2


class Filters(NamedTuple):
    """Banks of 84 filters, one for each kernel. A filter convolves the sum of a few channels."""

    dilations: NDArray[np.int32]
    """Per bank."""
    counts: NDArray[np.int32]
    """Per bank: how many features each of its filters gives."""
    trimmed: NDArray[np.bool_]
    """Per filter: whether it leaves out the outputs that reach past the ends."""
    channels: NDArray[np.int32]
    """Nine per filter, where -1 stands for none."""


@dataclass(frozen=True, eq=False)
class MiniRocket:
    """A fitted transform of (channel, time) series. The series may differ in length."""

    filters: Filters
    biases: NDArray[np.float32]

    @classmethod
    def fit(
        cls,
        trials: Sequence[NDArray[np.float32]],
        *,
        length: int,
        units: Sequence[NDArray[np.intp]],
        seed: int = 0,
    ) -> "MiniRocket":
        """Draw filters for series of about ``length`` samples, and take their biases from ``trials``.

        Each of the ``units`` is a set of channels, and gets its own 9,996 features.
        """
        random = np.random.default_rng(seed)
        dilations, counts = dilations_for(length)
        trimmed = np.add.outer(np.arange(len(dilations)), np.arange(KERNELS)).ravel() % 2 == 1
        channels = [_draw_channels(random, len(trimmed), unit) for unit in units]
        dilations, counts = np.tile(dilations, len(units)), np.tile(counts, len(units))
        filters = Filters(dilations, counts, np.tile(trimmed, len(units)), np.ravel(channels))
        levels = np.tile(np.arange(1, FEATURES + 1) * _GOLDEN_RATIO % 1, len(units)).astype(np.float32)
        biases = np.empty_like(levels)
        examples = random.integers(len(trials), size=len(filters.trimmed))
        for trial in np.unique(examples).tolist():
            chosen = np.flatnonzero(examples == trial).tolist()
            baselines.minirocket_fit_biases(trials[trial], filters, chosen, levels, biases)
        return cls(filters, biases)

    def transform(self, series: NDArray[np.float32]) -> NDArray[np.float32]:
        """The features of one series, unit after unit."""
        return baselines.minirocket_features(series, self.filters, self.biases)

    def state(self) -> Arrays:
        """The arrays for a model file."""
        return {**self.filters._asdict(), "biases": self.biases}

    @classmethod
    def restore(cls, state: Arrays) -> "MiniRocket":
        """The transform that gave ``state``."""
        return cls(Filters(*(state[name] for name in Filters._fields)), state["biases"])


def dilations_for(length: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The dilations for series of ``length`` samples, and the features per kernel at each."""
    widest = np.log2(max(1, (length - 1) / (_TAPS - 1)))
    dilations, repeats = np.unique(
        np.logspace(0, widest, _MOST_DILATIONS, base=2).astype(np.int32), return_counts=True
    )
    counts = (repeats * FEATURES_PER_KERNEL // _MOST_DILATIONS).astype(np.int32)
    counts[: FEATURES_PER_KERNEL - counts.sum()] += 1
    return dilations, counts


def _draw_channels(random: np.random.Generator, filters: int, unit: NDArray[np.intp]) -> NDArray[np.int32]:
    most = min(len(unit), _TAPS)
    used = (2 ** random.uniform(0, np.log2(most + 1), (filters, 1))).astype(int)
    shuffled = random.permuted(np.tile(unit, (filters, 1)), axis=1)
    channels = np.full((filters, _TAPS), -1, np.int32)
    channels[:, :most] = np.where(np.arange(most) < used, shuffled[:, :most], -1)
    return channels
