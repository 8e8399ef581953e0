"""The shape of a forecast's errors beyond its interval: quantiles, and the chance of being off spec."""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, stdtrit

from ..data.schema import TableSchema
from ..models.linear.features import fitted_steps
from ..utils.state import State

OFF_SPEC, OFF_SPEC_BY_THEN = "p_off_spec", "p_off_spec_by_then"
_SCORES = np.linspace(-2.5, 2.5, 21)  # the normal scores at which a shape is kept
_PRIOR = stdtrit(6, ndtr(_SCORES))
_SKEW_WORTH = 30  # the independent errors that earn half of the skew that they show
_PERIODS = 6
_PATHS = 2000
_CORRELATIONS = list(product((0.5, 0.25, 1, 0.1, 2, 4), (0, 1, 4, 16, 64), (0.3, 0, 0.6, 0.9)))
_MIN_PAIRS = 20
_ARRAYS = ("shapes", "memory", "noise", "resolution")


class ErrorDistribution(NamedTuple):
    """Over the steps, the errors' normal scores are a Markov chain plus noise."""

    level: float
    shapes: np.ndarray  # [targets, scores]: the error at each normal score
    memory: np.ndarray  # [steps, targets]: the chain's correlation with the step before
    noise: np.ndarray  # [steps, targets]: the share of the variance that no other step has
    resolution: np.ndarray  # [targets]: what measurements are rounded to, or 0

    @classmethod
    def fit(cls, level: float, errors: np.ndarray, widths: np.ndarray, actual: np.ndarray) -> "ErrorDistribution":
        """`errors` [origins, steps, targets] are in half widths, whose usual sizes are `widths` [steps, targets]."""
        targets = errors.transpose(2, 0, 1)
        memory, noise = np.array([_fit_chain(*each) for each in zip(targets, widths.T, strict=True)]).transpose(1, 2, 0)
        return cls(
            level,
            np.array([_fit_shape(each, level) for each in targets]),
            memory,
            noise,
            np.array(list(map(_resolution, actual.T))),
        )

    @classmethod
    def assumed(cls, level: float, widths: np.ndarray) -> "ErrorDistribution":
        return cls.fit(level, nothing := np.empty((0, *widths.shape)), widths, nothing)

    def edges(self) -> np.ndarray:
        """[2, targets]: the sizes of the errors at the interval's lower and upper end."""
        score = ndtri(0.5 + self.level / 2)
        return np.abs([_extended(np.array([-score, score]), _SCORES, shape) for shape in self.shapes]).T

    def quantile(self, share: float, values: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        """The arrays are [..., targets]. It passes through the forecast and both bounds, however those were widened."""
        errors = np.array([_extended(ndtri(np.array(share)), _SCORES, shape) for shape in self.shapes])
        below, above = self.edges()
        return values + errors * np.where(errors > 0, (upper - values) / above, (values - lower) / below)

    def scores(self, limits: np.ndarray, values: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        """The normal score of each target's limit: the inverse of `quantile`."""
        gaps, (below, above) = limits - values, self.edges()
        with np.errstate(over="ignore"):
            errors = gaps / (np.where(gaps > 0, (upper - values) / above, (values - lower) / below) + 1e-300)
        by_target = [
            _extended(errors[..., target].clip(-1e6, 1e6), shape, _SCORES) for target, shape in enumerate(self.shapes)
        ]
        return np.stack(by_target, axis=-1)

    def chances(self, spec: np.ndarray, *forecast: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of being outside `spec` [2, targets] at each step, and at any step up to it: [origins, steps, targets]."""
        low, high = (self.scores(limits, *forecast) for limits in self._before_rounding(spec))
        at_step = (ndtr(low) + ndtr(-high)).round(6)
        by_then = np.zeros_like(at_step)
        for target in np.flatnonzero(np.isfinite(spec).any(axis=0)) if at_step.shape[1] > 1 else ():
            paths = _paths(self.memory[:, target], self.noise[:, target])
            for origin, (least, most) in enumerate(zip(low[..., target, None], high[..., target, None], strict=True)):
                is_off = np.logical_or.accumulate((paths < least) | (paths > most))
                by_then[origin, :, target] = np.count_nonzero(is_off, axis=1) / _PATHS
        # Sampling must not take it past what the steps' own chances allow.
        return at_step, by_then.clip(np.maximum.accumulate(at_step, axis=1), at_step.cumsum(axis=1)).round(6)

    def _before_rounding(self, spec: np.ndarray) -> np.ndarray:
        """A result that is rounded to its limit is on spec."""
        outward, unit = np.array([[-1], [1]]), np.where(self.resolution, self.resolution, 1)
        return np.where(self.resolution, outward * (np.floor(outward * spec / unit + 1e-6) + 0.5) * unit, spec)

    def to_state(self) -> State:
        return {"level": self.level, **{key: getattr(self, key).tolist() for key in _ARRAYS}}

    @classmethod
    def from_state(cls, state: State) -> "ErrorDistribution":
        return cls(state["level"], *(np.array(state[key]) for key in _ARRAYS))


def probability_columns(schema: TableSchema) -> list[str]:
    has_spec = np.isfinite(schema.specs).any()
    return [OFF_SPEC, OFF_SPEC_BY_THEN] * bool(has_spec) + [f"q{share:g}" for share in schema.quantiles]


def with_probabilities(
    table: pd.DataFrame, schema: TableSchema, distribution: ErrorDistribution, bounds: np.ndarray
) -> pd.DataFrame:
    """Whole forecasts, with the columns that `spec` and `quantiles` ask for. `bounds` [2, targets] are physical."""
    if not (names := probability_columns(schema)):
        return table
    shape = -1, schema.steps, len(schema.targets)
    forecast = [schema.as_modelled(table[name].to_numpy().reshape(shape)) for name in ("forecast", "lower", "upper")]
    least, most = np.fmin(bounds[0], forecast[1]), np.fmax(bounds[1], forecast[2])
    columns = [
        schema.in_plant_units(distribution.quantile(share, *forecast).clip(least, most)) for share in schema.quantiles
    ]
    if (has_spec := np.isfinite(schema.specs).any(axis=0)).any():
        # No value lies beyond a spec that is also a physical bound.
        spec = np.where(
            [schema.specs[0] <= bounds[0], schema.specs[1] >= bounds[1]], [[-np.inf], [np.inf]], schema.specs
        )
        columns = [np.where(has_spec, each, np.nan) for each in distribution.chances(spec, *forecast)] + columns
    return table.assign(**{name: values.ravel() for name, values in zip(names, columns, strict=True)})


def _extended(points: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
    """Interpolation that goes on in a straight line at both ends."""
    first, last = ((ys[one] - ys[other]) / (xs[one] - xs[other]) for one, other in ((0, 2), (-1, -3)))
    return np.interp(points, xs, ys) + first * np.minimum(points - xs[0], 0) + last * np.maximum(points - xs[-1], 0)


def _resolution(actual: np.ndarray) -> float:
    values = np.unique(actual[~np.isnan(actual)])
    unit = float(f"{np.diff(values).min():.3g}") if len(values) > 2 else 0.0
    return unit if unit and np.allclose(values / unit, (values / unit).round(), rtol=0, atol=1e-3) else 0.0


def _fit_shape(errors: np.ndarray, level: float) -> np.ndarray:
    """It is scaled so that the interval holds `level` of them."""
    edge, measured = ndtri(0.5 + level / 2), errors[~np.isnan(errors)]
    shape = _PRIOR / _extended(edge, _SCORES, _PRIOR)
    if len(measured) < _MIN_PAIRS or not np.ptp(measured):
        return shape
    seen = np.quantile(measured, ndtr(_SCORES)) - np.median(measured)
    count = min(len(measured), len(errors)) / np.sqrt(errors.shape[1])  # neighbouring forecasts share errors
    shape += (seen - shape) * count / (count + _SKEW_WORTH)
    inner = np.abs(_extended(np.array([-edge, edge]), _SCORES, shape)).min()
    shape += np.clip(_lasting_median(measured), -inner / 2, inner / 2)
    below, above = np.abs(_extended(np.array([-edge, edge]), _SCORES, shape))
    return shape * max(np.quantile(np.where(measured > 0, measured / above, -measured / below), level), 1e-6)


def _lasting_median(errors: np.ndarray) -> float:
    """One period's bias does not last. What all periods share does, as when skewed errors pull a fit to one side."""
    medians = np.array(list(map(np.median, np.array_split(errors, _PERIODS))))
    return float(medians.mean() ** 3 / (medians.mean() ** 2 + 2 * medians.var(ddof=1) / _PERIODS + 1e-30))


def _fit_chain(errors: np.ndarray, widths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The option that best gives the errors' correlations. The first is a random walk with some noise."""
    steps = fitted_steps(len(widths))
    seen = np.nan_to_num(pd.DataFrame(errors[:, steps - 1]).rank().corr(min_periods=_MIN_PAIRS).to_numpy(), nan=np.inf)
    is_pair = np.isfinite(seen) & ~np.eye(len(steps), dtype=bool)
    first_share = np.nan_to_num((widths[0] / (widths + 1e-300)).clip(0, 1) ** 2, nan=1)

    def misfit(option: tuple[float, float, float]) -> float:
        decay, offset, noise = option
        clock, kept = decay * np.log(steps + offset), np.sqrt(1 - noise * first_share[steps - 1])
        return float(np.square((np.outer(kept, kept) * np.exp(-np.abs(clock[:, None] - clock)) - seen)[is_pair]).sum())

    decay, offset, noise = min(_CORRELATIONS, key=misfit)
    every = np.arange(1, len(widths) + 1) + offset
    return ((every - 1) / every) ** decay * (every > every[0]), noise * first_share


@cache
def _draws(steps: int) -> np.ndarray:
    half = np.random.default_rng(0).standard_normal((2, steps, _PATHS // 2), np.float32)
    return np.concatenate([half, -half], axis=2)


def _paths(memory: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """[steps, paths] of normal scores. They are the same at each call, and so is a forecast."""
    chain, white = _draws(len(memory)).copy()
    for step, kept in enumerate(memory[1:], 1):
        chain[step] = kept * chain[step - 1] + np.sqrt(1 - kept**2) * chain[step]
    shares = noise.astype(np.float32)[:, None]
    return np.sqrt(1 - shares) * chain + np.sqrt(shares) * white
