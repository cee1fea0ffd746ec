"""Ridge regression with a fixed penalty, on features kept as bytes."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from dorf._util.types import Floats

Bytes = NDArray[np.uint8]

PENALTY = 0.2
"""For rows of unit mean square length. Accuracy hardly moves between a tenth and five times this."""
MAX_DIRECT = 2400
"""Up to this many rows the fit is direct. No call then holds up Ctrl-C for a second."""

_BLOCK = 128
_PENALTY_PER_ROW = 2e-4
"""Bounds the condition number, and so the steps of the iterative solver, however many rows there are."""
_TOLERANCE = 3e-3
_MAX_STEPS = 200


def dual(gram: Floats, targets: Floats, penalty: float = PENALTY) -> Floats:
    """How much of each row goes into the weights."""
    system = gram.astype(np.float64)
    system[np.diag_indices(len(system))] += penalty
    return np.linalg.solve(system, targets)


def weights(rows: Bytes, mean: Floats, scale: Floats, targets: Floats, penalty: float) -> Floats:
    """Shaped (feature, class), for ``(rows - mean) * scale``. Large sets cost time linear in their rows."""
    penalty = max(penalty, _PENALTY_PER_ROW * len(rows))
    if len(rows) <= MAX_DIRECT:
        matrix = (rows - mean) * scale
        return np.asarray(matrix.T @ dual(matrix @ matrix.T, targets, penalty).astype(np.float32))

    def blocks() -> Iterator[Floats]:
        return (rows[start : start + _BLOCK] - mean for start in range(0, len(rows), _BLOCK))

    def squares(columns: Floats) -> Floats:
        return np.asarray(np.sum(columns**2, axis=0) + 1e-30)

    # Conjugate gradients on the normal equations, for all classes side by side.
    scale = scale[:, None]
    parts = np.split(targets.astype(np.float32), range(_BLOCK, len(rows), _BLOCK))
    residual = scale * sum(block.T @ part for block, part in zip(blocks(), parts, strict=True))
    solution, direction, goal = np.zeros_like(residual), residual, _TOLERANCE**2 * squares(residual)
    for _ in range(_MAX_STEPS):
        before, scaled = squares(residual), scale * direction
        if np.all(before <= goal + 1e-20):
            break
        image = scale * sum(block.T @ (block @ scaled) for block in blocks()) + penalty * direction
        step = before / (np.sum(direction * image, axis=0) + 1e-30)
        solution, residual = solution + step * direction, residual - step * image
        direction = residual + squares(residual) / before * direction
    return np.asarray(solution)
