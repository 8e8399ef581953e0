"""The checks on a model in production, and on the records that feed it."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from ..config import Monitoring
from ..data.preprocessing import Preprocessor
from ..names import listing
from .drift import DRIFT_ROWS, measure_drift
from .hindsight import Hindsight
from .scores import coverage

MODEL_CHECKS, DATA_CHECKS = ("error", "coverage", "drift"), ("stale", "frozen")
_WINDOW_HORIZONS, _SHORTEST_WINDOW, _WINDOW_MEASUREMENTS = 4, 100, 40
_FEWEST_HORIZONS, _FEWEST_MEASUREMENTS = 2, 20
_STALE_STEPS = 3
_MISSED_CHANGES = 20
_NAMED_SHARE, _MOST_NAMED = 0.5, 5


class Check(NamedTuple):
    name: str
    state: Literal["ok", "alarm", "waiting"]
    message: str
    tags: tuple[str, ...] = ()  # what causes an alarm
    value: float | None = None


def window_start(present: Hindsight, settings: Monitoring) -> pd.Timestamp:
    """The earliest origin whose forecast is scored."""
    horizon = present.layout.horizon
    waits = [np.diff(np.flatnonzero(present.table[tag].notna())) for tag in present.layout.targets]
    for_lab = horizon + _WINDOW_MEASUREMENTS * int(max(np.median(each) if len(each) else 1 for each in waits))
    steps = settings.window or max(_WINDOW_HORIZONS * horizon, _SHORTEST_WINDOW, for_lab)
    return max(present.table.index[max(present.recorded[-1] - steps, 0)], present.forecaster.fitted_until)


def check_forecasts(
    judged: pd.DataFrame | None, tested: pd.DataFrame, level: float, settings: Monitoring
) -> list[Check]:
    """Recent judged forecasts against the model's test forecasts, and against the interval's `level`."""
    horizon = int(tested["step"].max())
    if judged is None or not len(judged := _with_enough_measurements(judged, horizon)):
        wanted = f"{_FEWEST_MEASUREMENTS} measurements over {_FEWEST_HORIZONS * horizon} steps"
        return [Check(name, "waiting", f"needs forecasts with {wanted}") for name in ("error", "coverage")]
    return [_check_error(judged, tested, settings.error_limit), _check_coverage(judged, level, settings)]


def _with_enough_measurements(judged: pd.DataFrame, horizon: int) -> pd.DataFrame:
    """Errors within one horizon move together, so a shorter stretch would say little."""
    rows = judged.dropna(subset="actual")
    if not len(rows):
        return rows
    step = ((rows["time"] - rows["origin"]) / rows["step"]).min()
    times = rows.groupby("tag")["time"]
    long_enough = times.transform("max") - rows["origin"].min() >= _FEWEST_HORIZONS * horizon * step
    return rows[long_enough & (times.transform("nunique") >= _FEWEST_MEASUREMENTS)]


def _check_error(judged: pd.DataFrame, tested: pd.DataFrame, limit: float) -> Check:
    # The newest forecasts are measured only at their first, easiest steps; so are the errors they are held against.
    usual = (tested["forecast"] - tested["actual"]).abs().groupby([tested["tag"], tested["step"]]).mean()
    sizes = judged.join(usual.rename("usual"), on=["tag", "step"]).dropna(subset="usual")
    sums = sizes.assign(error=(sizes["forecast"] - sizes["actual"]).abs()).groupby("tag")[["error", "usual"]].sum()
    if not len(sums):
        return Check("error", "waiting", "the test period measured none of these targets")
    ratios = (sums["error"] / (sums["usual"] + 1e-12)).sort_values(ascending=False)
    message = f"{ratios.index[0]} has {ratios.iloc[0]:.2f} times its test error (limit {limit:g})"
    return _check("error", message, ratios.index[ratios > limit], ratios.iloc[0])


def _check_coverage(judged: pd.DataFrame, level: float, settings: Monitoring) -> Check:
    shares, least = coverage(judged).sort_values(), level - settings.coverage_tolerance
    message = f"the {level:.0%} interval held {shares.iloc[0]:.0%} of {shares.index[0]} (limit {least:.0%})"
    return _check("coverage", message, shares.index[shares < least], shares.iloc[0])


def check_drift(present: Hindsight, settings: Monitoring) -> Check:
    reference, table = present.forecaster.model.drift, present.table
    if reference is None:
        return Check("drift", "waiting", "this model has no autoencoder")
    rows = present.recorded[-DRIFT_ROWS:]
    if missing := DRIFT_ROWS - int((table.index[rows] > present.forecaster.fitted_until).sum()):
        return Check("drift", "waiting", f"needs {missing} more records since the fit")
    drift = measure_drift(reference, _believing_shifts(present, rows).prepare(table, rows[0]).inputs, rows - rows[0])
    message = f"reconstruction error is {drift.score:.2f} times the usual top (limit {settings.drift_limit:g})"
    if drift.score <= settings.drift_limit:
        return Check("drift", "ok", message, (), drift.score)
    shares = pd.Series(drift.shares, present.layout.columns).nlargest(_MOST_NAMED)
    shares = shares[shares.cumsum() - shares < _NAMED_SHARE]
    causes = listing(f"{tag} {share:.0%}" for tag, share in shares.items())
    return _check("drift", f"{message}, from {causes}", shares.index, drift.score)


def _believing_shifts(present: Hindsight, rows: np.ndarray) -> Preprocessor:
    """Forecasts hold back a value far out of range. Where most of a tag's are, that would hide the largest drift."""
    preprocessor, values = present.preprocessor, present.table.to_numpy()[rows]
    statistics = preprocessor.statistics
    outside = (values < statistics.lowest) | (values > statistics.highest)
    shifted = outside.sum(axis=0) > (~np.isnan(values)).sum(axis=0) / 2
    lowest, highest = np.where(shifted, -np.inf, statistics.lowest), np.where(shifted, np.inf, statistics.highest)
    return replace(preprocessor, statistics=statistics._replace(lowest=lowest, highest=highest))


