"""Judging each reading against how its tag behaved in training. No verdict reads a later row."""

from enum import IntEnum

import numpy as np
import pandas as pd
from numba import njit
from scipy.ndimage import maximum_filter1d, median_filter, minimum_filter1d

from ..utils.numba_cache import compiled, read_only
from .flatlines import Flatlines
from .missing_codes import CUSTOMARY


class Verdict(IntEnum):
    GOOD = 0
    CONFIRMED = 1  # it bears out the surprising reading before it
    STILL = 2  # a control that always moved has stopped. It is used, as its loop may just be in manual.
    UNVERIFIED = 3  # a lasting level far from the trained range, which is used though no other tag bears it out
    UNCONFIRMED = 4  # surprising but possible. This and all later verdicts are passed over.
    FROZEN = 5
    BAD = 6


SENSOR_RULES = np.dtype(
    [
        (name, float)
        for name in (
            *("low", "high"),  # the trained range
            *("large_move", "largest_move"),  # from one reading to the next
            "usual_gap",  # in steps, between readings
            "frozen_after",  # equal readings in a row
            *("short_band", "long_band"),  # a live sensor goes further than this in so many readings
            *("zero_is_usual", "round_is_usual"),
        )
    ]
)
_CONTROL, _OBSERVED = 1, 3  # roles, which run: output, control, known, observed
FAR = 3.0  # widths of the trained range
_TRIM = 0.002
_FEWEST_REPEATS = 5
_FULL_SCALES = (1.0, 1.5, 2.0, 2.5, 5.0)
_SHORT, _LONG, _MAX_BAND_READINGS = 12, 48, 20_000
_CODES = np.array([*CUSTOMARY, -999.0, 32768.0, 65536.0])
# Factor and offset: Fahrenheit, kelvin, powers of ten, psi, and rates by the minute, hour or day.
_UNITS = np.array(
    [(1.8, 32), (1, 273.15), *((factor, 0) for factor in (10, 100, 1e3, 1e4, 1e6, 14.5038, 24, 60, 3600))]
)
_helper = njit(error_model="numpy")


def fit_sensor_rules(values: np.ndarray, is_target: bool, is_control: bool) -> tuple[float, ...]:
    """One tag's rules, from its values with NaN where there is none. The records may hold faults themselves."""
    rows = np.flatnonzero(~np.isnan(values))
    values, gap = values[rows], np.quantile(np.diff(rows), 0.995, method="higher") if len(rows) > 1 else np.inf
    if is_control and len(rows) > 1 and np.median(np.diff(rows)) > 1:
        gap = np.inf  # it is stored on change, and may not change for any length of time
    if len(values) < 20 or values.min() == values.max():
        return unknown_sensor(*((values.min(), values.max()) if len(values) else (0, 0)))

    runs, zero_is_usual = Flatlines.of(values), _zero_is_usual(values, is_target)
    may_rest = is_control and len(runs.lengths) < 0.9 * len(values)
    longest_rest = np.quantile(runs.lengths, 0.997, method="higher")
    frozen_after = np.inf if may_rest else max(_FEWEST_REPEATS, 3 * longest_rest + 1)
    # A tag that saturates comes to its limit by an ordinary move. One that fails or is shut down jumps there.
    entries = np.abs(np.diff(values[runs.starts], prepend=values[0]))
    is_live = np.repeat((runs.lengths < frozen_after) | (entries <= np.quantile(entries, 0.98)), runs.lengths)
    is_live |= (values == 0) | is_control
    kept = values[is_live & ((values != 0) | zero_is_usual) & ~np.isin(values, _CODES[_CODES < -200])]
    kept = kept[~_is_dropout(kept) | (kept == 0)]
    if len(kept) < 20 or kept.min() == kept.max():
        return unknown_sensor(values.min(), values.max())

    low, high = np.quantile(kept, [_TRIM, 1 - _TRIM], method="nearest")
    low, high = (low, high) if low < high else (kept.min(), kept.max())
    moves = np.abs(np.diff(kept.clip(2 * low - high, 2 * high - low)))
    large, largest = np.quantile(moves[moves > 0], [0.99, 0.999], method="higher")
    least = [0.0 if may_rest else _band(kept[-_MAX_BAND_READINGS:], count) for count in (_SHORT, _LONG)]
    round_is_usual = np.mean(kept[:500] % 1 == 0) > 0.2
    return low, high, large, 2 * largest, gap, frozen_after, *least, zero_is_usual, round_is_usual


