# ruff: noqa: F811
import pandas as pd
import pytest

from plantcast.app.monitoring import check_health, claim_retraining
from plantcast.app.registered import scheduled_forecast
from plantcast.app.status import area_status
from plantcast.errors import ConfigError
from plants import as_model, backtest
from production import RECORDS, strong, works  # noqa: F401

DRIFTED = RECORDS.assign(feed=RECORDS["feed"].where(RECORDS.index < RECORDS.index[1100], RECORDS["feed"] + 8))


def status(works):
    return area_status(works.area)["health"]


def test_kept_forecasts_are_scored_once_measurements_arrive(works):
    works.add_champion(strong())
    for row in range(700, 730, 6):
        table = backtest(strong()[0], RECORDS, RECORDS.index[[row]]).table
        # Far from what the model gives now, so an alarm shows that the kept numbers are the ones scored.
        table.loc[table["tag"] == "purity", ["forecast", "lower", "upper"]] += 20
        assert works.forecast_log.write(1, table)
    assert not works.forecast_log.write(1, table)
    works.write(RECORDS[:740])
    assert check_health(works.area, str(RECORDS.index[705])).checks[0].state == "waiting"
    assert status(works) == "not monitored"

    health = check_health(works.area)
    assert health.scored == "5 kept forecasts"
    assert [check.tags for check in health.checks[:2]] == [("purity",)] * 2
    assert status(works) == "alarm: error, coverage, stale"
    works.add_champion(strong())
    assert status(works) == "not monitored"
    assert check_health(works.area).scored.startswith("a backtest")


def test_scheduled_forecasts_are_compared_with_test_forecasts_that_had_no_plan_either(works):
    works.add_champion(strong())
    model = as_model(strong()[0])
    works.write(RECORDS[:701], schedule={"hold": True})
    pd.testing.assert_frame_equal(
        scheduled_forecast(works.area)[1], model.forecast(records=RECORDS[:701], hold=True).table
    )
    for row in range(707, 730, 6):
        works.forecast_log.write(1, model.forecast(records=RECORDS[:row]).table)
    works.write(RECORDS[:740])
    assert check_health(works.area).checks[0].value < 4  # against those with a plan it is over 20


def test_retraining_is_opt_in_skips_bad_data_and_is_not_repeated(works):
    def claims(records=DRIFTED, **settings):
        works.write(records, monitoring=settings)
        return claim_retraining(works.area, check_health(works.area))

    works.add_champion(strong())
    fresh = {"stale_after": "30000D"}
    assert not claims(**fresh)
    assert not claims(retrain=True)
    assert not claims(RECORDS, retrain=True, **fresh)
    assert [claims(DRIFTED[:rows], retrain=True, **fresh) for rows in (1190, 1195, 1196)] == [True, False, True]


@pytest.mark.parametrize("cron", ["daily", "61 * * * *", "* * * * * *"])
def test_a_wrong_cron_is_refused_with_the_plant_file(works, cron):
    with pytest.raises(ConfigError, match=r"schedule\.train: .* is not a cron schedule"):
        works.write(RECORDS, schedule={"train": cron})
