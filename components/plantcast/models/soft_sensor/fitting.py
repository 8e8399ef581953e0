"""Fitting a soft sensor. The variance of each tag's weights and of each kernel is the one that the samples favour."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ...data.preprocessing import ModelInputs
from .kernels import STATE_WIDTHS, WIDTHS, Points, kernels, outlier_variances, trailing_means
from .sensor import SoftSensor, operating_points

_MAX_SAMPLES, _MAX_TAGS, _STATE_TAGS = 800, 64, 16
_FOLDS, _LINEAR_ROUNDS, _ROUNDS = 5, 6, 10
_POOLING = 1.5  # a tag's variance is drawn to the usual one, as if by so many well-determined weights
_OUTLIER = 4.0
_BY_STATE = 3  # the first kinds of kernel need the operating point
_FIXED_PARAMETERS = 10
# Each trailing mean, and each difference of two neighbouring ones: weights may be smooth in the lag, or sharp.
_BASIS = np.hstack([np.eye(len(WIDTHS)), -np.diff(np.eye(len(WIDTHS)))])


class _Evidence(NamedTuple):
    tags: np.ndarray  # the variance of each one's weights
    kernels: np.ndarray
    noise: float
    doubts: np.ndarray  # what each sample's noise has beside that

    def covariance(self, design: np.ndarray, matrices: np.ndarray) -> np.ndarray:
        scaled = (design * np.sqrt(self.tags)[:, None]).reshape(len(design), -1)
        return scaled @ scaled.T + np.tensordot(self.kernels, matrices, 1) + np.diag(self.noise + self.doubts) + 1

    def improved(self, design: np.ndarray, matrices: np.ndarray, results: np.ndarray) -> "_Evidence":
        """One round of MacKay's updates."""
        inverse = lapack.dpotri(lapack.dpotrf(self.covariance(design, matrices), lower=1)[0], lower=1)[0]
        inverse = np.tril(inverse) + np.tril(inverse, -1).T
        dual = inverse @ results
        squares = np.square(np.tensordot(dual, design, 1)).sum(axis=1) * self.tags**2
        determined = (np.tensordot(inverse, design, 1) * design).sum(axis=(0, 2)) * self.tags
        usual = np.exp(np.log(self.tags).sum() / max(len(self.tags), 1))
        variances = self.kernels * (matrices @ dual @ dual) / (np.tensordot(matrices, inverse) + 1e-30) + 1e-5
        # Regular samples cannot tell noise from the fastest drift, so noise keeps a share.
        noise = max(self.noise * dual @ dual / inverse.trace(), 0.1 * variances[-4], 1e-4)
        misses, spreads = dual / inverse.diagonal(), np.abs(1 / inverse.diagonal() - self.doubts)
        limit = _OUTLIER * max(np.median(np.abs(misses) / np.sqrt(spreads)) / 0.6745, 0.1)
        doubts = (outlier_variances(inverse, results, limit) + self.doubts) * (misses**2 > limit**2 * spreads)
        return _Evidence((squares + _POOLING * usual) / (determined + _POOLING), variances, noise, doubts.clip(0))


def usual_gap(data: ModelInputs, target: int, stop: int) -> float:
    """The steps between the target's measurements before row `stop`."""
    rows = np.flatnonzero(~np.isnan(data.labels[:stop, target]))
    return float(np.median(np.diff(rows))) if len(rows) > 1 else np.inf


