"""Identifying each control: its range, its responses, and whether they can be trusted."""

from typing import NamedTuple

import numpy as np

from ..data.schema import TableSchema
from ..forecaster.control_stats import ControlStats
from ..forecaster.responses import BAND, Responses, response_lags, response_length
from ..utils.threads import parallel_map
from .feedback import Feedback, Structure
from .identifiability import reason_in_moves, reason_in_responses, step_test, usual_changes
from .knowledge import constrained, contradiction, declared_draws
from .loops import never_in_manual, rows_in_automatic, rows_in_manual, settled
from .signals import Signals
from .simulation import step_responses

_TRIM = 0.002  # the share at each end that may be faulty readings
_DISAGREEMENT = 3.0  # standard deviations


class Identified(NamedTuple):
    controls: dict[str, ControlStats]
    responses: Responses


class _Estimate(NamedTuple):
    """One control's responses, scaled."""

    draws: np.ndarray  # [targets, draws, lags]
    curvatures: np.ndarray  # [targets]
    reason: str | None  # why they cannot be trusted
    was_excited: bool  # something other than a fixed law moved the control


def identify(signals: Signals, structure: Structure, feedback: tuple[str, ...]) -> Identified:
    """`feedback` names the controls that answer the plant."""
    schema, lags = signals.schema, response_lags(signals.schema)
    estimates = _estimates(signals, structure, signals.controls, rows_in_automatic(signals))
    stats, bands, curvatures, contradictions = {}, [], [], never_in_manual(signals)
    for tag, control, estimate in zip(schema.controls, signals.controls, estimates, strict=True):
        estimate = _with_manual_tests(signals, structure, control, estimate)
        estimate, found = _with_declarations(signals, structure, control, estimate)
        contradictions += found
        stats[tag] = _control_stats(signals, control, tag in feedback, estimate.reason)
        trusted = estimate.reason is None  # or else it is taken to be run as usual, whatever the plan
        bands.append(trusted * np.quantile(estimate.draws[..., lags], [0.5, 0.5 - BAND / 2, 0.5 + BAND / 2], axis=1))
        curvatures.append(trusted * estimate.curvatures)

    center, spread = (each[signals.controls, None] for each in signals.preprocessor.statistics[:2])
    ranges = (np.array([(each.low, each.high) for each in stats.values()]) - center) / np.where(spread, spread, 1)
    curves, lower, upper = np.stack(bands, axis=1)
    applied = through_responses(schema, feedback)
    responses = Responses(
        schema, lags, curves, lower, upper, np.array(curvatures), ranges, applied, tuple(contradictions)
    )
    return Identified(stats, responses)


def through_responses(schema: TableSchema, feedback: tuple[str, ...]) -> tuple[str, ...]:
    """A direct model would learn feedback backwards, and could not be held to a declaration."""
    return tuple(tag for tag in schema.controls if tag in feedback or schema.responses.get(tag))


def _estimates(
    signals: Signals, structure: Structure, controls: list[int], allowed: np.ndarray | None
) -> list[_Estimate]:
    schema = signals.schema
    in_moves = {each: reason_in_moves(signals, structure, each, allowed) for each in signals.controls}
    # No plan can hold a control that is only known under its fixed law, so the others are identified with it at work.
    closed = [each for each, reason in in_moves.items() if reason and structure.feedback[each].answers]
    closed = [each for each in closed if not schema.responses.get(schema.columns[each])]

    def of_target(target: int) -> tuple[np.ndarray, np.ndarray]:
        return step_responses(signals, structure, target, response_length(schema), closed, allowed)

    by_target, found = parallel_map(of_target, range(len(signals.schema.targets))), []
    for control in controls:
        place = signals.controls.index(control)
        draws, curvatures = (np.array([each[place] for each in part]) for part in zip(*by_target, strict=True))
        reason = in_moves[control] or reason_in_responses(signals, structure, control, draws)
        found.append(_Estimate(draws, curvatures, reason, was_excited=not in_moves[control]))
    return found


def _with_manual_tests(signals: Signals, structure: Structure, control: int, estimate: _Estimate) -> _Estimate:
    """Time in manual is a test of a loop's output. It decides where the rest of the records fail, or disagree."""
    schema, tag = signals.schema, signals.schema.columns[control]
    manual, loop = rows_in_manual(signals, tag), schema.loop_of(tag)
    if manual is None or not loop or loop.output != tag or not (manual := settled(manual, 1)).any():
        return estimate
    opened = structure._replace(feedback=structure.feedback | {control: Feedback([], [], [], {})})
    (tested,) = _estimates(signals, opened, [control], manual)
    gaps = (tested.draws - np.median(estimate.draws, axis=1, keepdims=True))[..., : schema.horizon].mean(axis=2)
    disagree = (np.abs(gaps.mean(axis=1)) > _DISAGREEMENT * gaps.std(axis=1)).any()
    return tested if not tested.reason and (estimate.reason or disagree) else estimate


def _with_declarations(
    signals: Signals, structure: Structure, control: int, estimate: _Estimate
) -> tuple[_Estimate, list[str]]:
    """Also the contradictions. A control that is declared in full needs nothing of the records."""
    schema, tag, reason = signals.schema, signals.schema.columns[control], estimate.reason
    known, step, complete, found = schema.responses.get(tag, {}), schema.grid.length, 0, []
    if not (known and signals.spread[control]):  # no forecast reads a tag that never moved
        return estimate, []
    draws, curvatures = estimate.draws.copy(), estimate.curvatures.copy()
    for name, response in known.items():
        per_unit = signals.spread[target := schema.targets.index(name)] / signals.spread[control]
        fitted, declared = draws[target] * per_unit, declared_draws(response, draws[target].shape, step)
        if not reason and (text := contradiction(fitted, response, step)):
            found.append(f"For {name} and {tag}, the plant file {text}. The plant file is followed.")
        draws[target] = (
            declared if reason and declared is not None else constrained(fitted, response, step)
        ) / per_unit
        curvatures[target] *= not (response.gain or reason)  # a declared gain holds over the whole range
        complete += declared is not None
    if complete == len(schema.targets):
        reason = None
    elif reason and estimate.was_excited:
        reason = reason_in_responses(signals, structure, control, draws)
    return _Estimate(draws, curvatures, reason, estimate.was_excited), found


def _control_stats(signals: Signals, control: int, feedback: bool, reason: str | None) -> ControlStats:
    center, _, _, lowest, highest = (each[control] for each in signals.preprocessor.statistics)
    values = signals.table.iloc[:, control].to_numpy()
    values = values[valid] if (valid := (values >= lowest) & (values <= highest)).any() else np.array([center])
    low, high = np.quantile(values, [_TRIM, 1 - _TRIM], method="nearest")
    steps = np.abs(np.diff(values.clip(low, high)))
    rate = np.quantile(steps[steps > 0], 1 - _TRIM, method="lower") if steps.any() else 0.0
    stats = ControlStats(low=low, high=high, rate=rate, feedback=feedback)
    if reason is None:
        return stats
    refusal = {"step_test": step_test(signals, control), "usual_changes": usual_changes(signals, control)}
    return stats.model_copy(update={"unidentifiable_reason": reason, **refusal})
