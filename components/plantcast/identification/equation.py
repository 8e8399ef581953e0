"""One tag's one-step model, which feedback does not mislead (Forssell and Ljung, Automatica 35, 1999).

Two forms are fitted, and weighted by their evidence. In ARX the disturbance passes through the plant's own lags. In
the other, a finite impulse response has an autoregressive disturbance beside it, which also suits sparse samples.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, cho_factor, cho_solve
from scipy.signal import lfilter
from scipy.special import softmax

from .priors import averaged_prior, broad_prior, kernels
from .signals import Samples, lag_edges, lag_sums

DRAWS = 200
_OUTLIER = 4.0  # in deviations of the residual
_PERIODS = 40  # whose errors are taken to be independent
_GAUSS_NEWTON_STEPS = 3
_WIDENING = 1.2  # the priors are learnt from the same records, which makes the posterior too narrow
_CLEAR = 3.0  # as a log Bayes factor
_CURVED = 4.0  # a curvature is kept if it is this many deviations from zero


class Input(NamedTuple):
    series: np.ndarray
    edges: np.ndarray  # of its bins of lags
    is_control: bool
    optional: bool  # it is left out unless the records clearly show its effect


class Equation(NamedTuple):
    """Posterior draws [draws, lags] of the weight on each lag, from lag 0 on."""

    own: np.ndarray
    inputs: list[np.ndarray]
    curvatures: np.ndarray  # [inputs]: an input u acts as u + curvature * u^2


def fit_equation(samples: Samples, inputs: list[Input], lags: int, both_forms: bool) -> Equation:
    own_edges = lag_edges(1, min(lags, max(len(samples.rows) // 8, 2)), 1.4)
    linear = [lag_sums(each.series, samples.rows, each.edges) for each in inputs]
    squares = {
        index: lag_sums(each.series**2, samples.rows, each.edges)
        for index, each in enumerate(inputs)
        if each.is_control
    }
    candidates = [_Candidates(kernels(tuple(each.edges), each.is_control), each.optional) for each in inputs]
    candidates.append(_Candidates(kernels(tuple(own_edges), False), False))

    arx = _Arx(samples, own_edges, candidates, linear, squares)
    forms = [arx] * samples.dense + ([_Fir(arx)] if both_forms or not samples.dense else [])
    for form in forms:
        form.add_curvature()
    # The evidence is halved, since neither form is the plant's own.
    shares = softmax([form.fit.evidence / 2 for form in forms])
    counts = 2 * np.diff(np.round(np.cumsum([0, *shares]) * DRAWS / 2).astype(int))

    edges, drawn = [*(each.edges for each in inputs), own_edges], []
    for form, count in zip(forms, counts, strict=True):
        blocks = form.fit.split(form.fit.draws(count))
        weights = [_by_lag(block, each, lags) for block, each in zip(blocks, edges, strict=True)]
        weights[-1][:, 1] += 1
        weights[-1] *= form is arx
        drawn.append(weights)
    *of_inputs, own = map(np.concatenate, zip(*drawn, strict=True))
    return Equation(own, of_inputs, shares @ np.array([form.curvatures for form in forms]))


def _by_lag(weights: np.ndarray, edges: np.ndarray, lags: int) -> np.ndarray:
    return np.pad(np.repeat(weights, np.diff(edges), axis=-1), ((0, 0), (edges[0], lags + 1 - edges[-1])))


class _Candidates(NamedTuple):
    factors: np.ndarray
    optional: bool


class _Regression:
    """Bayesian least squares with a prior for each block of columns, which is learnt one block at a time."""

    def __init__(
        self,
        values: np.ndarray,
        blocks: list[np.ndarray],
        importance: np.ndarray,
        candidates: list[_Candidates],
        priors: list[np.ndarray],
        rounds: int,
    ) -> None:
        self.importance, self.priors = importance, list(priors)
        self.ends = np.cumsum([block.shape[1] for block in blocks])
        self.inputs, self.values = self.weighted(np.hstack(blocks)), self.weighted(values[:, None])[:, 0]
        self.gram, self.cross, self.count = self.inputs.T @ self.inputs, self.inputs.T @ self.values, importance.sum()
        self._floor = 1e-8 * self.values @ self.values / self.count + 1e-12
        self.variance = 1e-2 * self.values @ self.values / self.count + self._floor
        self._solve()
        for _ in range(rounds):
            for index, each in enumerate(candidates):
                if not self.priors[index].any():
                    continue
                prior, evidence = averaged_prior(each.factors, *self._likelihood_of(index))
                self.priors[index] = prior * (evidence > _CLEAR or not each.optional)
            self._solve()

    def weighted(self, columns: np.ndarray) -> np.ndarray:
        """Centred too, which stands for a constant term."""
        centred = columns - self.importance @ columns / self.importance.sum()
        centred *= np.sqrt(self.importance)[:, None]
        return centred

    def split(self, weights: np.ndarray) -> list[np.ndarray]:
        return np.split(weights, self.ends[:-1], axis=-1)

    def _solve(self) -> None:
        self._factor = block_diag(*self.priors)
        gram, cross = self._factor.T @ self.gram @ self._factor, self._factor.T @ self.cross
        sizes, directions = np.linalg.eigh(gram)
        sizes, projections, total = sizes.clip(0), directions.T @ cross, self.values @ self.values
        for _ in range(5):  # the variance that maximises the evidence
            left = total - projections**2 @ (1 / (sizes + self.variance))
            self.variance = max(left / self.count, self._floor)
        self._root = self._factor @ directions / np.sqrt(1 + sizes / self.variance)  # of the posterior covariance
        self._prior_shares = 1 / np.sqrt(1 + sizes / self.variance)
        self.weights = self._root @ (self._root.T @ self.cross) / self.variance
        self.errors = self.values - self.inputs @ self.weights
        self.evidence = -(self.count * np.log(self.variance) + np.log1p(sizes / self.variance).sum()) / 2

    def _likelihood_of(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """The precision and score of one block's weights, with those of all others integrated out."""
        own = slice(self.ends[index] - len(self.priors[index]), self.ends[index])
        others = block_diag(*(each[:, : len(each) * (place != index)] for place, each in enumerate(self.priors)))
        shared = others.T @ self.gram
        inner = cho_factor(shared @ others + self.variance * np.eye(len(shared)), check_finite=False)
        explained = cho_solve(inner, shared[:, own], check_finite=False).T
        precision, score = (
            self.gram[own, own] - explained @ shared[:, own],
            self.cross[own] - explained @ (others.T @ self.cross),
        )
        return precision / self.variance, score / self.variance

    def coefficient_of(self, column: np.ndarray) -> tuple[float, float]:
        """The weight that one more column would get, and its deviation."""
        column = self.weighted(column[:, None])[:, 0]
        own = column - self.inputs @ (self._root @ (self._root.T @ (self.inputs.T @ column))) / self.variance
        information = own @ column + 1e-30
        weight = column @ self.errors / information
        by_period = np.square(self._by_period(own * (self.errors - weight * own))).sum()
        return weight, np.sqrt(max(self.variance * information, by_period)) / information

    def draws(self, count: int) -> np.ndarray:
        """[count, weights], in opposite pairs. Half their variance is from how far the records' periods disagree."""
        random, half = np.random.default_rng(0), count // 2
        scores = self._by_period(self.inputs * self.errors[:, None]) @ self._root / self.variance
        noise = random.normal(size=(half, len(self.weights))) * np.sqrt(1 + self._prior_shares**2)
        deviations = (
            (noise + random.normal(size=(half, len(scores))) @ scores) @ self._root.T * (_WIDENING / np.sqrt(2))
        )
        return self.weights + np.stack([deviations, -deviations], axis=1).reshape(count, len(self.weights))

    def _by_period(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, np.unique(np.linspace(0, len(values), _PERIODS, endpoint=False).astype(int)))