def unknown_sensor(low: float, high: float, large_move: float = np.inf) -> tuple[float, ...]:
    """The rules of a tag of which little but its range is known."""
    moves, never_frozen = (large_move, max(high - low, 2 * large_move)), (np.inf, 0, 0)
    return low, high, *moves, np.inf, *never_frozen, low <= 0 <= high, True


def _zero_is_usual(values: np.ndarray, is_target: bool) -> bool:
    """As on a pump that is often off. Where zero is far from all other values, it takes more to show that."""
    if not (is_zero := values == 0).any():
        return False
    low, high = np.quantile(values[~is_zero], [0.01, 0.99])
    if max(low, -high) > high - low:
        episodes = np.count_nonzero(np.diff(is_zero, prepend=False) & is_zero)
        return bool(is_zero.mean() > (0.15 if is_target else 0.05) and episodes >= 3)
    return bool(low <= 0 <= high or median_filter(is_zero, 3).mean() > _TRIM)


def _is_dropout(values: np.ndarray) -> np.ndarray:
    """One number that keeps turning up for a reading or two, well outside the levels at which the tag stays."""
    if len(values) < 100:
        return np.zeros(len(values), bool)
    low, high = np.quantile(median_filter(values[-_MAX_BAND_READINGS:], 7), [_TRIM, 1 - _TRIM])
    levels, counts = np.unique(values[np.abs(values - values.clip(low, high)) > (high - low) / 2], return_counts=True)
    return np.isin(values, levels[(counts >= 5) & (counts > 0.2 * counts.sum())]) & (high > low)


def _band(values: np.ndarray, count: int) -> float:
    if len(values) < 10 * count:
        return 0.0
    ranges = (maximum_filter1d(values, count) - minimum_filter1d(values, count))[count:-count]
    # Calm periods differ more from one to the next on a tag whose activity varies much.
    calm, usual = np.quantile(ranges, [0.01, 0.5])
    return float(0.35 * calm * calm / (usual or 1))


def judge_readings(
    table: pd.DataFrame, rules: np.ndarray, limits: np.ndarray, role_ends: np.ndarray, running: np.ndarray
) -> np.ndarray:
    """[rows, columns] of verdicts. `role_ends` are the columns at which the outputs, controls and known tags end."""
    return _judge(read_only(table.to_numpy().T), rules, limits, role_ends, running).T