def fit_soft_sensor(
    data: ModelInputs, target: int, stop: int, budget: int
) -> tuple[SoftSensor, Callable[[np.ndarray], np.ndarray]]:
    """Fit on the rows before `stop`. Also returns its estimates at sorted origins, each from a fit without its fold."""
    schema, gap = data.schema, usual_gap(data, target, stop)
    stride, composite = max(int(schema.delays[target] // gap), 1), schema.composite_steps(schema.targets[target])
    most_tags = min(_MAX_TAGS, max(budget - _FIXED_PARAMETERS, 0) // (2 * (len(WIDTHS) + 1)))
    rows = np.flatnonzero(~np.isnan(data.labels[:stop, target]))[::-stride][:_MAX_SAMPLES][::-1]
    results = data.labels[rows, target].astype(float)
    # Other lab results say little between their samples.
    dense = [
        each for each in range(data.inputs.shape[1]) if each >= len(schema.outputs) or usual_gap(data, each, stop) < 2
    ]
    columns, means = _screened(data, np.setdiff1d(dense, target).astype(int), rows, results, composite, most_tags)
    design, day = means @ _BASIS, schema.grid.steps_a_day
    day *= bool(day) and len(np.unique(rows % day)) > 2

    matrices = kernels(Points(rows, np.empty((len(rows), 0))), gap * stride, day)[_BY_STATE:]
    first_variances = np.full(len(columns), 0.3 / max(design[0].size, 1))
    evidence = _Evidence(first_variances, np.full(len(matrices), 0.1), 0.1, np.zeros(len(rows)))
    for _ in range(_LINEAR_ROUNDS):
        evidence = evidence.improved(design, matrices, results)
    weights = _weights(evidence, design, np.linalg.solve(evidence.covariance(design, matrices), results))
    relevance = _relevance(np.einsum("rcw,cw->rc", means, weights).std(axis=0))
    matrices = kernels(points := Points(rows, operating_points(means, relevance)), gap * stride, day)
    # Where the budget has no room for a coefficient a sample, the regression is linear.
    is_linear = len(rows) > budget - _FIXED_PARAMETERS - weights.size - relevance.size
    matrices[0] *= not is_linear
    evidence = evidence._replace(kernels=np.r_[np.full(_BY_STATE, 0.05), evidence.kernels])
    for _ in range(_ROUNDS):
        evidence = evidence.improved(design, matrices, results)
    covariance = evidence.covariance(design, matrices)

    def fitted_on(kept: np.ndarray) -> SoftSensor:
        dual, count = np.linalg.solve(covariance[np.ix_(kept, kept)], results[kept]), len(kept) * (not is_linear)
        centres, coefficients = points.states[kept][:count], evidence.kernels[0] * dual[:count]
        regression = columns, _weights(evidence, design[kept], dual), relevance, centres, coefficients
        return SoftSensor(
            *regression,
            evidence.kernels,
            float(dual.sum()),
            float(evidence.noise),
            gap * stride,
            stride,
            day,
            composite,
        )

    def out_of_fold(origins: np.ndarray) -> np.ndarray:
        folds = np.array_split(every, min(_FOLDS, len(every)))
        parts = np.split(origins, origins.searchsorted([rows[fold[0]] - gap // 2 for fold in folds[1:]]))
        pairs = [
            (fitted_on(np.delete(every, fold)), part) for fold, part in zip(folds, parts, strict=True) if len(part)
        ]
        return np.concatenate([sensor.estimate(data, target, part)[0] for sensor, part in pairs])

    return fitted_on(every := np.arange(len(rows))), out_of_fold


def _screened(
    data: ModelInputs, columns: np.ndarray, rows: np.ndarray, results: np.ndarray, composite: int, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """The columns that best follow the results or their changes, and their trailing means."""
    means, scores = trailing_means(data.inputs, columns, rows, composite), np.zeros(len(columns))
    for own, wanted in ((means - means.mean(axis=0), results), (np.diff(means, axis=0), np.diff(results))):
        sizes = np.sqrt(np.square(own).sum(axis=0)) * np.linalg.norm(wanted - wanted.mean()) + 1e-9
        scores += (np.abs(np.tensordot(wanted - wanted.mean(), own, 1)) / sizes).max(axis=1)
    kept = np.sort(np.argsort(-scores, kind="stable")[: min(most, np.count_nonzero(scores > 1e-6))])
    return columns[kept], means[:, kept]


def _weights(evidence: _Evidence, design: np.ndarray, dual: np.ndarray) -> np.ndarray:
    """[columns, widths]"""
    return evidence.tags[:, None] * np.tensordot(dual, design, 1) @ _BASIS.T


def _relevance(effects: np.ndarray) -> np.ndarray:
    """The tags that move the linear estimate most make up the operating point."""
    effects[np.argsort(-effects, kind="stable")[_STATE_TAGS:]] = 0
    return np.sqrt(effects / (effects.sum() + 1e-30) / len(STATE_WIDTHS))