class _Arx:
    """It predicts the change from the last sample, so that its prior is centred on a random walk."""

    def __init__(
        self,
        samples: Samples,
        own_edges: np.ndarray,
        candidates: list[_Candidates],
        linear: list[np.ndarray],
        squares: dict[int, np.ndarray],
    ) -> None:
        self.samples, self.own_edges, self.candidates = samples, own_edges, candidates
        self.linear, self.squares, self.curvatures = linear, squares, np.zeros(len(linear))
        self.importance = samples.usable.astype(float)
        self.fit = self._refitted([broad_prior(each.factors) for each in candidates], rounds=0)
        for _ in range(2):
            sizes = np.abs(self.fit.errors) / np.sqrt(self.importance + 1e-30)
            usual = max(np.sqrt(self.fit.variance) / 2, np.quantile(sizes[samples.usable], 0.9) / 1.64)
            self.importance = samples.usable / np.maximum(sizes / (_OUTLIER * usual), 1) ** 2
            self.fit = self._refitted(self.fit.priors, rounds=1)

    def add_curvature(self) -> None:
        for _ in range(2):
            weights, before = self.fit.split(self.fit.weights), self.curvatures.copy()
            for index, squares in self.squares.items():
                if not weights[index].any():
                    continue
                change, deviation = self.fit.coefficient_of(self._filtered(squares @ weights[index]))
                if abs(self.curvatures[index] + change) > _CURVED * deviation:
                    self.curvatures[index] = np.clip(self.curvatures[index] + change, -0.5, 0.5)
            if (self.curvatures == before).all():
                return
            self.fit = self._refitted(self.fit.priors, rounds=1)

    def _blocks(self) -> list[np.ndarray]:
        curved = zip(self.linear, self.curvatures, strict=True)
        return [block + each * self.squares[index] if each else block for index, (block, each) in enumerate(curved)]

    def _filtered(self, values: np.ndarray) -> np.ndarray:
        return values

    def _refitted(self, priors: list[np.ndarray], rounds: int) -> _Regression:
        blocks = [*self._blocks(), self.samples.own_lags(self.own_edges)]
        return _Regression(self.samples.changes, blocks, self.importance, self.candidates, priors, rounds)


