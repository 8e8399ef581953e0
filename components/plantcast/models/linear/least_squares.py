"""Weighted least squares over origins and steps, from moments alone."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import iadd, mul
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky


class Moments(NamedTuple):
    """Weighted means of x x', x y and y y over origins and steps."""

    gram: np.ndarray
    cross: np.ndarray
    square: float

    @classmethod
    def mix(cls, parts: Sequence["Moments"], shares: Iterable[float]) -> "Moments":
        factors = list(map(float, shares))
        return cls(*(reduce(iadd, map(mul, field, factors)) for field in zip(*parts, strict=True)))

    def factor(self, penalty: np.ndarray) -> np.ndarray:
        """The lower Cholesky factor of the penalised Gram matrix."""
        # Sums in float32 can leave the matrix a hair short of positive definite.
        matrix = self.gram.astype(np.float64)
        np.fill_diagonal(matrix, matrix.diagonal() * (1 + 5e-5) + penalty)
        return cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)

    def solve(self, penalty: np.ndarray) -> np.ndarray:
        return cho_solve((self.factor(penalty), True), self.cross, check_finite=False) if len(penalty) else penalty

    def error(self, weights: np.ndarray) -> float:
        """The mean squared error of these weights."""
        return max(float(self.square - 2 * weights @ self.cross + weights @ self.gram @ weights), 1e-12)


class Design(NamedTuple):
    """The terms' values at some origins and steps."""

    history: np.ndarray  # [origins, history terms]
    horizon: np.ndarray  # [origins, steps, horizon terms], in Fortran order
    shares: np.ndarray  # [steps, knots]

    def at(self, origins: slice) -> "Design":
        return Design(self.history[origins], self.horizon[origins], self.shares)

    def moments(self, changes: np.ndarray, importance: np.ndarray) -> Moments:
        """The moments of the full design matrix, without building it. `changes` is NaN where unknown."""
        history, horizon, shares = self
        (origins, _, terms), knots, count = horizon.shape, shares.shape[1], history.shape[1]
        importance = np.where(np.isnan(changes), 0, importance)
        importance = (importance / max(importance.sum(), 1e-30)).astype(np.float32)
        changes = np.nan_to_num(changes).astype(np.float32)
        split = knots * count
        gram = np.zeros((split + terms, split + terms), dtype=np.float32)
        blocks = [slice(knot * count, (knot + 1) * count) for knot in range(knots)]
        for knot in range(knots):
            for other in range(knot, min(knot + 2, knots)):  # only neighbouring knots overlap
                scaled = history * np.sqrt(importance @ (shares[:, knot] * shares[:, other]))[:, None]
                gram[blocks[knot], blocks[other]] = gram[blocks[other], blocks[knot]] = scaled.T @ scaled
        # A step at a time, so that the weighted copy stays in the processor's cache.
        ahead, ahead_cross = np.zeros((terms, terms), np.float32), np.zeros(terms, np.float32)
        at_knots = np.zeros((knots, terms, origins), np.float32)
        for step, root in enumerate(np.sqrt(importance.T, order="C")):
            rows = horizon[:, step].T * root
            ahead += rows @ rows.T
            ahead_cross += rows @ (root * changes[:, step])
            for knot in np.flatnonzero(shares[step]).tolist():
                at_knots[knot] += rows * (shares[step, knot] * root)
        for block, each in zip(blocks, at_knots, strict=True):
            gram[split:, block] = each @ history
        gram[:split, split:], gram[split:, split:] = gram[split:, :split].T, ahead
        weighted = importance * changes
        cross = np.concatenate([((weighted @ shares).T @ history).ravel(), ahead_cross])
        return Moments(gram, cross.astype(np.float64), float((weighted * changes).sum()))
