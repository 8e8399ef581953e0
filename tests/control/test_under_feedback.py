"""Forecasts, plans and advice from models that were trained on plants under feedback."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import loops
import plantcast
from loops import HORIZON, make, response_error
from plantcast.errors import ConfigError, ModelError
from plantcast.evaluation.backtest import Backtester
from plantcast.evaluation.scores import coverage
from plantcast.forecaster.point_model import count_parameters
from plants import train

FITTED = 2400


@cache
def trained(plant):
    case = make(plant, rows=3000)
    keys = {"targets": ["y"], "controls": list(case.controls), "horizon": HORIZON, "search": {"trials": 1}}
    keys |= {"base": {"analogues": False}}
    known = {"known": ["feed"]} if "feed" in case.records else {}
    return case, train(case.records[:FITTED], **keys, **known)


def plan_for(records, **changes):
    times = pd.date_range(records.index[-1], periods=HORIZON + 1, freq="h", name="time")[1:]
    return pd.DataFrame({tag: records[tag].iloc[-1] + change for tag, change in changes.items()}, times)


@pytest.mark.parametrize("plant", [loops.set_points, loops.feedforward_and_trim])
def test_what_if_gives_the_plants_response_and_not_the_controllers(plant):
    case, model = trained(plant)
    forecasts = model.what_if({"up": "u=+1"}, records=case.records).forecasts
    assert forecasts["plan"].unique().tolist() == ["hold", "up"]
    values = forecasts["forecast"].to_numpy()
    assert response_error(values[HORIZON:] - values[:HORIZON], case.response) < 0.2


@settings(max_examples=12)
@given(st.sampled_from([(), ("u",), ("feed",)]), st.integers(FITTED, 2900))
def test_a_forecast_reads_nothing_of_the_future_that_it_was_not_given(given, origin):
    case, model = trained(loops.feedforward_and_trim)
    other, time = case.records.copy(), case.records.index[origin]
    other.loc[other.index > time, other.columns.difference(given)] += 1
    tables = [
        Backtester(model.forecaster, each).backtest(other.index[[origin]], given) for each in (case.records, other)
    ]
    plan = case.records[list(given)] if given else None
    single = model.forecast(plan, at=time, records=case.records).table
    for table in tables:
        np.testing.assert_allclose(table[["forecast", "lower", "upper"]], single.iloc[:, 3:6], atol=1e-4)


def test_with_no_plan_the_plant_runs_as_usual_and_holding_is_less_sure():
    case, model = trained(loops.set_points)
    usual, held = (model.forecast(records=case.records, hold=hold) for hold in (False, True))
    assert usual.notes[0] == "No plan was given, so these are taken to run as usual: u."
    assert held.notes[0] == "No plan was given, so these hold their last values: u."
    pd.testing.assert_frame_equal(held.table, model.forecast(plan_for(case.records, u=0), records=case.records).table)
    with pytest.raises(ConfigError, match="none to hold"):
        model.forecast(plan_for(case.records, u=0), records=case.records, hold=True)

    backtester = Backtester(model.forecaster, case.records)
    for no_plan in (True, False):
        scored = backtester.outcomes.score(model.backtest(records=case.records, no_plan=no_plan).table)
        assert 0.68 < coverage(scored)["y"] < 0.92


def test_a_plans_interval_includes_the_band_of_the_response():
    case, model = trained(loops.set_points)
    comparison = model.what_if(["u=+3"], records=case.records)
    deviation = comparison.context.predict(comparison.plans["u=+3"].to_numpy()).response_deviation[0, -1, 0]
    band = model.responses().curves.query("step == @HORIZON").iloc[0]
    assert deviation == pytest.approx(3 * (band["upper"] - band["lower"]) / 3.29, rel=0.05)
    assert comparison.summary().eval("upper - lower").is_monotonic_increasing


def test_the_headline_score_is_not_given_a_control_under_feedback():
    case, model = trained(loops.feedforward_and_trim)
    assert model.summary.params["feedback"] == "u"
    assert model.forecaster.model.given == ("feed",)
    assert Backtester(model.forecaster, case.records).exogenous == ["feed"]
    assert model.scores["test_relative_mae"] < model.scores["test_relative_mae_no_plan"] < 1
    assert model.summary.metrics["parameters"] > model.forecaster.model.n_parameters
    assert count_parameters(model.forecaster.models) <= 20_000
    stored = model.backtest(records=case.records[:FITTED], no_plan=True).table
    np.testing.assert_array_equal(stored["forecast"], model.summary.test_forecasts["no_plan"])


def test_responses_give_gain_dead_time_and_settling_time(tmp_path):
    trained(loops.set_points)[1].save(tmp_path)
    found = plantcast.load(tmp_path).responses()
    row = found.table.iloc[0]
    assert row["gain_lower"] < row["gain"] == pytest.approx(1.5, abs=0.25)
    assert row["dead_time"] == pytest.approx(3, abs=1)
    assert row["settling_time"] == pytest.approx(18, abs=8)
    assert row[["feedback", "trusted"]].all()
    assert found.plot().axes[0].get_title(loc="left") == "u \N{RIGHTWARDS ARROW} y"


def test_recommend_moves_the_right_way_and_gives_the_chance():
    case, model = trained(loops.set_points)
    held = model.forecast(records=case.records, hold=True).table.iloc[-1]
    advice = model.recommend(f"y>={held['forecast'] + 0.7}", records=case.records)
    assert advice.plan["u"].iloc[-8] > case.records["u"].iloc[-1] + 0.3
    assert advice.met == {"y": True}
    assert advice.chance["y"] > 0.45
    inside = model.recommend(f"y={held['lower']}..{held['upper']}", records=case.records, move_cost=100)
    assert inside.chance["y"] == pytest.approx(0.8, abs=0.04)


def test_a_control_that_the_records_cannot_show_is_refused_but_the_plant_is_forecast():
    case, model = trained(loops.fixed_law)
    records = case.records
    for ask in (
        lambda: model.what_if(["u=+0.01"], records=records),
        lambda: model.recommend("y=21", records=records),
        lambda: model.recommend("y=21", controls=["u"], records=records),
        lambda: model.forecast(plan_for(records, u=1), records=records),
    ):
        with pytest.raises(ModelError, match=r"fixed law, in answer to y\. Run a step test"):
            ask()
    assert model.scores["test_relative_mae"] < 1
    assert (
        "run as usual, whatever the plan" in model.forecast(records, at=records.index[2700], records=records).notes[0]
    )
    assert model.responses().table[["gain", "dead_time"]].isna().all(axis=None)
    assert "so no plan may move it" in model.report(records=records)


def test_controls_in_a_fixed_ratio_may_be_planned_only_in_that_ratio():
    case, model = trained(loops.fixed_ratio)
    held, moved = (model.forecast(plan_for(case.records, u=u, v=2 * u), records=case.records).table for u in (0, 0.5))
    assert (moved["forecast"] - held["forecast"]).iloc[-1] == pytest.approx(0.5 * (1.5 - 0.8), abs=0.15)
    with pytest.raises(ModelError, match=r"departs from the usual operation of u.*fixed ratio to v"):
        model.forecast(plan_for(case.records, u=0.5, v=0), records=case.records)


def test_after_a_late_step_test_a_plans_interval_is_that_of_the_open_loop():
    pi, moves = loops.Pi(0.4, 6), loops.steps(np.random.default_rng(1), 3000, 15, 0.8)
    case = loops.one_loop(np.random.default_rng(0), 3000, lambda t, u, y: pi(-y[t]) if t < 2750 else moves[t])
    model = train(case.records, targets=["y"], controls=["u"], horizon=HORIZON, search={"trials": 1})
    later = loops.one_loop(np.random.default_rng(2), 3000, lambda t, u, y: moves[t]).records.shift(3000, "h")
    scored = Backtester(model.forecaster, later).outcomes.score(
        model.backtest(later.index[500:-30:5], records=later).table
    )
    assert coverage(scored)["y"] > 0.68
