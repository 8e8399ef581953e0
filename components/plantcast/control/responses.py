"""How the forecast answers a lasting step in each control."""

import numpy as np

from ..forecaster.situation import Situation

_STEP_SHARE = 0.25  # of the range that the control was trained on


def step_sizes(situation: Situation) -> np.ndarray:
    """[controls], in plant units."""
    return np.array([_STEP_SHARE * (seen.high - seen.low) for seen in situation.forecaster.model.controls.values()])


def step_responses(situation: Situation, plan: np.ndarray, controls: np.ndarray) -> np.ndarray:
    """[controls, horizon, targets]: the change in each forecast for one unit more of a control, from step 1 on.

    It is the slope over a step that lies round `plan`, inside the trained range as far as it can.
    """
    experience, sizes = list(situation.forecaster.model.controls.values()), step_sizes(situation)
    limits = situation.layout.limits[situation.layout.planned_columns]
    responses = np.zeros((len(controls), situation.layout.horizon, len(situation.layout.targets)))
    for response, control in zip(responses, controls, strict=True):
        if size := sizes[control]:
            seen, level = experience[control], plan[:, control].mean()
            down = np.clip(np.clip(size / 2, size - (seen.high - level), level - seen.low), 0, size)
            lower, upper = plan.copy(), plan.copy()
            lower[:, control] = (plan[:, control] - down).clip(*limits[control])
            upper[:, control] = (plan[:, control] - down + size).clip(*limits[control])
            response[:] = (situation.predict(upper).values - situation.predict(lower).values)[0] / size
    return responses