class _Fir(_Arx):
    """The responses and the disturbance's filter multiply, so Gauss-Newton steps fit them, from the ARX's filter."""

    def __init__(self, arx: _Arx) -> None:
        vars(self).update(vars(arx), curvatures=arx.curvatures.copy())
        broad = [broad_prior(each.factors) for each in self.candidates]
        blocks = [*map(self._filtered, self._blocks()), np.zeros((len(self.importance), len(broad[-1])))]
        first = _Regression(self._filtered(self.samples.values), blocks, self.importance, [], broad, 0)
        first.weights[-len(broad[-1]) :] = arx.fit.split(arx.fit.weights)[-1]
        self.fit = first
        for step in range(_GAUSS_NEWTON_STEPS):
            self.fit = self._refitted(self.fit.priors, rounds=min(step, 1))

    def _filtered(self, values: np.ndarray) -> np.ndarray:
        weights = np.repeat(self.fit.split(self.fit.weights)[-1], np.diff(self.own_edges))
        polynomial = np.concatenate([[1, -1 - weights[0]], -weights[1:]])
        return lfilter(polynomial, 1, values - values[0], axis=0)

    def _refitted(self, priors: list[np.ndarray], rounds: int) -> _Regression:
        blocks, (*weights, own) = self._blocks(), self.fit.split(self.fit.weights)
        disturbance = self.samples.values - sum(block @ each for block, each in zip(blocks, weights, strict=True))
        lagged = self.samples._replace(values=disturbance).own_lags(self.own_edges)
        values, blocks = self._filtered(self.samples.values) + lagged @ own, [*map(self._filtered, blocks), lagged]
        return _Regression(values, blocks, self.importance, self.candidates, priors, rounds)
