"""Step responses from the one-step models of a target and its predictors, which are simulated together.

A mediator, such as a tray temperature between steam and purity, then moves with the control. A disturbance does not.
"""

from typing import NamedTuple

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from .equation import DRAWS, Input, fit_equation
from .feedback import Structure
from .signals import Signals, lag_edges

_MIN_SAMPLES = 10
_WRAPPED = 1e-8  # the damping that keeps a response which never settles from wrapping round the transform


class StepResponses(NamedTuple):
    """Of one target, in deviations of the target for one of the control."""

    draws: np.ndarray  # [controls, draws, lags + 1]
    curvatures: np.ndarray  # [controls]


def step_responses(
    signals: Signals, structure: Structure, target: int, lags: int, closed: list[int], allowed: np.ndarray | None
) -> StepResponses:
    """Other planned tags stand still, but for the controls in `closed` loops. `allowed` marks the rows to fit on."""
    controls, tags = signals.controls, [target, *structure.predictors[target], *closed]
    stepped = [column for column in controls if column not in closed]
    simulated = [column for column in tags if column in closed or column not in signals.planned]
    simulated = [column for column in simulated if signals.samples(column, allowed).usable.sum() >= _MIN_SAMPLES]
    if target not in simulated or not stepped:
        unknown = np.random.default_rng(0).normal(size=(len(controls), DRAWS, 1))
        return StepResponses(unknown.repeat(lags + 1, axis=2), np.zeros(len(controls)))

    size = next_fast_len(2 * lags + 2, real=True)
    damping = _WRAPPED ** (np.arange(lags + 1) / size)
    between = np.zeros((DRAWS, size // 2 + 1, len(simulated), len(simulated)), np.complex128)
    driven = np.zeros((*between.shape[:3], len(controls)), np.complex128)
    curvatures = np.zeros((len(simulated), len(controls)))
    for row, column in enumerate(simulated):
        sources, is_target = [*stepped, *(each for each in tags if each != column)], column == target
        inputs = [_input(signals, structure, each, column, lags, each in stepped, is_target) for each in sources]
        equation = fit_equation(signals.samples(column, allowed), inputs, lags, both_forms=is_target)
        # Each equation has draws of its own, but opposite pairs stay together.
        order = np.random.default_rng(row).permutation(np.arange(DRAWS).reshape(-1, 2)).ravel()
        for source, weights in zip([*sources, column], [*equation.inputs, equation.own], strict=True):
            if source in stepped:
                driven[:, :, row, controls.index(source)] = rfft(weights[order] * damping, size)
            elif source in simulated:
                between[:, :, row, simulated.index(source)] = rfft(weights[order] * damping, size)
        curvatures[row, np.isin(controls, stepped)] = equation.curvatures[: len(stepped)]

    # [draws, frequencies, tags, controls]: what reaches the target by way of each tag's equation
    to_target = np.linalg.solve((np.eye(len(simulated)) - between).swapaxes(2, 3), np.eye(len(simulated), 1))
    paths = (irfft(to_target * driven, size, axis=1)[:, : lags + 1] / damping[:, None, None]).cumsum(axis=1)
    typical = np.median(paths, axis=0)
    linear, squared = typical.sum(axis=1), (typical * curvatures).sum(axis=1)
    curvature = (linear * squared).sum(axis=0) / (np.square(linear).sum(axis=0) + 1e-30)
    return StepResponses(paths.sum(axis=2).transpose(2, 0, 1), curvature.clip(-0.5, 0.5))


def _input(
    signals: Signals, structure: Structure, source: int, column: int, lags: int, is_stepped: bool, is_target: bool
) -> Input:
    """A source has a term for the same step only where it cannot be the effect."""
    if feedback := structure.feedback.get(source):
        at_once = is_stepped and (column in feedback.moves_at_once or not feedback.answers)
    else:
        at_once = source in signals.planned
    edges = lag_edges(int(not at_once), lags, 1.2 if is_stepped and is_target else 1.4)
    return Input(signals.filled(source), edges, is_control=is_stepped, optional=not is_target)
