"""ROCKET features: random dilated convolutions, summed up by their positive share and their peak."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dorf._core import stages
from dorf._util.checks import check_int, real_array
from dorf.errors import DorfError
from dorf.fast._arrays import check_size, flat
from dorf.fast.sphere import checked_grid, checked_velocity

MAX_KERNELS = 100_000
MAX_REACH = 10_000_000
TAPS = 11
PAPER_FRAMES = 500


@dataclass(frozen=True, eq=False)
class Kernels:
    """Convolution kernels, a row each. A series too short for one is padded with zeros."""

    weights: NDArray[np.float32]
    """Shaped (kernel, 11), zero past each kernel's length."""
    lengths: NDArray[np.integer[Any]]
    dilations: NDArray[np.integer[Any]]
    paddings: NDArray[np.integer[Any]]
    biases: NDArray[np.float32]

    @classmethod
    def draw(cls, count: int, length: int = PAPER_FRAMES, *, seed: int = 0) -> "Kernels":
        """ROCKET's random kernels for series of about ``length`` frames."""
        numbers, sizes = stages.draw_kernels(
            check_int(count, "kernels", 1, MAX_KERNELS),
            check_int(length, "length", 1, MAX_REACH),
            check_int(seed, "seed", 0, 2**64 - 1),
        )
        return cls(numbers[:, :TAPS], sizes[:, 0], sizes[:, 1], sizes[:, 2], numbers[:, TAPS])

    def __len__(self) -> int:
        return len(self.biases)

    @cached_property
    def _packed(self) -> tuple[NDArray[np.float32], NDArray[np.uint32]]:
        count = check_int(len(self), "kernels", 1, MAX_KERNELS)
        columns = (self.lengths, self.dilations, self.paddings, self.biases)
        if np.shape(self.weights) != (count, TAPS) or any(np.shape(column) != (count,) for column in columns):
            raise DorfError(f"{count} kernels need weights shaped ({count}, {TAPS}), and {count} of all else")
        sizes = np.column_stack(columns[:3])
        if not np.all((sizes >= (1, 1, 0)) & (sizes <= (TAPS, MAX_REACH // 6, MAX_REACH))):
            raise DorfError(f"a kernel has 1 to {TAPS} taps, and reaches over at most {MAX_REACH:,} frames")
        numbers = real_array(np.column_stack([self.weights, self.biases]), "kernels", ("kernel", "tap"))
        return numbers, sizes.astype(np.uint32)


def field_features(
    velocity: ArrayLike, *, kernels: int | Kernels = 1000, grid: int = 8, seed: int = 0
) -> NDArray[np.float32]:
    """The features of every projection of a field, max-pooled over links and directions, with no field built.

    (..., link, time, 3) gives (..., 2 * kernels): each kernel's share of positive outputs, then its peak. A
    count of ``kernels`` draws the same ones from ``seed`` for any input, so trials of any length compare.

    >>> field_features(extract_dorf(capture).velocity, kernels=100).shape
    (200,)
    """
    values, (numbers, sizes) = checked_velocity(velocity, ("link", "time", "3")), _packed(kernels, seed)
    check_size((*values.shape[:-3], 2 * len(sizes)), "the features")
    features = stages.field_features(flat(values, 3), numbers, sizes, checked_grid(grid))
    return features.reshape(*values.shape[:-3], -1)


def series_features(
    series: ArrayLike, kernels: int | Kernels = 1000, *, seed: int = 0
) -> NDArray[np.float32]:
    """The same features of each (..., time) series alone, shaped (..., 2 * kernels)."""
    values, (numbers, sizes) = real_array(series, "series", ("time",)), _packed(kernels, seed)
    check_size((*values.shape[:-1], 2 * len(sizes)), "the features")
    return stages.series_features(flat(values, 1), numbers, sizes).reshape(*values.shape[:-1], -1)


def _packed(kernels: int | Kernels, seed: int) -> tuple[NDArray[np.float32], NDArray[np.uint32]]:
    return (kernels if isinstance(kernels, Kernels) else _drawn(kernels, seed))._packed


@lru_cache(maxsize=4, typed=True)
def _drawn(count: int, seed: int) -> Kernels:
    return Kernels.draw(count, seed=seed)
