"""Which controls answer the plant: a Granger test on later moves, and a test of direction within one step."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import chi2, norm

from ..data.preprocessing import Preprocessor
from ..data.schema import TableSchema
from ..utils.threads import parallel_map
from .screening import predictors
from .signals import Signals, lag_sums, lags_of, residuals

_SURE, _LIKELY = 4.5, 3.0  # as standard normal deviates
_LIKELY_SHARE = 0.035  # of the variance of a control's moves
_STRONG_CORRELATION, _TIED_CORRELATION = 0.2, 0.95
_LASTS, _GROWS = 0.4, 1.25  # a later effect, as a multiple of that within the step
_JUMP = 6.0  # in median moves
_MIN_ROWS = 12


class Feedback(NamedTuple):
    """How one control is moved. The lists hold columns."""

    answers: list[int]  # tags that it follows, sooner or later
    answers_at_once: list[int]  # those of them that it follows within the step
    moves_at_once: list[int]  # tags that follow it within the step
    effects_at_once: dict[int, tuple[float, float]]  # on the tags that it follows: the least and most that it may be


class Structure(NamedTuple):
    predictors: list[list[int]]  # by target
    feedback: dict[int, Feedback]  # by the control's column


def find_feedback(table: pd.DataFrame, preprocessor: Preprocessor) -> tuple[Structure, tuple[str, ...]]:
    """How the tags bear on each other, and the names of the controls that answer the plant."""
    signals = Signals(table, preprocessor)
    structure = _find_structure(signals, preprocessor.prepare(table).inputs)
    found = zip(signals.schema.controls, structure.feedback.values(), strict=True)
    return structure, tuple(tag for tag, feedback in found if _answers(signals.schema, tag, feedback))


def _find_structure(signals: Signals, inputs: np.ndarray) -> Structure:
    schema, targets = signals.schema, range(len(signals.schema.targets))
    in_loops = {tag for loop in schema.loops.values() for tag in loop.tags}
    excluded = {column for column, tag in enumerate(schema.columns) if tag in in_loops and tag not in schema.targets}
    picked = parallel_map(lambda target: predictors(signals, inputs, target, excluded), targets)
    sources = sorted({*targets, *(column for each in picked for column in each)})
    tests = _Tests(signals, {source: picked[source] if source in targets else [] for source in sources})
    return Structure(picked, dict(zip(signals.controls, parallel_map(tests.of, signals.controls), strict=True)))


def _answers(schema: TableSchema, control: str, found: Feedback) -> bool:
    """The plant file has the last word. A loop's output answers the plant, and so does a set point in manual."""
    if (declared := schema.rules(control).feedback) is not None:
        return declared
    return bool(found.answers or ((loop := schema.loop_of(control)) and (loop.output == control or loop.mode)))


