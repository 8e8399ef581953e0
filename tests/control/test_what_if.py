import numpy as np
import pandas as pd
import pytest

from plantcast.control.linearisation import step_responses
from plantcast.control.what_if import what_if
from plantcast.errors import DataError
from plantcast.forecaster.context import ForecastContext
from plants import HORIZON, forecast, tank

RECORDS = tank()[:800].astype(float)


@pytest.fixture
def context(fitted):
    return ForecastContext.of(fitted[0], RECORDS)


def level(comparison, plan):
    return comparison.forecasts.query("plan == @plan and tag == 'level'")["forecast"].to_numpy()


def test_a_short_form_and_its_table_give_the_forecast_commands_numbers(context, fitted):
    plan = pd.DataFrame({"valve": RECORDS["valve"].iloc[-1] + 2}, context.times)
    comparison = what_if(context, {"short": "valve=+2", "table": plan})
    for name, given in {"hold": plan - 2, "short": plan, "table": plan}.items():
        rows = comparison.forecasts[comparison.forecasts["plan"] == name].drop(columns="plan").reset_index(drop=True)
        pd.testing.assert_frame_equal(rows, forecast(fitted[0], RECORDS, given).table)
    assert comparison.summary().query("tag == 'level'")["end_change"].tolist() == pytest.approx([0, 4, 4], abs=0.4)


def test_a_later_change_moves_nothing_before_it(context):
    comparison = what_if(context, {"late": "valve=+10@2"})
    change = level(comparison, "late") - level(comparison, "hold")
    assert change[0] == 0
    np.testing.assert_allclose(change, [0, 0, 0, 0, 20, 20], atol=2)


def test_it_says_what_holds_and_what_leaves_the_trained_range(context):
    assert "hold their last values: valve" in what_if(context, {}).notes[0]
    assert "In 'wide', valve is outside" in what_if(context, {"wide": "valve=95"}).notes[-1]


def test_a_short_plan_is_named(context):
    with pytest.raises(DataError, match="brief: The plan must cover"):
        what_if(context, {"brief": pd.DataFrame({"valve": 50.0}, context.times[:2])})


def test_the_step_response_is_the_plants(context):
    (response,) = step_responses(context, context.hold_plan, np.array([0]))
    np.testing.assert_allclose(response[:, 0], [0, 0, 0, 2, 2, 2], atol=0.15)
    np.testing.assert_allclose(response[:, 1], 0.1 * (1 - 0.8 ** np.arange(HORIZON)), atol=0.015)