@compiled(error_model="numpy")
def _judge(
    tags: np.ndarray, rules: np.ndarray, limits: np.ndarray, role_ends: np.ndarray, running: np.ndarray
) -> np.ndarray:
    unusual, verdicts = np.zeros(tags.shape[1], np.int64), np.zeros(tags.shape, np.int8)
    for index, rule in enumerate(rules):
        for row, value in enumerate(tags[index]):
            if (value < rule.low or value > rule.high) and _is_unusual(value, rule):
                unusual[row] += 1
    for index, rule in enumerate(rules):
        if rule.high > rule.low:
            role = int(np.count_nonzero(index >= role_ends))
            _judge_tag(tags[index], rule, limits[index], role, running, unusual, 1 + len(rules) // 50, verdicts[index])
    return verdicts


@_helper
def _judge_tag(
    values: np.ndarray,
    rule: np.record,
    limits: np.ndarray,
    role: int,
    running: np.ndarray,
    unusual: np.ndarray,
    witnesses: int,
    verdicts: np.ndarray,
) -> None:
    was_suspect, unverified = False, False
    good, good_row, previous, repeats, doubted, verified = np.nan, 0, np.nan, 0, 0, False
    short_from, short, long_from, long, is_control = np.nan, 0, np.nan, 0, role == _CONTROL
    low, high = max(rule.low, limits[0]), min(rule.high, limits[1])
    for row, value in enumerate(values):
        if not running[row]:
            good, doubted, short_from, long_from = np.nan, 0, np.nan, np.nan
        if np.isnan(value) or not running[row]:
            continue
        repeats = repeats + 1 if value == previous else 1
        # For how many readings it has stayed within each band round an earlier one.
        short_from, short = (short_from, short + 1) if abs(value - short_from) < rule.short_band else (value, 1)
        long_from, long = (long_from, long + 1) if abs(value - long_from) < rule.long_band else (value, 1)
        is_still = repeats >= rule.frozen_after or short >= _SHORT or long >= _LONG
        if low <= value <= high and abs(value - good) <= rule.large_move and not is_still:
            good, good_row, previous, doubted = value, row, value, 0  # as nearly all readings are
            verified = unverified = was_suspect = False
            continue
        move = abs(value - good) / np.sqrt(max((row - good_row) / rule.usual_gap, 1))  # NaN with no good value yet
        outside, verdict = _outside(value, rule), Verdict.GOOD
        lasts = doubted > 0 and not abs(value - previous) >= abs(value - good)
        # A live sensor does not repeat itself, unless it is coarse.
        is_live = is_control or repeats == 1 or rule.frozen_after > 2 * _FEWEST_REPEATS
        is_jump = move > rule.largest_move
        is_abrupt = outside > (0.5 if value else 0.1) or not move <= rule.large_move
        is_suspect = is_abrupt and _looks_faulty(value, rule, outside, is_control)
        is_suspect = is_suspect or (was_suspect and lasts and (outside > 0.1 or repeats > 1))
        # A level outside the range is in doubt if the tag jumped there, and not if it came there step by step.
        is_out = outside > FAR or (outside > (1 if is_control else 0.25) and (is_jump or lasts or unverified))
        if not limits[0] <= value <= limits[1] or (outside > 0.5 * (value > 0) and _is_code(value)):
            verdict = Verdict.BAD
        elif is_out or is_suspect:
            goes_on = move <= rule.largest_move and not (is_suspect or lasts)
            if not (goes_on or (lasts and is_live and doubted > (is_suspect or outside > FAR))):
                verdict = Verdict.BAD if is_suspect or (role and outside > FAR) else Verdict.UNCONFIRMED
            elif not (goes_on and verified):
                verified = unusual[row] - _is_unusual(value, rule) >= witnesses and (is_control or value != 0)
                alone = Verdict.BAD if is_suspect or role == _OBSERVED else Verdict.UNVERIFIED
                verdict = Verdict.CONFIRMED if verified else alone
        elif (is_jump and not is_control) or (outside > 0.5 and move > rule.large_move):
            verdict = Verdict.CONFIRMED if lasts and is_live else Verdict.UNCONFIRMED
        was_suspect, unverified = is_suspect and verdict == Verdict.BAD, verdict == Verdict.UNVERIFIED
        if verdict < Verdict.FROZEN and is_still and not _may_rest(value, rule):
            if not is_control:
                verdict = Verdict.FROZEN
            elif verdict < Verdict.STILL:
                verdict = Verdict.STILL
        verdicts[row], previous = verdict, value
        if verdict < Verdict.UNCONFIRMED:
            good, good_row, doubted, verified = value, row, 0, verified and outside > 0
        else:
            doubted = doubted + 1 if lasts else 1


@_helper
def _outside(value: float, rule: np.record) -> float:
    """In widths of the trained range."""
    return max(rule.low - value, value - rule.high, 0) / (rule.high - rule.low)


@_helper
def _is_unusual(value: float, rule: np.record) -> bool:
    """Whether it can bear out another tag's new level."""
    outside = _outside(value, rule)
    return 0.25 < outside < np.inf and not _is_code(value) and not _looks_faulty(value, rule, outside, False)


@_helper
def _is_code(value: float) -> bool:
    return bool(np.abs(_CODES - value).min() < 1e-3 or abs(value) > 1e30)


@_helper
def _looks_faulty(value: float, rule: np.record, outside: float, is_control: bool) -> bool:
    """Zero or nearly, a full scale, an impossible sign, or a usual value in another unit."""
    if value == 0:
        return not rule.zero_is_usual and (outside > 0 or not is_control)
    if outside > 0.1 and (value < 0 <= rule.low or abs(value) < 0.1 * rule.low):
        return True
    if outside < (FAR if is_control or rule.round_is_usual else 0.25):
        return outside > 1 and not is_control and _is_converted(value, rule)
    is_round = abs(value) >= 10 and abs(value) / 10 ** np.floor(np.log10(abs(value))) in _FULL_SCALES
    return is_round or (outside > 1 and _is_converted(value, rule))


@_helper
def _is_converted(value: float, rule: np.record) -> bool:
    for factor, offset in _UNITS:
        # On a lab tag, or one that spans a wide ratio, a real excursion would fit the smaller conversions too.
        if offset > 100 or factor >= 1e3 or (rule.high < 2 * rule.low and rule.usual_gap < 4):
            for converted in ((value - offset) / factor, value * factor + offset):
                if _outside(converted, rule) < 0.1 and abs(converted) > 0.02 * (rule.high - rule.low):
                    return True
    return False


@_helper
def _may_rest(value: float, rule: np.record) -> bool:
    """Where it saturates, or is switched off."""
    at_an_end = min(abs(value - rule.low), abs(value - rule.high)) < 0.02 * (rule.high - rule.low)
    return at_an_end or (value == 0 and rule.zero_is_usual > 0)
