"""Ridge regression, on NumPy's and SciPy's linear algebra.

For rows X, targets Y and a penalty p, the weights W minimise |X W - Y|^2 + p |W|^2. They have two forms:

    primal:  W = (X'X + p I)^-1 X'Y    a system with an equation for each feature
    dual:    W = X' (X X' + p I)^-1 Y  a system with an equation for each row
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dorf import fast
from dorf._jobs.local import checkpoint
from dorf._util import blas
from dorf._util.types import Floats, Indices

Bytes = NDArray[np.uint8]
Singles = NDArray[np.float32]

_LEAST_CHOLESKY_ROWS = 1000
"""SciPy's Cholesky solver is about four times as fast as NumPy's, but only large systems repay its import."""
_SINGLE_PRECISION = 2e-5
"""A penalty of this share of the trace leaves three digits of a solution in single precision."""
_DIRECT_ROWS = 3600, 12_000
_DIRECT_ROWS_PER_TARGET = 200
"""The exact solution is cubic in the rows, and the iterative one grows with the rows times the targets."""
_PENALTY_PER_TRACE = 2e-4
"""The least penalty. It bounds the condition number, and so the rounding and the iterative solver's steps."""
_TOLERANCE = 3e-3
_MAX_STEPS = 200
_BATCH_ROWS = 64
"""Rows that become floats at once. So few stay in the processor's cache while they are multiplied."""


def solve(gram: Floats, targets: Floats, penalty: float) -> Floats:
    """``(gram + penalty I)^-1 targets``, for a positive semidefinite ``gram``."""
    if len(gram) >= _LEAST_CHOLESKY_ROWS and penalty > _SINGLE_PRECISION * np.trace(gram):
        from scipy.linalg import cho_factor, cho_solve

        # The import loads a second BLAS, which needs the thread limit too. Rounding can make a matrix
        # indefinite, and then the general solver takes over.
        with blas.at_most(fast.threads()), suppress(np.linalg.LinAlgError):
            factor = cho_factor(_penalised(gram, penalty).T, overwrite_a=True, check_finite=False)
            return np.asarray(cho_solve(factor, targets, check_finite=False))
    return np.linalg.solve(_penalised(gram, penalty), targets)  # NumPy always solves in double precision.


def primal_weights(rows: Floats, targets: Floats, penalty: float) -> Floats:
    """Shaped (feature, target)."""
    return solve(rows.T @ rows, rows.T @ targets, penalty)


def rounded_mean(rows: Bytes) -> Bytes:
    """The mean of the rows, to the nearest byte."""
    return np.asarray(rows.sum(axis=0, dtype=np.uint32) / len(rows) + 0.5, np.uint8)


