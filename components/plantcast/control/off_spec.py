"""Keeping a plan's chance of going off spec under a bound."""

import numpy as np

from ..errors import ConfigError
from ..forecaster.context import ForecastContext
from .optimiser import Goals, Optimiser

_ROUNDS = 6
_PRIORITY = 100  # over the weightiest goal
_LEAST_CHANCE = 1e-4


def check_specs(context: ForecastContext) -> None:
    if not np.isfinite(context.schema.specs).any():
        raise ConfigError("`max_off_spec=` needs a spec. Set `spec: [LOW, HIGH]` for a target under `tags`.")


def plan_within_spec(
    optimiser: Optimiser, goals: Goals, move_cost: float, plan: np.ndarray, bound: float
) -> np.ndarray:
    """Each round keeps a quantile of every step inside the spec: a farther one, while the chance is too high."""
    context = optimiser.context
    specs, spread = context.schema.specs, context.forecaster.model.preprocessor.statistics.spread
    targets = np.flatnonzero(np.isfinite(specs).any(axis=0))
    weights = _PRIORITY * (goals.weights * spread[goals.targets]).max() / spread[targets]
    allowed, best, least = np.full(len(targets), bound), plan, _chances(context, plan)[targets].max()
    for _ in range(_ROUNDS):
        if least <= bound:
            break
        forecast, distribution = context.guarded(plan)[:3], context.variant(plan).intervals.distribution
        low, high = (
            np.column_stack(
                [
                    edges[target] + (forecast[0] - distribution.quantile(abs(side - share), *forecast))[0, :, target]
                    for target, share in zip(targets, allowed.clip(_LEAST_CHANCE, 0.49), strict=True)
                ]
            )
            for side, edges in enumerate(specs)
        )
        # A spec that is narrower than the uncertainty is best met in its middle.
        middle = np.where(low > high, (np.nan_to_num(low) / 2 + np.nan_to_num(high) / 2), np.nan)
        own = Goals(targets, np.fmin(low, middle), np.fmax(high, middle), weights)
        plan = optimiser.best_plan(goals.joined(own), move_cost)
        chances = _chances(context, plan)[targets]
        if chances.max() < least + 0.01:  # when the first steps cannot be helped, the later ones still are
            best, least = plan, chances.max()
        allowed = allowed * np.where(chances > bound, (0.8 * bound / np.maximum(chances, bound)).clip(0.2), 1)
    return best


def _chances(context: ForecastContext, plan: np.ndarray) -> np.ndarray:
    """[targets]: of being off spec at any time."""
    distribution = context.variant(plan).intervals.distribution
    return distribution.chances(context.schema.specs, *context.guarded(plan)[:3])[1][0, -1]
