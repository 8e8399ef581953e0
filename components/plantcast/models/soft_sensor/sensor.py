"""A fitted soft sensor: a regression on the process tags, corrected by the results that the lab has reported."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...data.preprocessing import ModelInputs
from ...data.schema import TableSchema
from ...utils.state import State
from .kernels import STATE_WIDTHS, WIDTHS, Points, kernels, outlier_variances, similarity, sudden_steps, trailing_means

_RECENT_SAMPLES, _LONGEST_MEMORY = 48, 8192
_OUTLIER, _STEP = 3.0, 4.0  # in deviations
_KEPT_SIMILARITY = 0.4  # the share of that kernel that the regression leaves for recent samples to explain
_GAIN_VARIANCE, _GAIN_TIME = 0.1, 30  # the regression as a whole may grow stronger or weaker
# What looks like noise from one sample to the next is partly the process, which lasts a little.
_PASSING_SHARE, _PASSING_TIME = 0.6, 0.4
_TRUSTS, _TRUST_SAMPLES = np.linspace(0, 1, 11), 10
_ERROR_SAMPLES, _ERROR_PRIOR = 16, 5.0
_ARRAYS = ("columns", "weights", "relevance", "centres", "coefficients", "variances")
_NUMBERS = ("intercept", "noise", "spacing", "stride", "day", "composite")


@dataclass(frozen=True)
class SoftSensor:
    """All its values are scaled."""

    columns: np.ndarray
    weights: np.ndarray  # [columns, widths]
    relevance: np.ndarray  # [columns]: its scale in the operating point, or 0 if it is no part of that
    centres: np.ndarray  # the operating points of the training samples
    coefficients: np.ndarray  # of the similarity to each of those
    variances: np.ndarray  # of each kind of kernel
    intercept: float
    noise: float
    spacing: float  # the usual steps between the samples that it reads
    stride: int  # it reads every so-manieth sample
    day: int  # the steps in a day, or 0 if the samples cannot show a daily pattern
    composite: int  # the steps that one sample stands for

    @property
    def n_parameters(self) -> int:
        return self.weights.size + self.relevance.size + self.coefficients.size + self.variances.size + 2

    @property
    def history(self) -> int:
        return self._memory + int(WIDTHS[-1]) + self.composite

    def estimate(self, data: ModelInputs, target: int, origins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The target at each origin, and the size of the error to expect."""
        known = origins - (delay := data.schema.delays[target])
        rows = np.flatnonzero(~np.isnan(data.labels[: max(known.max() + 1, 0), target]))
        firsts, stops = rows.searchsorted(known - self._memory, "right"), rows.searchsorted(known, "right")
        windows: dict[range, list[int]] = {}
        for index, (first, stop) in enumerate(zip(firsts.tolist(), stops.tolist(), strict=True)):
            windows.setdefault(range(stop - 1, first - 1, -self.stride)[:_RECENT_SAMPLES][::-1], []).append(index)
        read = np.array(sorted(set().union(*windows)), int)
        (samples, fitted), (now, values) = (self._regress(data, each) for each in (rows[read], origins))
        results, sizes = data.labels[rows[read], target].astype(float), np.empty(len(origins))
        for window, indices in windows.items():
            own, at = read.searchsorted(window), np.array(indices)
            values[at], sizes[at] = self._corrected(
                samples.take(own), fitted[own], results[own], now.take(at), values[at], delay
            )
        return values, sizes

    def _regress(self, data: ModelInputs, rows: np.ndarray) -> tuple[Points, np.ndarray]:
        states = operating_points(
            means := trailing_means(data.inputs, self.columns, rows, self.composite), self.relevance
        )
        linear = self.intercept + np.einsum("rcw,cw->r", means, self.weights)
        return Points(rows, states), linear + similarity(states, self.centres) @ self.coefficients

    def _corrected(
        self, samples: Points, fitted: np.ndarray, results: np.ndarray, now: Points, values: np.ndarray, delay: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """A Gaussian process on the regression's errors at the recent samples."""
        count, white = len(results), (1 - _PASSING_SHARE) * self.noise
        both, levels = Points(*map(np.concatenate, zip(samples, now, strict=True))), np.concatenate([fitted, values])
        apart = np.abs(both.rows[:, None] - both.rows) / self.spacing
        shares = np.r_[_KEPT_SIMILARITY, np.ones(len(self.variances) - 1)]
        covariance = np.tensordot(shares * self.variances, kernels(both, self.spacing, self.day), 1)
        covariance += _GAIN_VARIANCE * np.outer(levels, levels) * np.exp(-apart / _GAIN_TIME)
        covariance += _PASSING_SHARE * self.noise * np.exp(-apart / _PASSING_TIME) + white * np.eye(len(apart))
        if not count:
            return values, np.sqrt(covariance.diagonal())
        steps = sudden_steps(covariance[:count, :count], errors := results - fitted, _STEP).cumsum()
        since = np.r_[steps, np.full(len(values), steps[-1])]
        covariance += np.minimum.outer(since, since)
        past, cross = covariance[:count, :count], covariance[:count, count:]
        doubts = outlier_variances(np.linalg.inv(past), errors, _OUTLIER)
        factor = np.linalg.cholesky(past + np.diag(doubts))
        whitened = np.linalg.solve(factor, np.column_stack([errors, cross]))
        surprises, cross = whitened[:, 0], whitened[:, 1:]
        estimates, variances = values + surprises @ cross, covariance.diagonal()[count:] - np.square(cross).sum(axis=0)

        # Where the tags have lately said less than the last result did, the estimate stays nearer to that.
        believed = results - doubts * np.linalg.solve(factor.T, surprises)
        trust = _trust(np.diff(believed), (surprises * factor.diagonal() - results + believed)[1:])
        overdue = ((now.rows - delay - samples.rows[-1]) / self.spacing - 1).clip(0)
        estimates += (1 - trust) * np.exp(-overdue / 3) * (believed[-1] - estimates)
        fading = np.exp(-np.arange(count)[::-1] / _ERROR_SAMPLES)
        sizes = np.abs(surprises) / np.sqrt(2 / np.pi)
        # Errors are only ever seen a whole interval after a result, so a fresher one is trusted to help half as much.
        variances = np.maximum(variances, (variances + np.median(factor.diagonal()) ** 2) / 2)
        usual = np.sqrt(variances) * (fading @ sizes + _ERROR_PRIOR) / (fading.sum() + _ERROR_PRIOR)
        return estimates, np.hypot(usual, results[-1] - believed[-1])  # the last result may yet be borne out

    @property
    def _memory(self) -> int:
        return int(min(1.25 * _RECENT_SAMPLES * self.spacing, _LONGEST_MEMORY))

    def to_state(self) -> State:
        return {key: getattr(self, key) for key in (*_ARRAYS, *_NUMBERS)}

    @classmethod
    def from_state(cls, state: State, schema: TableSchema) -> Self:
        return cls(*(state[key] for key in (*_ARRAYS, *_NUMBERS)))


def operating_points(means: np.ndarray, relevance: np.ndarray) -> np.ndarray:
    used = np.flatnonzero(relevance)
    return (means[:, used][..., STATE_WIDTHS] * relevance[used, None]).reshape(
        len(means), len(used) * len(STATE_WIDTHS)
    )


def _trust(changes: np.ndarray, errors: np.ndarray) -> float:
    """How much of a predicted change to believe, by the `errors` with which the recent `changes` were predicted."""
    changes, predicted = changes[2:], (changes - errors)[2:]
    fading = np.exp(-np.arange(len(changes))[::-1] / _TRUST_SAMPLES)
    misses = np.abs(changes - _TRUSTS[:, None] * predicted) @ fading + 1e-9
    odds = np.exp(_TRUSTS - fading.sum() * np.log(misses / misses.min()))
    return min(1.1 * float(odds @ _TRUSTS / odds.sum()), 1.0) if len(changes) > 2 else 1.0