@dataclass(frozen=True, eq=False)
class Blocks:
    """Features that are stored as bytes, in blocks of one size, and centred on their rounded mean.

    A mix is one regression's factor on each block's Gram matrix. Only a part of the bytes is turned into
    floats at a time, since all of them would take four times the memory.
    """

    rows: Bytes
    """Shaped (row, block, feature)."""
    mean: Bytes
    variances: Singles
    """Shaped (block, feature), as the mean is."""

    @classmethod
    def of(cls, rows: Bytes) -> "Blocks":
        mean, squares = rounded_mean(rows), np.zeros(rows.shape[1:])
        for batch in _batches(len(rows)):
            centred = _centred(rows[batch], mean)
            squares += np.einsum("rbf,rbf->bf", centred, centred)
        return cls(rows, mean, (squares / len(rows)).astype(np.float32))

    def grams(self, mixes: Singles) -> Singles:
        """Shaped (mix, row, row). Each block's product is computed once, for all the mixes that use it."""
        grams = np.zeros((len(mixes), len(self.rows), len(self.rows)), np.float32)
        product = np.empty_like(grams[0])
        for block in np.flatnonzero(mixes.any(axis=0)):
            checkpoint()
            centred = _centred(self.rows[:, block], self.mean[block])
            np.matmul(centred, centred.T, out=product)
            for mix in np.flatnonzero(mixes[:, block]):
                for batch in _batches(len(product)):
                    grams[mix, batch] += mixes[mix, block] * product[batch]
        return grams

    def weights(
        self,
        mixes: Singles,
        mix_weights: Singles,
        targets: Singles,
        penalty: float,
        grams: Singles | None = None,
    ) -> Singles:
        """The mixes' ridge regressions, summed by their ``mix_weights``, and shaped (block, feature, target).

        ``grams`` are the mixes' Gram matrices, if the caller has them already.
        """
        if grams is not None:
            return self._dual(grams, mixes, mix_weights, targets, penalty)
        weights = np.zeros((*self.mean.shape, targets.shape[1]), np.float32)
        if len(self.rows) > np.clip(_DIRECT_ROWS_PER_TARGET * targets.shape[1], *_DIRECT_ROWS):
            for mix, weight in zip(mixes, mix_weights, strict=True):
                weights += weight * self.iterated(mix[:, None], targets, penalty)
            return weights
        is_wide = np.count_nonzero(mixes, axis=1) * self.mean.shape[1] > len(self.rows)
        for mix, weight in zip(mixes[~is_wide], mix_weights[~is_wide], strict=True):
            weights[mix > 0] += weight * self._primal(mix, targets, penalty)
        if is_wide.any():
            weights += self._dual(
                self.grams(mixes[is_wide]), mixes[is_wide], mix_weights[is_wide], targets, penalty
            )
        return weights

    def iterated(self, factors: Singles, targets: Singles, penalty: float) -> Singles:
        """One model's primal weights by conjugate gradients. Each feature may have a factor of its own."""
        from scipy.sparse.linalg import LinearOperator, cg

        blocks, penalty = np.flatnonzero(factors.any(axis=1)), self._bounded(penalty, factors)
        scale = np.sqrt(np.broadcast_to(factors, self.mean.shape)[blocks]).ravel()

        def normal_product(flat: Singles) -> Singles:
            """``(X'X + p I) W``, for the weights of all targets laid end to end."""
            scaled = scale * flat.reshape(-1, len(scale))
            total = sum((rows @ scaled.T).T @ rows for _, rows in self._centred_batches(blocks))
            return np.ravel(scale * total) + penalty * flat

        right = np.ravel(
            scale * sum(targets[batch].T @ rows for batch, rows in self._centred_batches(blocks))
        )
        system = LinearOperator((len(right), len(right)), normal_product, dtype=np.float32)
        solution = cg(system, right, rtol=_TOLERANCE, maxiter=_MAX_STEPS)[0].reshape(-1, len(scale))
        weights = np.zeros((*self.mean.shape, targets.shape[1]), np.float32)
        weights[blocks] = (scale * solution).T.reshape(len(blocks), *weights.shape[1:])
        return weights

    def _primal(self, mix: Singles, targets: Singles, penalty: float) -> Singles:
        """The weights of the blocks that one mix uses."""
        scale = np.sqrt(mix[mix > 0])[:, None]
        rows = _centred(self.rows[:, mix > 0], self.mean[mix > 0])
        rows *= scale
        weights = primal_weights(rows.reshape(len(rows), -1), targets, self._bounded(penalty, mix[:, None]))
        return np.asarray(scale[..., None] * weights.reshape(*rows.shape[1:], -1))

    def _dual(
        self, grams: Singles, mixes: Singles, mix_weights: Singles, targets: Singles, penalty: float
    ) -> Singles:
        penalties = [self._bounded(penalty, mix[:, None]) for mix in mixes]
        duals = [solve(gram, targets, own) for gram, own in zip(grams, penalties, strict=True)]
        weights = [
            _centred(self.rows[:, block], self.mean[block]).T @ np.tensordot(factors, duals, 1)
            for block, factors in enumerate(mix_weights * mixes.T)
        ]
        return np.array(weights)

    def _centred_batches(self, blocks: Indices) -> Iterator[tuple[slice, Singles]]:
        """Each batch's place among the rows, and its (row, feature) floats in these blocks."""
        mean = self.mean[blocks].astype(np.float32)
        for batch in _batches(len(self.rows)):
            checkpoint()
            rows = _centred(self.rows[batch].take(blocks, axis=1), mean)
            yield batch, rows.reshape(len(rows), -1)

    def _bounded(self, penalty: float, factors: Singles) -> float:
        return max(penalty, _PENALTY_PER_TRACE * len(self.rows) * float(np.sum(factors * self.variances)))


def _penalised(gram: Floats, penalty: float) -> Floats:
    system = gram.copy()
    system[np.diag_indices_from(system)] += penalty
    return system


def _batches(count: int) -> Iterator[slice]:
    return (slice(start, start + _BATCH_ROWS) for start in range(0, count, _BATCH_ROWS))


def _centred(rows: Bytes, mean: Bytes | Singles) -> Singles:
    floats = rows.astype(np.float32, order="C")
    floats -= mean.astype(np.float32, copy=False)
    return floats
