"""The field on the sphere, equations 13 to 17."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dorf._core import stages
from dorf._util.checks import check_int, real_array
from dorf.errors import DorfError
from dorf.fast._arrays import check_size, flat

MAX_GRID = 128


def sphere_directions(grid: int = 8) -> NDArray[np.float32]:
    """The unit vectors of the grid, shaped (M, 2M, 3): rows from pole to pole, columns round the equator."""
    return stages.sphere_directions(checked_grid(grid)).reshape(grid, 2 * grid, 3)


def project_sphere(velocity: ArrayLike, *, grid: int = 8) -> NDArray[np.float32]:
    """Project (..., time, 3) ``velocity`` on each direction of the grid, giving (..., time, M, 2M)."""
    values = checked_velocity(velocity, ("time", "3"))
    shape = (*values.shape[:-1], checked_grid(grid), 2 * grid)
    check_size(shape, "the field")
    return stages.project_sphere(flat(values, 1), grid).reshape(shape)


def checked_grid(grid: int) -> int:
    return check_int(grid, "grid", 1, MAX_GRID)


def checked_velocity(velocity: ArrayLike, axes: tuple[str, ...]) -> NDArray[np.float32]:
    values = real_array(velocity, "velocity", axes)
    if values.shape[-1] != 3:
        raise DorfError(f"velocity must be shaped (..., {', '.join(axes)}), got shape {values.shape}")
    return values
