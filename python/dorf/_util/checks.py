"""Checks on arrays and numbers where they enter the library."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dorf._core import stages
from dorf.errors import DorfError


def complex_array(values: ArrayLike, name: str, axes: tuple[str, ...]) -> NDArray[np.complex64]:
    """``values`` as finite, C-ordered complex64 whose last axes are ``axes``."""
    array = _shaped(values, name, axes)
    if array.dtype.kind != "c":
        raise DorfError(
            f"{name} must be complex, got real-valued {array.dtype}: this needs phase. "
            "Capture.from_array takes amplitudes"
        )
    return _finite(array, np.complex64, name)


def real_array(values: ArrayLike, name: str, axes: tuple[str, ...], dtype: type = np.float32) -> NDArray[Any]:
    """``values`` as finite, C-ordered floats whose last axes are ``axes``."""
    array = _shaped(values, name, axes)
    if array.dtype.kind == "c":
        raise DorfError(f"{name} must be real, got {array.dtype}")
    return _finite(array, dtype, name)


def check_positive(value: float, name: str) -> float:
    """``value`` if it is a finite number above zero."""
    if not isinstance(value, Real) or not math.isfinite(value) or value <= 0:
        raise DorfError(f"{name} must be a positive number, got {value!r}")
    return float(value)


def check_int(value: int, name: str, least: int, most: int) -> int:
    """``value`` if it is a whole number from ``least`` to ``most``."""
    if not isinstance(value, Integral) or not least <= value <= most:
        raise DorfError(f"{name} must be a whole number from {least:,} to {most:,}, got {value!r}")
    return int(value)


def one_of(value: str, name: str, choices: tuple[str, ...]) -> str:
    """``value`` if it is among ``choices``."""
    if value not in choices:
        raise DorfError(f"{name} must be {' or '.join(map(repr, choices))}, got {value!r}")
    return value


def _shaped(values: ArrayLike, name: str, axes: tuple[str, ...]) -> NDArray[Any]:
    layout = f"(..., {', '.join(axes)})"
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise DorfError(f"{name} must be one array shaped {layout}; its parts differ in size") from error
    if array.dtype.kind not in "biufc":
        raise DorfError(f"{name} must be an array of numbers shaped {layout}, got {type(values).__name__}")
    if array.ndim < len(axes):
        raise DorfError(f"{name} must be shaped {layout}, got shape {array.shape}")
    if array.size == 0:
        raise DorfError(f"{name} is empty: its shape is {array.shape}")
    return array


def _finite(array: NDArray[Any], dtype: type, name: str) -> NDArray[Any]:
    converted = array
    if not (array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned):
        with np.errstate(over="ignore", invalid="ignore"):
            converted = np.require(array, dtype, ["C", "A", "E"])
    parts = converted.reshape(-1).view(converted.real.dtype)
    if not (stages.is_finite(parts) if parts.dtype == np.float32 else np.isfinite(parts).all()):
        where = np.unravel_index(np.argmin(np.isfinite(converted)), array.shape)
        index = tuple(int(i) for i in where)
        raise DorfError(f"{name} must be finite, but holds NaN or infinity: {array[where]} at {index}")
    return converted
