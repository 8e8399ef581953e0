"""The checks on a model in production, and on the records that feed it."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from ..config import Monitoring
from ..data.flatlines import Flatlines
from ..data.preprocessing import Preprocessor
from ..data.sensor_faults import Verdict
from ..forecaster.distribution import OFF_SPEC, OFF_SPEC_BY_THEN, probability_columns
from ..forecaster.status import NOT_RUNNING, OK, Condition
from ..models.drift import DRIFT_ROWS
from ..utils.names import listing
from .backtest import Backtester, backtest
from .scores import coverage

MODEL_CHECKS, DATA_CHECKS = ("error", "coverage", "drift"), ("stale", "frozen")
_WINDOW_HORIZONS, _SHORTEST_WINDOW, _WINDOW_MEASUREMENTS = 4, 100, 40
_MIN_HORIZONS, _MIN_MEASUREMENTS = 2, 20
_STALE_STEPS = 3
_MISSED_CHANGES = 20
_NAMED_SHARE, _MAX_NAMED = 0.5, 5


class Check(NamedTuple):
    name: str
    state: Literal["ok", "alarm", "waiting"]
    message: str
    tags: tuple[str, ...] = ()  # what causes an alarm
    value: float | None = None


def window_start(backtester: Backtester, settings: Monitoring) -> pd.Timestamp:
    """The earliest origin whose forecast is scored."""
    horizon = backtester.schema.horizon
    waits = [np.diff(np.flatnonzero(backtester.table[tag].notna())) for tag in backtester.schema.targets]
    for_lab = horizon + _WINDOW_MEASUREMENTS * int(max(np.median(each) if len(each) else 1 for each in waits))
    steps = settings.window or max(_WINDOW_HORIZONS * horizon, _SHORTEST_WINDOW, for_lab)
    return max(backtester.table.index[max(backtester.recorded[-1] - steps, 0)], backtester.forecaster.fitted_until)


def check_forecasts(
    scored: pd.DataFrame | None, tested: pd.DataFrame, level: float, settings: Monitoring
) -> list[Check]:
    """Recent scored forecasts against the model's test forecasts, and against the interval's `level`."""
    horizon = int(tested["step"].max())
    if scored is None or not len(scored := _with_enough_measurements(scored, horizon)):
        wanted = f"{_MIN_MEASUREMENTS} measurements" + f" over {_MIN_HORIZONS * horizon} steps" * bool(horizon)
        return [Check(name, "waiting", f"needs forecasts with {wanted}") for name in ("error", "coverage")]
    return [_check_error(scored, tested, settings.error_limit), _check_coverage(scored, level, settings)]


def _with_enough_measurements(scored: pd.DataFrame, horizon: int) -> pd.DataFrame:
    """Errors within one horizon move together, so a shorter period would say little."""
    rows = scored.dropna(subset="actual")
    if not len(rows):
        return rows
    step = ((rows["time"] - rows["origin"]) / rows["step"].clip(lower=1)).min()
    times = rows.groupby("tag")["time"]
    long_enough = times.transform("max") - rows["origin"].min() >= _MIN_HORIZONS * horizon * step
    return rows[long_enough & (times.transform("nunique") >= _MIN_MEASUREMENTS)]


def _check_error(scored: pd.DataFrame, tested: pd.DataFrame, limit: float) -> Check:
    # The newest forecasts are measured only at their first, easiest steps; so are the errors they are compared with.
    usual = (tested["forecast"] - tested["actual"]).abs().groupby([tested["tag"], tested["step"]]).mean()
    sizes = scored.join(usual.rename("usual"), on=["tag", "step"]).dropna(subset="usual")
    sums = sizes.assign(error=(sizes["forecast"] - sizes["actual"]).abs()).groupby("tag")[["error", "usual"]].sum()
    if not len(sums):
        return Check("error", "waiting", "the test period measured none of these targets")
    ratios = (sums["error"] / (sums["usual"] + 1e-12)).sort_values(ascending=False)
    message = f"{ratios.index[0]} has {ratios.iloc[0]:.2f} times its test error (limit {limit:g})"
    return _check("error", message, ratios.index[ratios > limit], ratios.iloc[0])


def _check_coverage(scored: pd.DataFrame, level: float, settings: Monitoring) -> Check:
    shares, least = coverage(scored).sort_values(), level - settings.coverage_tolerance
    message = f"the {level:.0%} interval held {shares.iloc[0]:.0%} of {shares.index[0]} (limit {least:.0%})"
    return _check("coverage", message, shares.index[shares < least], shares.iloc[0])


def check_off_spec(backtester: Backtester, settings: Monitoring) -> list[Check]:
    """The forecast with no plan from the last record. There is no check unless a target has a spec."""
    if OFF_SPEC not in probability_columns(backtester.schema):
        return []
    table = backtest(backtester.forecaster, backtester.records, pd.DatetimeIndex([backtester.latest]), (), True)[0]
    if (status := table["status"].iloc[0]) in NOT_RUNNING:
        return [Check("off_spec", "ok", "the unit is not running")]
    chances, limit = (
        table.groupby("tag")[OFF_SPEC_BY_THEN].max().dropna().sort_values(ascending=False),
        settings.off_spec_chance,
    )
    own = table[table["tag"] == chances.index[0]]
    time = own["time"][own[OFF_SPEC_BY_THEN] > limit].min() if chances.iloc[0] > limit else own["time"].max()
    when = f"by {own['time'].max()}" if backtester.schema.horizon else f"at {time}"
    message = f"{chances.index[0]} has a {chances.iloc[0]:.0%} chance of being off spec {when} (limit {limit:.0%})"
    message += f", and passes the limit at {time}" * bool(backtester.schema.horizon and chances.iloc[0] > limit)
    message += f"; the forecast's status is {status}" * (status != OK)
    return [_check("off_spec", message, chances.index[chances > limit], chances.iloc[0])]


def check_drift(backtester: Backtester, settings: Monitoring) -> Check:
    detector, table = backtester.forecaster.drift, backtester.table
    if detector is None:
        return Check("drift", "waiting", "this model has no autoencoder")
    rows = backtester.recorded[backtester.screened.states[backtester.recorded] == 0][-DRIFT_ROWS:]
    table = table.mask(np.broadcast_to(backtester.screened.states[:, None] > 0, table.shape))
    if missing := DRIFT_ROWS - int((table.index[rows] > backtester.forecaster.fitted_until).sum()):
        return Check("drift", "waiting", f"needs {missing} more records since the fit")
    drift = detector.measure(_accepting_shifts(backtester, rows).prepare(table, rows[0]).inputs, rows - rows[0])
    message = (
        f"reconstruction error is {drift.score:.2f} times the top of its usual range (limit {settings.drift_limit:g})"
    )
    if drift.score <= settings.drift_limit:
        return Check("drift", "ok", message, (), drift.score)
    shares = pd.Series(drift.shares, backtester.schema.columns).nlargest(_MAX_NAMED)
    shares = shares[shares.cumsum() - shares < _NAMED_SHARE]
    causes = listing(f"{tag} {share:.0%}" for tag, share in shares.items())
    return _check("drift", f"{message}, from {causes}", shares.index, drift.score)


def _accepting_shifts(backtester: Backtester, rows: np.ndarray) -> Preprocessor:
    """Forecasts drop a value far out of range. If most of a tag's values are, that would hide the largest drift."""
    preprocessor, values = backtester.outcomes.preprocessor, backtester.table.to_numpy()[rows]
    statistics = preprocessor.statistics
    outside = (values < statistics.lowest) | (values > statistics.highest)
    shifted = outside.sum(axis=0) > (~np.isnan(values)).sum(axis=0) / 2
    lowest, highest = np.where(shifted, -np.inf, statistics.lowest), np.where(shifted, np.inf, statistics.highest)
    return replace(preprocessor, statistics=statistics._replace(lowest=lowest, highest=highest))


