"""Ridge regression on features that are stored as bytes. The core does the large products."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dorf._core import ridge
from dorf._jobs.local import checkpoint
from dorf._util.types import Floats

Bytes = NDArray[np.uint8]
Singles = NDArray[np.float32]

_DIRECT_ROWS = 3600, 12_000
_DIRECT_ROWS_PER_TARGET = 200
"""The exact solution is cubic in the rows, and the iterative one grows with the rows times the targets."""
_PENALTY_PER_TRACE = 2e-4
"""The least penalty. It bounds the condition number, and so the rounding and the iterative solver's steps."""
_SINGLE_PRECISION = 2e-5
"""A penalty of this share of the trace leaves three digits of a solution in single precision."""
_TOLERANCE = 3e-3
_MAX_STEPS = 200


def dual(gram: Floats, targets: Floats, penalty: float) -> Floats:
    """How much of each row goes into the weights."""
    if penalty > _SINGLE_PRECISION * np.trace(gram):
        return ridge.solve(np.asarray(gram, np.float32), np.asarray(targets, np.float32), penalty)
    return np.linalg.solve(gram + penalty * np.eye(len(gram)), targets)


def rounded_mean(rows: Bytes) -> Bytes:
    """Of each column."""
    return ridge.moments(rows)[0]


@dataclass(frozen=True, eq=False)
class Blocks:
    """Features in blocks of one size, counted from their rounded mean.

    A model is a mix: a factor on each block's Gram matrix.
    """

    rows: Bytes
    """Shaped (row, block, feature)."""
    mean: Bytes
    variances: Singles
    """Shaped (block, feature), as the mean is."""

    @classmethod
    def of(cls, rows: Bytes) -> "Blocks":
        mean, variances = ridge.moments(rows.reshape(len(rows), -1))
        return cls(rows, mean.reshape(rows.shape[1:]), variances.reshape(rows.shape[1:]))

    def grams(self, mixes: Singles) -> Singles:
        """Shaped (mix, row, row)."""
        return ridge.grams(self.rows, self.mean, mixes)

    def weights(self, mixes: Singles, shares: Singles, targets: Singles, penalty: float) -> Singles:
        """The mixes' ridge regressions, summed by their ``shares``, and shaped (block, feature, target)."""
        weights = np.zeros((*self.mean.shape, targets.shape[1]), np.float32)
        if len(self.rows) > np.clip(_DIRECT_ROWS_PER_TARGET * targets.shape[1], *_DIRECT_ROWS):
            for mix, share in zip(mixes, shares, strict=True):
                weights += share * self.iterated(mix[:, None], targets, penalty)
            return weights
        penalties = np.array([self._bounded(penalty, mix[:, None]) for mix in mixes])
        is_wide = 2 * np.count_nonzero(mixes, axis=1) * self.mean.shape[1] > len(self.rows)
        for at in np.flatnonzero(~is_wide):
            weights[mixes[at] > 0] += shares[at] * self._primal(mixes[at], targets, penalties[at])
        if is_wide.any():
            duals = ridge.duals(self.rows, self.mean, mixes[is_wide], targets, penalties[is_wide].tolist())
            for block, factors in enumerate(shares[is_wide] * mixes[is_wide].T):
                weights[block] += self._combined([block], np.tensordot(factors, duals, 1))[0]
        return weights

    def iterated(self, factors: Singles, targets: Singles, penalty: float) -> Singles:
        """One model's weights by conjugate gradients. Each feature may have a factor of its own."""
        blocks = np.flatnonzero(factors.any(axis=1)).tolist()
        scale, penalty = np.sqrt(factors[blocks])[..., None], self._bounded(penalty, factors)

        def combined(shares: Singles) -> Singles:
            return scale * self._combined(blocks, shares)

        def scores(weights: Singles) -> Singles:
            pairs = zip(blocks, scale * weights, strict=True)
            return np.sum([ridge.times(self.rows, self.mean, *pair) for pair in pairs], axis=0)

        def products(first: Singles, second: Singles) -> Singles:
            return np.einsum("bft,bft->t", first, second) + np.float32(1e-30)

        direction = residual = combined(targets)
        solution, size = np.zeros_like(residual), products(residual, residual)
        goal = _TOLERANCE**2 * size + 1e-20
        for _ in range(_MAX_STEPS):
            if np.all(size <= goal):
                break
            checkpoint()
            image = combined(scores(direction)) + penalty * direction
            step = size / products(direction, image)
            solution, residual = solution + step * direction, residual - step * image
            size, before = products(residual, residual), size
            direction = residual + size / before * direction
        weights = np.zeros((*self.mean.shape, targets.shape[1]), np.float32)
        weights[blocks] = scale * solution
        return weights

    def _primal(self, mix: Singles, targets: Singles, penalty: float) -> Singles:
        """The weights of a model's own blocks from its normal equations, for far more rows than features."""
        blocks, count = np.flatnonzero(mix).tolist(), len(self.rows)
        columns = np.ascontiguousarray(self.rows[:, blocks].reshape(count, 1, -1).T)
        (gram,) = ridge.grams(columns, np.zeros((1, count), np.uint8), np.ones((1, 1), np.float32))
        mean = self.mean[blocks].ravel().astype(np.float32)
        halves = columns.sum(axis=(1, 2), dtype=np.float32) - count / 2 * mean
        gram -= np.stack([mean, halves], axis=1) @ np.stack([halves, mean])
        scale = np.sqrt(mix[blocks]).repeat(self.mean.shape[1])[:, None]
        gram *= scale
        gram *= scale.T
        pull = self._combined(blocks, targets)
        return (scale * ridge.solve(gram, scale * pull.reshape(len(scale), -1), penalty)).reshape(pull.shape)

    def _combined(self, blocks: list[int], shares: Singles) -> Singles:
        """Shaped (block, feature, column): the rows, summed with each column of ``shares``."""
        return np.array([ridge.combined(self.rows, self.mean, block, shares).T for block in blocks])

    def _bounded(self, penalty: float, factors: Singles) -> float:
        return max(penalty, _PENALTY_PER_TRACE * len(self.rows) * float(np.sum(factors * self.variances)))