class _Tests:
    def __init__(self, signals: Signals, sources: dict[int, list[int]]) -> None:
        self.signals, self.sources, self.innovations = signals, sources, cache(self._innovations)

    def of(self, control: int) -> Feedback:
        """A control that seldom moves is also tested on its moves alone, where feedback stands out more."""
        signals, found, samples = self.signals, Feedback([], [], [], {}), self.signals.samples(control)
        others, trials = [column for column in signals.controls if column != control], []
        for rows in [np.flatnonzero(signals.moves(control))] * signals.rests(control) + [samples.rows[samples.usable]]:
            if np.count_nonzero(signals.moves(control)[rows]) >= _MIN_ROWS:
                trials.append((rows, lags_of(signals, rows, control, others)))
        at_once = list(trials)
        if trials and not signals.rests(control):
            # The effect of a few jumps can cancel the feedback in all the small moves, so those are tested alone too.
            sizes = np.abs(signals.moves(control)[trials[-1][0]])
            at_once.append((trials[-1][0][small := sizes <= _JUMP / 2 * np.median(sizes)], trials[-1][1][small]))
        for source in self.sources if trials else ():
            lagged = any(self._predicts_moves(source, control, *each) for each in trials)
            correlation = max(self._correlation_at_once(source, control, *each) for each in at_once)
            direction = self._direction(source, control, correlation, lagged) if correlation else 0
            if lagged or direction < 0:
                found.answers.append(source)
            if direction:
                (found.moves_at_once if direction > 0 else found.answers_at_once).append(source)
        found.effects_at_once.update({each: self._effect_at_once(each, control, *trials[-1]) for each in found.answers})
        return found

    def _effect_at_once(self, source: int, control: int, rows: np.ndarray, basis: np.ndarray) -> tuple[float, float]:
        """A jump far larger than a loop's usual moves was set from outside, so what comes with it is its effect."""
        moves, innovations = residuals(self.signals.moves(control)[rows], basis), self.innovations(source)[rows]
        if np.count_nonzero(jumps := (np.abs(moves) > _JUMP * np.median(np.abs(moves))) & (innovations != 0)) < 5:
            return -np.inf, np.inf
        moves, innovations = moves[jumps], innovations[jumps]
        slope = moves @ innovations / (moves @ moves)
        margin = 2 * np.linalg.norm(moves * (innovations - slope * moves)) / (moves @ moves)
        return slope - margin, slope + margin

    def _innovations(self, source: int) -> np.ndarray:
        """What the past cannot predict of each measurement, and zero at all other rows."""
        samples, found = self.signals.samples(source), np.zeros(len(self.signals.table))
        if len(rows := samples.rows[samples.usable]) >= _MIN_ROWS:
            past = lags_of(self.signals, rows, source, [*self.signals.controls, *self.sources[source]])
            errors = residuals(samples.changes[samples.usable], past)
            found[rows] = errors.clip(*np.quantile(errors, [0.001, 0.999]))
        return found

    def _predicts_moves(self, source: int, control: int, rows: np.ndarray, basis: np.ndarray) -> bool:
        delay = self.signals.schema.delays[source]
        edges = np.array([1, 2, 4, 8, 20, 64] if len(rows) > 60 else [1, 8, 64])
        edges = np.union1d(edges[edges <= delay], edges + max(delay - 1, 0))
        recorded = self.signals.moves(control)[rows]
        left = residuals(np.column_stack([recorded, lag_sums(self.innovations(source), rows, edges)]), basis)
        moves, past = left[:, 0], left[:, 1:]
        scores, freedom = past.T @ moves, max(len(rows) - basis.shape[1] - 1, 1)
        share = scores @ np.linalg.pinv(past.T @ past) @ scores / (moves @ moves + 1e-30)
        statistic = -(freedom - past.shape[1] / 2) * np.log(max(1 - share, 1e-12))
        if not (self.signals.rests(control) and recorded.all()):  # rough and calm periods would pass for a link
            statistic = min(statistic, scores @ np.linalg.pinv((past.T * moves**2) @ past) @ scores)
        deviate = norm.isf(chi2.sf(statistic, past.shape[1]))
        is_target = source < len(self.signals.schema.targets)
        return bool(deviate > _SURE or (is_target and deviate > _LIKELY and share > _LIKELY_SHARE))

    def _correlation_at_once(self, source: int, control: int, rows: np.ndarray, basis: np.ndarray) -> float:
        """Its size, between the control's move and the source's innovation; zero if it could be chance."""
        if np.count_nonzero(measured := self.innovations(source)[rows] != 0) < _MIN_ROWS + basis.shape[1]:
            return 0
        pair = np.column_stack([self.signals.moves(control), self.innovations(source)])[rows[measured]]
        products = (pair := residuals(pair, basis[measured])).prod(axis=1)
        correlation = abs(_correlation(pair))
        is_sure = correlation > _SURE / np.sqrt(len(pair) + _SURE**2)
        return correlation * (is_sure and abs(products.sum()) > _LIKELY * np.linalg.norm(products - products.mean()))

    def _direction(self, source: int, control: int, correlation: float, lagged: bool) -> int:
        """1 if the control moves the source within the step, -1 for the reverse, and 0 if neither shows."""
        signals, samples = self.signals, self.signals.samples(source)
        both = np.column_stack([signals.moves(control), self.innovations(source)])
        steps = min(max(signals.schema.horizon, 8), 48, len(both) // 10)
        rows = samples.rows[samples.usable & (samples.rows < len(both) - steps)]
        others = [each for each in signals.controls if each != control]
        later = [lag_sums(signals.filled(each), rows + steps, np.array([0, steps])) for each in (control, source)]
        past = lags_of(signals, rows, control, [source, *others])
        move, innovation, moved_later, later_on = residuals(np.column_stack([both[rows], *later]), past).T
        # A correction pushes the other way, so the rest of the same move has the opposite effect later on.
        own, left = residuals(np.column_stack([move, later_on]), innovation[:, None]).T
        corrects = np.sign(move @ innovation) * (own @ left) < -_LIKELY * np.linalg.norm(own * left)
        # An effect lasts while the control stays moved, and mostly grows. What a control only follows does neither.
        growth = (move @ (innovation + later_on)) / (move @ innovation) * (move @ move) / (move @ (move + moved_later))
        evidence, is_target = _causal_evidence(move, innovation), source < len(signals.schema.targets)
        if source in signals.planned:
            return -1 if correlation > _STRONG_CORRELATION and evidence < _LIKELY else 0
        if correlation < _STRONG_CORRELATION:
            return (-1 if is_target else 0) if corrects else int(evidence > _LIKELY)
        if corrects or (is_target and growth < _LASTS):
            return -1
        moved = signals.moves(control)[rows] != 0
        jumps_with_it = signals.rests(control) and innovation[moved].var() > 2 * innovation[~moved].var()
        is_white = np.corrcoef(signals.filled(control)[rows], signals.filled(control)[rows - 1])[0, 1] < 0.5
        # Otherwise the control could be just a better measurement of the target than the target's own record is.
        is_a_test = not is_target or jumps_with_it or is_white or growth > _GROWS
        if evidence > _LIKELY * (1 if is_a_test else 3):
            return 1
        # A curved response leaves errors that rise with the move, and then the evidence leans the wrong way.
        if lagged or correlation > _TIED_CORRELATION or evidence < -_LIKELY * (3 if is_target else 1):
            return -1
        return 1 if is_a_test and ((is_target and jumps_with_it) or self._drives(control, source)) else -1

    def _drives(self, control: int, source: int) -> bool:
        """Whether the control's past adds to the source's own in predicting it."""
        samples = self.signals.samples(source)
        rows, changes = samples.rows[samples.usable], samples.changes[samples.usable]
        alone, both = (lags_of(self.signals, rows, source, others) for others in ([], [control]))
        return gain_in_fit(changes, alone, both) > _SURE


def gain_in_fit(values: np.ndarray, fewer: np.ndarray, more: np.ndarray) -> float:
    """How much better `more` columns explain `values` than `fewer` do, as a normal deviate."""
    ratio = (residuals(values, fewer).var() + 1e-30) / (residuals(values, more).var() + 1e-30)
    return float(norm.isf(chi2.sf((len(values) - more.shape[1]) * np.log(ratio), more.shape[1] - fewer.shape[1])))


def _correlation(pair: np.ndarray) -> float:
    return float(pair[:, 0] @ pair[:, 1] / (np.sqrt(np.square(pair).sum(axis=0).prod()) + 1e-30))


def _causal_evidence(cause: np.ndarray, effect: np.ndarray) -> float:
    """Above zero if `cause` is the likelier cause, as a normal deviate. Gaussian signals give none either way.

    It is the likelihood ratio of Hyvarinen and Smith (2013): a cause is independent of what it leaves unexplained.
    """
    correlation = _correlation(np.column_stack([cause, effect]))
    cause, effect = cause / (cause.std() + 1e-30), effect / (effect.std() + 1e-30)
    ratios = (
        _log_density(cause)
        + _log_density(effect - correlation * cause)
        - _log_density(effect)
        - _log_density(cause - correlation * effect)
    )
    return float(ratios.sum() / np.sqrt(len(ratios) * ratios.var() + 25))


def _log_density(values: np.ndarray) -> np.ndarray:
    """Of each value, under a mixture of two centred normal distributions that is fitted to them all."""
    squares, shares = values**2, np.array([[0.8], [0.2]])
    variances = squares.mean() * np.array([[0.3], [3.0]]) + 1e-30
    for _ in range(15):
        densities = shares * np.exp(-squares / (2 * variances)) / np.sqrt(variances) + 1e-300
        members = densities / densities.sum(axis=0)
        shares = members.mean(axis=1, keepdims=True)
        variances = (members @ squares)[:, None] / (len(values) * shares) + 1e-3 * squares.mean() + 1e-30
    return np.log(densities.sum(axis=0))
