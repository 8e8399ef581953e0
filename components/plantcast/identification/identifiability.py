"""Why the records cannot show a control's response, if they cannot, and the step test that would."""

import numpy as np

from ..forecaster.control_stats import UsualChange
from ..models.linear.features import fitted_steps
from ..utils.names import listing
from .feedback import Structure, gain_in_fit
from .signals import Signals, lag_edges, lag_sums, lags_of, residuals

_MIN_MOVES = 3
_MIN_RANGE = 0.002  # of the control's level
_MIN_OWN_SHARE = 0.02  # of the variance of its moves
_FAST = 0.35  # the share of a response that has come after one step
_AT_ONCE = 0.08  # and the share that may have come within the step
_WIDE = 0.25  # the standard deviation of a response, as a share of it
_NEGLIGIBLE = 0.1  # deviations of a target, for one of a control
_PLAIN = 12.0  # as a normal deviate
_TEST_MOVES = 8
_USUAL_SHARE, _USUAL_MARGIN = 0.999, 1.2


def reason_in_moves(signals: Signals, structure: Structure, control: int, allowed: np.ndarray | None) -> str | None:
    """From how the control was moved. `allowed` marks the rows to judge by."""
    moves, samples = signals.moves(control), signals.samples(control, allowed)
    values, rows = signals.filled(control), samples.rows[samples.usable]
    level = abs(signals.preprocessor.statistics.center[control])
    if (
        not len(rows)
        or np.ptp(values[rows]) * signals.spread[control] <= _MIN_RANGE * level
        or _count_moves(values[rows]) < _MIN_MOVES
    ):
        return "it barely moved"
    feedback, names = structure.feedback[control], signals.schema.columns
    if signals.rests(control):
        rows = np.union1d(rows, np.flatnonzero(moves * (True if allowed is None else allowed)))
    unexplained = _unexplained(signals, control, rows, [], [])
    partners = list(_partners(signals, control, rows))
    if partners and _unexplained(signals, control, rows, partners, partners) < _MIN_OWN_SHARE * unexplained:
        return f"it only ever moved in a fixed ratio to {listing(names[each] for each in partners)}"
    others = [*feedback.answers, *partners]
    if (
        feedback.answers
        and _unexplained(signals, control, rows, others, [*feedback.answers_at_once, *partners])
        < _MIN_OWN_SHARE * unexplained
    ):
        return (
            f"it was only ever moved by a fixed law, in answer to {listing(names[each] for each in feedback.answers)}"
        )
    return None


def reason_in_responses(signals: Signals, structure: Structure, control: int, draws: np.ndarray) -> str | None:
    """From the responses that were fitted: [targets, draws, lags], scaled."""
    schema, feedback = signals.schema, structure.feedback[control]
    declared = schema.responses.get(schema.columns[control]) or schema.loop_of(schema.columns[control])
    draws = draws[..., : max(schema.horizon, 8)]
    curves = np.median(draws, axis=1)
    sizes, deviations = np.abs(curves).mean(axis=1), draws.std(axis=1).mean(axis=1)
    clear = deviations < _WIDE * sizes
    for target, bounds in feedback.effects_at_once.items():
        is_tested = signals.rests(control) and target in feedback.moves_at_once
        if target < len(schema.targets) and clear[target] and not is_tested:
            full = curves[target, np.abs(curves[target]).argmax()]
            if curves[target, 1] / full > _FAST and max(np.divide(bounds, full)) > _AT_ONCE:
                return f"it acts on {schema.targets[target]} within one step, so cause and effect share each record"
    if clear.any():
        return None
    if sources := listing(schema.columns[each] for each in feedback.answers):
        return f"it moved in answer to {sources}, and too little on its own"
    if (deviations < _NEGLIGIBLE).all() or (not declared and _has_direct_effect(signals, structure, control)):
        return None
    return "it moved too little for its effect to stand out from noise"


