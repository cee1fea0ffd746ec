"""Algorithm 1: the 3D velocity behind a set of projections, and its DTW loss."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dorf._core import stages
from dorf._util.checks import check_int, real_array
from dorf.errors import DorfError
from dorf.fast._arrays import flat
from dorf.fast.presets import Preset, is_paper

MAX_ROUNDS = 10_000
MAX_DTW_CELLS = 10**11


@dataclass(frozen=True, eq=False)
class Fit:
    """The projections are about ``velocity @ directions.T``, each known up to a rotation or reflection."""

    velocity: NDArray[np.float32]
    """Shaped (..., time, 3), in the projections' unit."""
    directions: NDArray[np.float32]
    """Shaped (..., bin, 3), unit rows."""
    loss: NDArray[np.float32]
    """The DTW cost per time step and bin, on projections scaled to unit RMS."""
    rounds: NDArray[np.int32]


@dataclass(frozen=True)
class FitSettings:
    """``None`` leaves a setting to the preset."""

    paper: bool
    rounds: int | None
    epsilon: float | None
    seed: int

    @classmethod
    def of(cls, preset: Preset, rounds: int | None, epsilon: float | None, seed: int) -> "FitSettings":
        if epsilon is not None and not epsilon >= 0:
            raise DorfError(f"epsilon must be 0 or more, got {epsilon!r}")
        if epsilon is not None and not is_paper(preset):
            raise DorfError('epsilon is the stop of preset="paper"; the default preset stops on convergence')
        rounds = None if rounds is None else check_int(rounds, "rounds", 1, MAX_ROUNDS)
        return cls(is_paper(preset), rounds, epsilon, check_int(seed, "seed", 0, 2**64 - 1))


def fit_motion(
    projections: ArrayLike,
    *,
    preset: Preset = "default",
    weights: ArrayLike | None = None,
    start: ArrayLike | None = None,
    rounds: int | None = None,
    epsilon: float | None = None,
    seed: int = 0,
) -> Fit:
    """Factor (..., time, bin) ``projections`` into a 3D velocity and a unit direction per bin.

    ``weights`` (..., bin) says how much each bin counts, and 0 leaves one out. ``start`` (bin, 3) replaces
    the first directions, which the paper's preset draws from ``seed`` and the default takes from the SVD.
    """
    settings = FitSettings.of(preset, rounds, epsilon, seed)
    series = np.ascontiguousarray(real_array(projections, "projections", ("time", "bin")).swapaxes(-1, -2))
    bin_weights = _weights(weights, series.shape[:-1])
    if weights is not None and settings.paper:
        raise DorfError('preset="paper" weighs all bins alike, so it takes no weights')
    first = None if start is None else real_array(start, "start", ("bin", "3"))
    if first is not None and first.shape != (series.shape[-2], 3):
        raise DorfError(f"start must be shaped ({series.shape[-2]}, 3), got shape {first.shape}")
    fits = stages.fit_motion(flat(series, 2), flat(bin_weights, 1), first, settings)
    return Fit(**stacked(fits, series.shape[:-2]))


def dtw(a: ArrayLike, b: ArrayLike, *, band: int = 8) -> NDArray[np.float64] | np.float64:
    """The least summed absolute difference of (..., time) series, when steps may shift by up to ``band``.

    The band widens by any difference in length.
    """
    first, second = real_array(a, "a", ("time",)), real_array(b, "b", ("time",))
    if first.shape[:-1] != second.shape[:-1]:
        raise DorfError(
            f"a and b must have the same leading axes, got shapes {first.shape} and {second.shape}"
        )
    shorter, longer = sorted((first.shape[-1], second.shape[-1]))
    band = min(check_int(band, "band", 0, 2**63), longer)
    if first.shape[-1] * (2 * band + longer - shorter) > MAX_DTW_CELLS:
        raise DorfError(f"a band of {band:,} on these series is past the limit of {MAX_DTW_CELLS:,} cells")
    return stages.dtw(flat(first, 1), flat(second, 1), band).reshape(first.shape[:-1])[()]


def stacked(parts: list[dict[str, Any]], leading: tuple[int, ...]) -> dict[str, NDArray[Any]]:
    """The core's results by name, each as one array with the axes ``leading``."""
    arrays = {
        name: np.array([part[name] for part in parts], np.int32 if name == "rounds" else np.float32)
        for name in parts[0]
    }
    return {name: array.reshape(leading + array.shape[1:]) for name, array in arrays.items()}


def _weights(weights: ArrayLike | None, shape: tuple[int, ...]) -> NDArray[np.float32]:
    if weights is None:
        return np.ones(shape, np.float32)
    bin_weights = real_array(weights, "weights", ("bin",))
    if bin_weights.shape not in (shape, shape[-1:]) or bin_weights.min() < 0:
        raise DorfError(f"weights must be 0 or more and shaped {shape}, got shape {bin_weights.shape}")
    return np.ascontiguousarray(np.broadcast_to(bin_weights, shape))