def check_stale(present: Hindsight, now: pd.Timestamp, settings: Monitoring) -> Check:
    """The whole source against the clock, and each target against its own habit."""
    layout, latest = present.layout, present.latest
    delays = np.delete(layout.delays, layout.planned_columns)
    usual = (_STALE_STEPS + int(delays.min())) * layout.grid.length
    limit = pd.Timedelta(settings.stale_after) if settings.stale_after else usual
    if now - latest > limit:
        return Check("stale", "alarm", f"the last measurement is from {latest}, more than {limit} ago")
    measured = ~np.isnan(present.preprocessor.measurements(present.table.to_numpy(), len(layout.targets)))
    late = []
    for tag, column, delay in zip(layout.targets, measured.T, layout.delays, strict=False):
        rows = np.flatnonzero(column)
        usual_gap = np.quantile(np.diff(rows), 0.99) if len(rows) > 1 else 1
        if not len(rows) or present.recorded[-1] - rows[-1] > _STALE_STEPS * usual_gap + delay:
            late.append(tag)
    message = f"no valid measurement lately of {listing(late)}" if late else f"the last measurement is from {latest}"
    return _check("stale", message, late)


def check_frozen(present: Hindsight) -> Check:
    """Planned tags are left out: a set point is meant to stand still."""
    layout = present.layout
    frozen = [tag for tag, column in present.table.items() if tag not in layout.planned and _is_frozen(column)]
    return _check("frozen", f"stuck at one value: {listing(frozen)}" if frozen else "no sensor is stuck", frozen)


def _is_frozen(column: pd.Series) -> bool:
    """It has missed many changes at its usual pace, and is not just at a value where it often rests."""
    values = column.dropna().to_numpy()
    starts = np.concatenate([[0], np.flatnonzero(np.diff(values)) + 1])
    if len(starts) < 2:
        return False
    run, earlier = len(values) - starts[-1], np.diff(starts)
    longest_rest = earlier[values[starts[:-1]] == values[-1]].max(initial=0)
    return bool(run / earlier.mean() >= _MISSED_CHANGES and run > 2 * longest_rest)


def _check(name: str, message: str, causes: pd.Index | list[str], value: float | None = None) -> Check:
    return Check(
        name, "alarm" if len(causes) else "ok", message, tuple(causes), None if value is None else float(value)
    )
