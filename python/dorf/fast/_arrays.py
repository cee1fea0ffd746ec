"""Arrays on their way to the core."""

import math
from typing import Any

from numpy.typing import NDArray

from dorf._core import stages
from dorf.errors import DorfError


def check_size(shape: tuple[int, ...], name: str) -> None:
    if math.prod(shape) > stages.MAX_VALUES:
        raise DorfError(f"{name} would be shaped {shape}, past the limit of {stages.MAX_VALUES:,} values")


def flat(array: NDArray[Any], kept_axes: int) -> NDArray[Any]:
    """``array`` with all but its last axes merged into one."""
    return array.reshape(-1, *array.shape[array.ndim - kept_axes :])