def check_stale(backtester: Backtester, now: pd.Timestamp, settings: Monitoring) -> Check:
    """The whole source against the clock, and each tag that the model depends on against its usual gaps."""
    schema, latest = backtester.schema, backtester.latest
    delays = np.delete(schema.delays, schema.planned_columns)
    usual = (_STALE_STEPS + int(delays.min())) * schema.grid.length
    limit = pd.Timedelta(settings.stale_after) if settings.stale_after else usual
    if now - latest > limit:
        hours = (now - latest) / pd.Timedelta("1h")
        hint = ". If its times are local and this machine's are not, set `timezone`" * (
            latest.tz is None and hours < 15 + limit / pd.Timedelta("1h")
        )
        return Check("stale", "alarm", f"the last measurement is from {latest}, more than {limit} ago{hint}")
    if backtester.screened.states.all():
        return Check("stale", "alarm", "the unit never runs in these records; check `running` and `exclude`")
    if backtester.screened.states[backtester.recorded[-1]]:
        return Check("stale", "ok", f"the unit is not running; the last record is from {latest}")
    forecaster, times = backtester.forecaster, backtester.table.index
    condition = Condition(forecaster.guard, backtester.screened, backtester.recorded[-1:], forecaster.watched)
    late = {}
    for column, good, verdict in zip(forecaster.watched, condition.good_rows[0], condition.verdicts[0], strict=True):
        rows = np.flatnonzero(backtester.screened.measurements.iloc[:, column].notna())
        usual_gap = np.quantile(np.diff(rows), 0.99) if len(rows) > 1 else 1
        running = np.count_nonzero(backtester.screened.states[good + 1 : backtester.recorded[-1] + 1] == 0)
        # An input at a new level is drift, which a new training may cure.
        is_reported = verdict == Verdict.FROZEN or (verdict == Verdict.BAD and column >= len(schema.targets))
        if not is_reported and (good < 0 or running > _STALE_STEPS * usual_gap + schema.delays[column]):
            late[schema.columns[column]] = f"since {times[good]}" if good >= 0 else "at all"
    message = f"no valid measurement of {listing(f'{tag} {since}' for tag, since in late.items())}"
    return _check("stale", message if late else f"the last measurement is from {latest}", list(late))