def _has_direct_effect(signals: Signals, structure: Structure, control: int) -> bool:
    """Whether it clearly moves a target in any way. A direct model can follow a curve that no step response does."""
    values, edges = signals.filled(control), lag_edges(0, signals.schema.horizon, 2.5)
    hinges = [np.maximum(values, knot) for knot in np.unique(np.quantile(values, np.arange(6) / 6))]
    others = [each for each in signals.controls if each != control and not structure.feedback[each].answers]
    for target in range(len(signals.schema.targets)):
        samples = signals.samples(target)
        past = lags_of(signals, rows := samples.rows[samples.usable], target, others)
        both = np.hstack([past, *(lag_sums(each, rows, edges) for each in hinges)])
        if len(rows) > 3 * both.shape[1] and gain_in_fit(samples.changes[samples.usable], past, both) > _PLAIN:
            return True
    return False


def step_test(signals: Signals, control: int) -> str:
    """Two deviations of the control stay within what the plant has seen, and about match the target's own swings."""
    schema, tag = signals.schema, signals.schema.columns[control]
    level, limits = abs(signals.preprocessor.statistics.center[control]), np.ptp(schema.limits[control])
    size = min(max(2 * signals.spread[control], 0.02 * (limits if np.isfinite(limits) else level)) or 1, limits / 2)
    size_text, wait = f"{float(f'{size:.2g}'):g} {schema.rules(tag).unit}".strip(), max(schema.horizon, 8)
    return (
        f"Run a step test: with any loop on {tag} in manual, move it alone {_TEST_MOVES} times, up and down by "
        f"about {size_text}, holding each for {wait} steps ({_TEST_MOVES * wait} steps of {schema.step} in all). "
        "Then train again, and name any such loop's `mode` under `loops`."
    )


def usual_changes(signals: Signals, control: int) -> list[UsualChange]:
    """Of the control itself, and of what is left of it beside the planned tags that it moves with."""
    names, partners = signals.schema.columns, _partners(signals, control, np.arange(len(signals.table)))
    found = []
    for weights in [{control: 1.0}] + [{control: 1.0} | {each: -share for each, share in partners.items()}] * bool(
        partners
    ):
        series = np.sum([weight * signals.filled(column) for column, weight in weights.items()], axis=0)
        steps = fitted_steps(signals.schema.horizon).clip(max=len(series) - 1)
        largest = [np.quantile(np.abs(series[step:] - series[:-step]), _USUAL_SHARE) for step in steps]
        largest = (_USUAL_MARGIN * np.maximum.accumulate(largest) + 0.01) * signals.spread[control] + 1e-9
        per_unit = {
            names[column]: weight * (signals.spread[control] or 1) / (signals.spread[column] or 1)
            for column, weight in weights.items()
        }
        found.append(UsualChange(weights=per_unit, largest=largest.tolist()))
    return found


def _count_moves(values: np.ndarray) -> int:
    """Each tenth of the range that it travels counts as a move, as does a jump of any greater size."""
    least, rest, count = np.ptp(values) / 10, values[0], 0
    for value in values.tolist():
        if abs(value - rest) >= least:
            rest, count = value, count + 1
    return count


def _partners(signals: Signals, control: int, rows: np.ndarray) -> dict[int, float]:
    """The other planned tags that move with it, and the share of their moves that it makes."""
    moves, others = signals.moves(control)[rows], [each for each in signals.planned if each != control]
    if not others or not moves.any():
        return {}
    theirs = np.column_stack([signals.moves(each)[rows] for each in others])
    shares = np.linalg.lstsq(theirs, moves, rcond=1e-3)[0]
    matters = np.abs(shares) * np.linalg.norm(theirs, axis=0) > 0.1 * np.linalg.norm(moves)
    if not matters.any() or np.count_nonzero(moves) < 2 * np.count_nonzero(matters):
        return {}
    return dict(
        zip(np.compress(matters, others).tolist(), np.linalg.lstsq(theirs[:, matters], moves)[0].tolist(), strict=True)
    )


def _unexplained(signals: Signals, control: int, rows: np.ndarray, past: list[int], present: list[int]) -> float:
    """The variance of its moves that is left by its own past, and by the past and the present of these columns."""
    inputs = np.column_stack([lags_of(signals, rows, control, past), *(signals.moves(each)[rows] for each in present)])
    return float(np.square(residuals(signals.moves(control)[rows], inputs)).sum() / max(len(rows) - inputs.shape[1], 1))
