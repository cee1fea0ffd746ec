"""Ridge classification: one linear score per class, fitted to +1 and -1 targets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from dorf._util.types import Arrays, Floats

Rows = Floats | Sequence[Floats]
"""One feature vector per trial: a matrix, or a sequence that makes each row when it is asked for."""

PENALTIES = np.logspace(-3, 6, 19)
MAX_LANDMARKS = 3000
"""Up to this many trials the fit is exact. Past it, the weights lie in the span of this many trials."""
_BATCH = 256


@dataclass(frozen=True, eq=False)
class Ridge:
    """A fitted classifier on standardised features. For large sets, its cost is linear in the trials."""

    weights: Floats
    """Shaped (feature, class), with the standardising folded in."""
    offsets: Floats
    sharpness: Floats
    """The factor that turns scores into log-probabilities."""

    @classmethod
    def fit(cls, rows: Rows, labels: NDArray[np.intp]) -> "Ridge":
        """Fit with the penalty of least leave-one-out error, which has a closed form."""
        mean, scale = standardisation(rows)
        chosen = landmark_trials(labels)
        landmarks = (_take(rows, chosen) - mean) * scale
        values, vectors = principal_axes(landmarks @ landmarks.T)
        axes = vectors / np.sqrt(values)
        if len(chosen) == len(rows):
            coordinates = vectors * np.sqrt(values)
        else:
            basis = landmarks.T @ axes.astype(np.float32)
            coordinates = np.concatenate([(batch - mean) * scale @ basis for batch in batches(rows)])
            scatter = sum(batch.T @ batch for batch in batches(coordinates, np.float64))
            values, turn = principal_axes(np.asarray(scatter))
            coordinates, axes = coordinates @ turn.astype(np.float32), axes @ turn
        targets = 2 * np.eye(labels.max() + 1)[labels] - 1
        prior = targets.mean(axis=0)
        solution, left_out = _best_penalty(coordinates, values, targets - prior)
        weights = scale[:, None] * (landmarks.T @ (axes @ solution).astype(np.float32))
        offsets = prior - mean.astype(np.float64) @ weights
        return cls(weights, offsets, np.asarray(fit_sharpness(left_out + prior, labels)))

    def scores(self, rows: Rows) -> Floats:
        """Shaped (trial, class): near +1 for a trial's own class and near -1 for the others."""
        return np.concatenate([batch @ self.weights for batch in batches(rows, np.float64)]) + self.offsets

    def predict_proba(self, rows: Rows) -> Floats:
        """Shaped (trial, class)."""
        return softmax(self.sharpness * self.scores(rows))

    def state(self, prefix: str = "") -> Arrays:
        """The arrays for a model file, each named with ``prefix`` in front."""
        return {prefix + field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def restore(cls, state: Arrays, prefix: str = "") -> "Ridge":
        """The classifier that gave ``state``."""
        return cls(*(state[prefix + field.name] for field in fields(cls)))


def batches(rows: Rows, dtype: type = np.float32) -> Iterator[Floats]:
    """``rows`` as matrices of a few hundred trials each."""
    for start in range(0, len(rows), _BATCH):
        yield _take(rows, np.arange(start, min(start + _BATCH, len(rows)))).astype(dtype, copy=False)


def standardisation(rows: Rows) -> tuple[Floats, Floats]:
    """Each feature's mean, and the factor that gives it unit variance: zero for a constant feature."""
    first = np.asarray(rows[0], np.float64)
    total, squares = np.zeros_like(first), np.zeros_like(first)
    for batch in batches(rows):
        shifted = batch - first
        total += shifted.sum(axis=0)
        squares += np.einsum("ij,ij->j", shifted, shifted)
    shift = total / len(rows)
    mean, spread = first + shift, np.sqrt(np.maximum(squares / len(rows) - shift**2, 0))
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-6 * np.abs(mean) + 1e-20)
    return mean.astype(np.float32), scale.astype(np.float32)


def landmark_trials(labels: NDArray[np.intp], most: int = MAX_LANDMARKS) -> NDArray[np.intp]:
    """At most ``most`` trials, ascending, shared evenly among the classes."""
    shuffled = np.argsort(np.arange(len(labels)) * 0.6180339887498949 % 1)
    turn = np.empty(len(labels), np.intp)
    for label in np.unique(labels):
        members = shuffled[labels[shuffled] == label]
        turn[members] = np.arange(len(members))
    return np.sort(np.argsort(turn, kind="stable")[:most])


def principal_axes(gram: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues of a Gram matrix that stand above float32 rounding, and their vectors."""
    values, vectors = np.linalg.eigh(np.asarray(gram, np.float64))
    kept = values > 1e-7 * values.max(initial=0)
    return values[kept], vectors[:, kept]


def softmax(logits: Floats) -> Floats:
    """Probabilities along the last axis."""
    raised = np.exp(logits - logits.max(axis=-1, keepdims=True))
    probabilities: Floats = raised / raised.sum(axis=-1, keepdims=True)
    return probabilities


def fit_sharpness(scores: Floats, labels: NDArray[np.intp]) -> float:
    """The factor on held-out ``scores`` whose softmax has the least log loss.

    One imagined trial of unknown class keeps it finite when every trial is right.
    """
    doubt = 1 / (len(labels) + 1)
    wanted = (1 - doubt) * scores[np.arange(len(labels)), labels].mean() + doubt * scores.mean()
    low, high = 0.1, 200.0
    for _ in range(24):
        middle = float(np.sqrt(low * high))
        expected = (softmax(middle * scores) * scores).sum(axis=1).mean()
        low, high = (middle, high) if expected < wanted else (low, middle)
    return low


def _take(rows: Rows, trials: NDArray[np.intp]) -> Floats:
    if isinstance(rows, np.ndarray):
        return rows[trials].astype(np.result_type(rows, np.float32), copy=False)
    return np.array([rows[int(trial)] for trial in trials], np.float32)


def _best_penalty(coordinates: Floats, values: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """The solution along orthogonal ``coordinates``, and each trial's score from a fit without it."""
    pull = sum(z.T @ y for z, y in zip(batches(coordinates, np.float64), batches(targets), strict=True))
    shrink = 1 / (values[:, None] + PENALTIES)
    solutions = shrink.T[:, :, None] * pull
    leverage = np.concatenate([z**2 @ shrink for z in batches(coordinates, np.float64)]) + 1 / len(targets)
    fitted = np.concatenate([z @ solutions for z in batches(coordinates, np.float64)], axis=1)
    slack = (1 - leverage).T[:, :, None]
    # With no slack left, the quotient is rounding error over rounding error.
    errors = np.where(slack > 1e-5, (targets - fitted) / np.maximum(slack, 1e-5), 4.0)
    best = np.argmin((errors**2).sum(axis=(1, 2)))
    return solutions[best], targets - errors[best]
