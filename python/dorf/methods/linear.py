"""Ridge regression on class indicators: the one solver, and the baselines' classifier on it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dorf._jobs.local import checkpoint
from dorf._util.types import Arrays, Floats, Indices

Rows = Floats | Sequence[Floats]
"""One feature vector per trial: a matrix, or a sequence that makes each row when it is asked for."""

PENALTIES = np.logspace(-3, 6, 19)
MAX_DIRECT = 2400
"""Up to this many rows the solution is exact. Past it the solver is iterative, and linear in the rows."""

_BATCH = 128
_LARGE = 1000
_PENALTY_PER_ROW = 2e-4
"""For rows of unit length. It bounds the condition number, and so the steps of the iterative solver."""
_TOLERANCE = 3e-3
_MAX_STEPS = 200


def dual(gram: Floats, targets: Floats, penalty: float) -> Floats:
    """How much of each row goes into the weights."""
    is_large_and_tame = len(gram) > _LARGE and penalty > _PENALTY_PER_ROW / 2 * np.trace(gram)
    system: Floats = gram.astype(np.float32 if is_large_and_tame else np.float64)
    system[np.diag_indices(len(system))] += penalty
    if not is_large_and_tame:
        return np.linalg.solve(system, targets)
    from scipy.linalg import cho_factor, cho_solve  # Four times as fast, which repays its import.

    return np.asarray(cho_solve(cho_factor(system.T, overwrite_a=True, check_finite=False), targets))


def ridge_weights(rows: NDArray[Any], mean: Floats, mixes: Floats, targets: Floats, penalty: float) -> Floats:
    """Several ridge regressions on (row, block, feature) ``rows - mean``, as (model, block, feature, class).

    A model's Gram matrix is the sum of the blocks' times its row of ``mixes``.
    """
    targets, mixes = targets.astype(np.float32), mixes.astype(np.float32)
    if len(rows) > MAX_DIRECT:
        return _conjugate_gradients(rows, mean, mixes, targets, penalty)
    grams = np.zeros((len(mixes), len(rows), len(rows)), np.float32)
    # Fresh arrays of this size cost as much in page faults as the products do.
    centred, (gram, part) = (
        np.empty(rows[:, 0].shape, np.float32),
        np.empty((2, *grams.shape[1:]), np.float32),
    )
    for block, factors in enumerate(mixes.T):
        checkpoint()
        np.matmul(np.subtract(rows[:, block], mean[block], out=centred), centred.T, out=gram)
        for model in np.flatnonzero(factors):
            grams[model] += np.multiply(gram, factors[model], out=part)
    duals = np.array([dual(gram, targets, penalty) for gram in grams], np.float32)
    duals = np.hstack(list(duals)).T
    blocks = [duals @ np.subtract(rows[:, block], mean[block], out=centred) for block in range(len(mean))]
    weights = np.reshape(blocks, (len(mean), len(mixes), targets.shape[1], -1)).transpose(1, 0, 3, 2)
    return np.asarray(weights * mixes[..., None, None])


def _conjugate_gradients(
    rows: NDArray[Any], mean: Floats, mixes: Floats, targets: Floats, penalty: float
) -> Floats:
    """On the normal equations, with a column for each class of each model."""
    flat, centre = rows.reshape(len(rows), -1), mean.ravel()
    scale = np.sqrt(mixes.T).repeat(mean.shape[1], axis=0).repeat(targets.shape[1], axis=1)
    starts = range(0, len(rows), _BATCH)

    def centred() -> Iterator[Floats]:
        checkpoint()
        return (flat[start : start + _BATCH] - centre for start in starts)

    def squares(columns: Floats) -> Floats:
        return np.asarray(np.sum(columns**2, axis=0) + 1e-30)

    pull, lengths = np.zeros((len(centre), targets.shape[1]), np.float32), np.zeros(len(centre), np.float32)
    for batch, start in zip(centred(), starts, strict=True):
        pull += batch.T @ targets[start : start + _BATCH]
        lengths += np.einsum("ij,ij->j", batch, batch)
    penalties = np.maximum(penalty, _PENALTY_PER_ROW * lengths @ scale**2)
    residual = scale * np.tile(pull, len(mixes))
    solution, direction, goal = np.zeros_like(residual), residual, _TOLERANCE**2 * squares(residual)
    for _ in range(_MAX_STEPS):
        before, scaled = squares(residual), scale * direction
        if np.all(before <= goal + 1e-20):
            break
        image = scale * sum(batch.T @ (batch @ scaled) for batch in centred()) + penalties * direction
        step = before / (np.sum(direction * image, axis=0) + 1e-30)
        solution, residual = solution + step * direction, residual - step * image
        direction = residual + squares(residual) / before * direction
    return np.moveaxis((scale * solution).reshape(*mean.shape, len(mixes), -1), 2, 0)


@dataclass(frozen=True, eq=False)
class Ridge:
    """A classifier on standardised features, with scores near +1 for a trial's own class and else near -1."""

    weights: Floats
    """Shaped (feature, class), with the standardising folded in."""
    offsets: Floats
    inverse_temperature: Floats
    """The factor that turns scores into log-probabilities."""

    @classmethod
    def fit(cls, rows: Rows, labels: Indices) -> "Ridge":
        """Fit with the penalty of least leave-one-out error. A large set chooses it on a sample."""
        mean, scale = _standardisation(rows)
        standard = np.empty((len(rows), 1, len(mean)), np.float16 if len(rows) > MAX_DIRECT else np.float32)
        for trial, out in enumerate(standard):
            out[0] = (rows[trial] - mean) * scale
        targets = 2 * np.eye(labels.max() + 1)[labels] - 1
        prior, sample = targets.mean(axis=0), balanced_sample(labels, MAX_DIRECT)
        penalty, left_out = _best_penalty(standard[sample, 0].astype(np.float64), targets[sample])
        solution = ridge_weights(standard, 0 * mean[None], np.ones((1, 1)), targets - prior, penalty)
        weights = scale[:, None] * solution[0, 0]
        offsets = prior - mean.astype(np.float64) @ weights
        return cls(weights, offsets, np.asarray(fit_inverse_temperature(left_out, labels[sample])))

    def scores(self, rows: Rows) -> Floats:
        """Shaped (trial, class)."""
        return np.array([np.asarray(row, np.float64) @ self.weights for row in rows]) + self.offsets

    def predict_proba(self, rows: Rows) -> Floats:
        """Shaped (trial, class)."""
        return softmax(self.inverse_temperature * self.scores(rows))

    def state(self, prefix: str = "") -> Arrays:
        """The arrays for a model file, each named with ``prefix`` in front."""
        return {prefix + name: array for name, array in zip(_STORED, vars(self).values(), strict=True)}

    @classmethod
    def restore(cls, state: Arrays, prefix: str = "") -> "Ridge":
        """The classifier that gave ``state``."""
        return cls(*(state[prefix + name] for name in _STORED))


