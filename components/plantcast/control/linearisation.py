"""The forecast's step response to each control."""

import numpy as np

from ..forecaster.context import ForecastContext

_STEP_SHARE = 0.25  # of the range that the control was trained on


def step_sizes(context: ForecastContext) -> np.ndarray:
    """[controls], in plant units."""
    return np.array([_STEP_SHARE * (stats.high - stats.low) for stats in context.forecaster.controls.values()])


def step_responses(context: ForecastContext, plan: np.ndarray, controls: np.ndarray) -> np.ndarray:
    """[controls, horizon, targets]: the change in each forecast for one unit more of a control, from step 1 on.

    It is the slope over a step that lies round `plan`, inside the trained range as far as it can.
    """
    ranges, sizes = list(context.forecaster.controls.values()), step_sizes(context)
    limits = context.schema.limits[context.schema.planned_columns]
    responses = np.zeros((len(controls), context.schema.horizon, len(context.schema.targets)))
    for response, control in zip(responses, controls, strict=True):
        if size := sizes[control]:
            stats, level = ranges[control], plan[:, control].mean()
            down = np.clip(np.clip(size / 2, size - (stats.high - level), level - stats.low), 0, size)
            lower, upper = plan.copy(), plan.copy()
            lower[:, control] = (plan[:, control] - down).clip(*limits[control])
            upper[:, control] = (plan[:, control] - down + size).clip(*limits[control])
            response[:] = (context.predict(upper).values - context.predict(lower).values)[0] / size
    return responses
