from functools import cache

import numpy as np
import pandas as pd
import pytest

import loops
import plantcast
from guard_plants import FITTED, KEYS, plain
from plantcast.errors import ConfigError, DataError
from plantcast.evaluation.backtest import Backtester
from plantcast.evaluation.monitoring import check_drift, check_frozen, check_stale
from plantcast.training.preprocessing import split_table
from plants import QUICK, make_area, make_table, train

STOPS = [slice(500, 600), slice(1500, 1560), slice(1850, 1900), slice(2300, 2380)]
RUNNING = plain().assign(u=lambda records: records["u"] + 10)


def stopped(values, noise=0.0):
    records = RUNNING.copy()
    for rows in STOPS:
        records.iloc[rows] = values + noise * np.random.default_rng(0).normal(size=records.iloc[rows].shape)
    return records


@cache
def model():
    return train(stopped(0)[:FITTED], **KEYS)


@pytest.mark.parametrize(
    "records", [stopped(0), stopped([20, 0, 25], 0.02), stopped([20, 9.5, 25])], ids=["zero", "cold", "flat"]
)
def test_shutdowns_are_found_with_no_key(records):
    note = split_table(make_table(records, area := make_area(**KEYS)), area).findings[0]
    assert "4 shutdown(s)" in note and f"to {records.index[599]}" in note


def test_shutdowns_stay_out_of_the_fit_the_scores_and_the_trained_range():
    forecaster = model().forecaster
    assert forecaster.controls["u"].low > 8.9
    assert forecaster.model.preprocessor.statistics.spread[0] < 1.5
    assert model().summary.test_forecasts["actual"].min() > 45 and model().scores["test_relative_mae"] < 0.3
    assert model().recommend("y=0", records=RUNNING).plan["u"].min() > 8.9


def test_while_the_unit_is_down_the_status_says_so_and_no_alarm_fires():
    records = stopped(0)[:2360]
    table, notes = model().forecast(records=records)
    assert set(table["status"]) == {"shutdown"} and f"down since {records.index[2300]}" in notes[0]
    assert table["forecast"].eq(0).all() and table["upper"].min() > 45
    with pytest.raises(DataError, match="has been down"):
        model().recommend("y=50", records=records)
    backtester, settings = Backtester(model().forecaster, records), make_area().monitoring
    scored = backtester.backtest(backtester.origins_since(records.index[2250]))
    assert (scored["forecast"] - scored["actual"]).abs().max() < 2
    checks = (
        check_drift(backtester, settings),
        check_stale(backtester, records.index[-1], settings),
        check_frozen(backtester),
    )
    assert [check.state for check in checks] == ["ok"] * 3
    assert set(model().forecast(records=stopped(0)[:2400]).table["status"]) == {"ok"}


def test_one_record_of_zeros_is_a_fault_and_no_shutdown():
    table = model().forecast(records=stopped(0)[:2301]).table
    assert set(table["status"]) == {"bad_reading"} and table["forecast"].min() > 45


def test_running_exclude_and_settle():
    records = RUNNING.assign(
        **{"feed rate": np.where(np.arange(2500) % 500 < 460, 30.0, 8.0) + np.sin(np.arange(2500))}
    )
    keys = {"running": "`Feed rate` > 20 and T > 0", "settle": "5h", "exclude": [["2024-01-03", "2024-01-04"]]}
    fitted = train(records[:FITTED], **KEYS, **keys)
    rows = [47, 48, 95, 96, 2459, 2460]
    rows += [999, 1000, 1004, 1005]
    table = fitted.backtest(records.index[rows], records=records, allow_fitted=True).table
    assert table.groupby("origin")["status"].first()[records.index[rows]].tolist() == [
        *("ok", "excluded", "excluded", "ok", "ok", "shutdown"),
        *("shutdown", "settling", "settling", "ok"),
    ]
    with pytest.raises(ConfigError, match=r"no tag 'fed' for `running`"):
        split_table(make_table(records, area := make_area(**KEYS, running="fed > 1")), area)


def test_a_trip_does_not_spoil_a_response():
    case = loops.make(loops.set_points)
    for first in (900, 2100):
        case.records.iloc[first : first + 60] = np.random.default_rng(0).normal([0, 5], [0, 0.05], (60, 2))
    found = loops.identified(case)
    assert found.stats.feedback and loops.response_error(found.curve, case.response) < 0.15


def test_the_ramps_of_a_shutdown_stay_out_of_the_trained_range():
    load = np.interp(np.arange(2500) % 900, [400, 424, 480, 504], [1, 0, 0, 1])
    dataset = split_table(make_table(RUNNING.mul(load, axis=0), area := make_area(**KEYS)), area)
    assert dataset.table["u"].min() > 8 and dataset.guard.sensors["low"][1] > 8.5


def test_a_mode_that_is_stored_on_change_can_say_when_the_unit_runs():
    records = RUNNING.assign(mode=pd.Series({RUNNING.index[0]: "RUN", RUNNING.index[2400]: "Trip"}))
    fitted = plantcast.fit(records[:FITTED], **KEYS | QUICK, running="mode == 'run'", progress=False)
    assert [fitted.forecast(records=records[:stop]).table["status"][0] for stop in (2400, 2405)] == ["ok", "shutdown"]