_STORED = ("weights", "offsets", "sharpness")


def balanced_sample(labels: Indices, most: int) -> Indices:
    """At most ``most`` trials, ascending, shared evenly among the classes."""
    shuffled = np.argsort(np.arange(len(labels)) * 0.6180339887498949 % 1)
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    turn = np.empty(len(labels), np.intp)
    turn[by_class] = np.arange(len(labels)) - labels[by_class].searchsorted(labels[by_class])
    return np.sort(np.argsort(turn, kind="stable")[:most])


def softmax(logits: Floats) -> Floats:
    """Probabilities along the last axis."""
    raised = np.exp(logits - logits.max(axis=-1, keepdims=True))
    probabilities: Floats = raised / raised.sum(axis=-1, keepdims=True)
    return probabilities


def fit_inverse_temperature(scores: Floats, labels: Indices) -> float:
    """The factor on held-out ``scores`` whose softmax has the least log loss.

    One imagined trial of unknown class keeps it finite when every trial is right.
    """
    unknown = 1 / (len(labels) + 1)
    wanted = (1 - unknown) * scores[np.arange(len(labels)), labels].mean() + unknown * scores.mean()
    low, high = 0.1, 200.0
    for _ in range(16):
        middle = float(np.sqrt(low * high))
        expected = (softmax(middle * scores) * scores).sum(axis=1).mean()
        low, high = (middle, high) if expected < wanted else (low, middle)
    return low


def _standardisation(rows: Rows) -> tuple[Floats, Floats]:
    """Each feature's mean, and the factor that gives it unit variance: zero for a constant feature."""
    first = np.asarray(rows[0], np.float64)
    total, squares = np.zeros_like(first), np.zeros_like(first)
    for row in rows:
        total += row - first
        squares += (row - first) ** 2
    shift = total / len(rows)
    mean, spread = first + shift, np.sqrt(np.maximum(squares / len(rows) - shift**2, 0))
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-6 * np.abs(mean) + 1e-20)
    return mean.astype(np.float32), scale.astype(np.float32)


def _best_penalty(rows: Floats, targets: Floats) -> tuple[float, Floats]:
    """The penalty, and each trial's score from a fit without it. Both have a closed form."""
    rows = rows - rows.mean(axis=0)
    values, vectors = np.linalg.eigh(rows @ rows.T)
    kept = values > 1e-7 * values.max(initial=0)
    vectors, centred = vectors[:, kept], targets - targets.mean(axis=0)
    shrink = values[kept] / (values[kept] + PENALTIES[:, None])
    slack = (1 - shrink @ (vectors**2).T - 1 / len(rows))[..., None]
    misfits = centred - vectors @ (shrink[..., None] * (vectors.T @ centred))
    # With no slack left, the quotient is rounding error over rounding error.
    errors = np.where(slack > 1e-5, misfits / np.maximum(slack, 1e-5), 4.0)
    best = np.argmin((errors**2).sum(axis=(1, 2)))
    return float(PENALTIES[best]), targets - errors[best]