def check_frozen(backtester: Backtester) -> Check:
    """Planned tags are left out: a set point is meant to stand still."""
    schema = backtester.schema
    table = backtester.table[backtester.screened.states == 0]
    frozen = [
        tag for tag, column in table.items() if tag not in (*schema.planned, *schema.indicators) and _is_frozen(column)
    ]
    recent = backtester.screened.verdicts[backtester.recorded[-_MISSED_CHANGES:]]  # a dead sensor may jitter
    jitters = (recent == Verdict.FROZEN).all(axis=0) & (table.iloc[-_MISSED_CHANGES:].nunique() > 1)
    frozen += [tag for tag in table.columns[jitters] if tag not in frozen]
    frozen *= not backtester.screened.states[backtester.recorded[-1]]
    return _check("frozen", f"stuck at one value: {listing(frozen)}" if frozen else "no sensor is stuck", frozen)


def _is_frozen(column: pd.Series) -> bool:
    """It has missed many changes at its usual pace, and is not just at a value where it often rests."""
    values = column.dropna().to_numpy()
    flatlines = Flatlines.of(values)
    if len(flatlines.starts) < 2:
        return False
    longest_rest = flatlines.lengths[:-1][values[flatlines.starts[:-1]] == values[-1]].max(initial=0)
    return bool(flatlines.missed_changes(-1) >= _MISSED_CHANGES and flatlines.lengths[-1] > 2 * longest_rest)


def _check(name: str, message: str, causes: pd.Index | list[str], value: float | None = None) -> Check:
    return Check(
        name, "alarm" if len(causes) else "ok", message, tuple(causes), None if value is None else float(value)
    )
