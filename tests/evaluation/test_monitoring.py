from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from plantcast.config import Monitoring
from plantcast.evaluation import monitoring
from plantcast.evaluation.backtest import Backtester
from plants import forecast, saved_and_loaded
from production import RECORDS, strong

SETTINGS = Monitoring()


def present(records=RECORDS):
    return Backtester(strong()[0], records.astype(float))


def changed(tag, rows, change):
    records = RECORDS.astype(float)
    records.loc[records.index[-rows:], tag] = change(records[tag][-rows:])
    return records


def forecast_checks(records):
    now = present(records)
    scored = now.backtest(now.origins_since(monitoring.window_start(now, SETTINGS)))
    return monitoring.check_forecasts(scored, strong()[1], 0.8, SETTINGS)


def test_a_steady_plant_raises_no_alarm():
    checks = [
        *forecast_checks(RECORDS),
        monitoring.check_drift(present(), SETTINGS),
        monitoring.check_stale(present(), RECORDS.index[-1], SETTINGS),
        monitoring.check_frozen(present()),
    ]
    assert [check.state for check in checks] == ["ok"] * 5


def test_outcomes_are_the_measurements_and_the_last_value_at_the_origin():
    now = present(RECORDS[:803])
    scored = now.backtest(RECORDS.index[[800]]).query("tag == 'level'")
    assert scored["step"].tolist() == [1, 2, 3, 4, 5, 6]
    np.testing.assert_array_equal(scored["actual"], [*RECORDS["level"][801:803], *[np.nan] * 4])
    assert set(scored["persistence"]) == {RECORDS["level"].iloc[800]}


def test_a_target_that_turns_wild_alarms_error_and_coverage():
    noise = np.random.default_rng(0).normal(0, 40, 100)
    error, coverage = forecast_checks(changed("level", 100, lambda level: level + noise))
    assert (error.state, error.tags[0], coverage.state, coverage.tags[0]) == ("alarm", "level") * 2


def test_records_that_the_model_was_fitted_on_are_never_scored():
    assert present(RECORDS[:705]).origins_since(RECORDS.index[0])[0] == RECORDS.index[699]
    assert [check.state for check in forecast_checks(RECORDS[:705])] == ["waiting"] * 2
    assert monitoring.check_drift(present(RECORDS[:705]), SETTINGS).message == "needs 25 more records since the fit"


@pytest.mark.parametrize("shift", [8, 1000])
def test_drift_names_the_tag_that_moved(shift):
    check = monitoring.check_drift(present(changed("feed", 40, lambda feed: feed + shift)), SETTINGS)
    assert (check.state, check.tags[0]) == ("alarm", "feed")


def test_the_autoencoder_is_stored_with_a_network_on_raw_tags_and_changes_no_forecast(tmp_path):
    forecaster, records = strong()[0], RECORDS.astype(float)
    assert forecaster.model.network.encoder is None
    loaded = saved_and_loaded(forecaster, tmp_path)
    assert monitoring.check_drift(Backtester(loaded, records), SETTINGS) == monitoring.check_drift(present(), SETTINGS)
    without = replace(forecaster, drift=None)
    pd.testing.assert_frame_equal(forecast(loaded, records).table, forecast(without, records).table)


@pytest.mark.parametrize(("hours", "stale_after", "state"), [(3, None, "ok"), (4, None, "alarm"), (4, "1D", "ok")])
def test_a_source_that_stops_is_stale(hours, stale_after, state):
    now = RECORDS.index[-1] + pd.Timedelta(hours=hours)
    assert monitoring.check_stale(present(), now, Monitoring(stale_after=stale_after)).state == state


def test_a_plan_written_ahead_does_not_make_the_source_fresh():
    records = RECORDS.astype(float)
    records.loc[records.index[-10:], records.columns != "valve"] = np.nan
    assert monitoring.check_stale(present(records), records.index[-1], SETTINGS).state == "alarm"


def test_a_target_is_stale_against_its_own_habit():
    records = changed("level", 10, lambda _: np.nan)
    records["purity"] = records["purity"][::24]
    assert monitoring.check_stale(present(records), records.index[-1], SETTINGS).tags == ("level",)


def test_a_stuck_sensor_is_frozen_but_a_set_point_or_a_resting_pump_is_not():
    records = changed("feed", 30, lambda feed: feed.iloc[0])
    records.loc[records.index[-300:], "valve"] = 50
    records.loc[records.index[np.r_[100:160, -60:0]], "pumps"] = 0
    assert monitoring.check_frozen(present(records)).tags == ("feed",)


def test_a_target_measured_once_in_eight_steps_is_checked_too():
    records = changed("purity", 300, lambda purity: purity + np.random.default_rng(0).normal(0, 9, 300))
    assert forecast_checks(records.assign(purity=records["purity"][::8]))[0].tags[0] == "purity"


def test_a_model_with_no_records_since_its_fit_has_no_origins():
    assert present().origins_since(RECORDS.index[0], 1000).tolist() == RECORDS.index[699:-1].tolist()
    assert present(RECORDS[:700]).origins_since(RECORDS.index[0]).empty
