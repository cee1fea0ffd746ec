"""The baselines' ridge classifier, and what turns scores into probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dorf._util.types import Arrays, Floats, Indices
from dorf.methods.ridge import Blocks

Rows = Floats | Sequence[Floats]
"""One feature vector per trial: a matrix, or a sequence that makes each row when it is asked for."""

PENALTIES = np.logspace(-3, 6, 19)
MAX_EXACT = 2400
"""More rows than this are rounded to bytes and fitted by iteration, with the penalty of a sample."""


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
        targets = 2 * np.eye(labels.max() + 1)[labels] - 1
        prior, sample = targets.mean(axis=0), balanced_sample(labels, MAX_EXACT)
        standard = np.array([(rows[trial] - mean) * scale for trial in sample.tolist()], np.float64)
        penalty, left_out, solution = _best_penalty(standard, targets[sample])
        del standard
        if len(rows) > MAX_EXACT:
            weights = _from_bytes(rows, scale, targets - prior, penalty)
        else:
            weights = (scale[:, None] * solution).astype(np.float32)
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

    This is temperature scaling, solved by bisection. Label smoothing, worth one trial, keeps the factor
    finite when every trial is right.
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


def _from_bytes(rows: Rows, scale: Floats, targets: Floats, penalty: float) -> Floats:
    """The weights of ``rows`` as they are, when the penalty is on those of ``rows * scale``."""
    low, high = np.array(rows[0]), np.array(rows[0])
    for row in rows:
        low, high = np.minimum(low, row), np.maximum(high, row)
    step = np.where(high > low, (high - low) / 255, 1).astype(np.float32)
    rounded = np.empty((len(rows), 1, len(step)), np.uint8)
    for out, row in zip(rounded, rows, strict=True):
        out[0] = np.rint((row - low) / step)
    factors = np.square(step * scale, dtype=np.float32)[None]
    return Blocks.of(rounded).iterated(factors, targets.astype(np.float32), penalty)[0] / step[:, None]


def _best_penalty(rows: Floats, targets: Floats) -> tuple[float, Floats, Floats]:
    """The penalty, each trial's score from a fit without it, and the weights. All have a closed form."""
    rows = rows - rows.mean(axis=0)
    values, vectors = np.linalg.eigh(rows @ rows.T)
    kept = values > 1e-7 * values.max(initial=0)
    vectors, centred = vectors[:, kept], targets - targets.mean(axis=0)
    shrink = values[kept] / (values[kept] + PENALTIES[:, None])
    slack = (1 - shrink @ (vectors**2).T - 1 / len(rows))[..., None]
    misfits = centred - vectors @ (shrink[..., None] * (vectors.T @ centred))
    # The leave-one-out error is the residual over 1 - leverage, which is only rounding error near zero.
    errors = np.where(slack > 1e-5, misfits / np.maximum(slack, 1e-5), 4.0)
    best = np.argmin((errors**2).sum(axis=(1, 2)))
    duals = vectors @ (vectors.T @ centred / (values[kept] + PENALTIES[best])[:, None])
    return float(PENALTIES[best]), targets - errors[best], rows.T @ duals
