"""Quantiles, specs, and intervals through drift."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from plantcast.errors import ConfigError
from plantcast.evaluation.excursions import excursion_scores
from plantcast.forecaster.distribution import ErrorDistribution
from plants import LIGHT, as_model, tank, train

QUANTILES = [0.02, 0.1, 0.3, 0.5, 0.9, 0.98]
NAMES, FITTED = [f"q{share}" for share in QUANTILES], 3000


def skewed(rows=5000):
    random = np.random.default_rng(0)
    level = 20 + lfilter([0.5], [1, -0.9], random.gamma(1, 1, rows) - 1)
    return pd.DataFrame({"level": level}, pd.date_range("2024-01-01", periods=rows, freq="h", name="time", unit="us"))


RECORDS = skewed()


@cache
def model():
    keys = {"controls": [], "search": {"trials": 1}, "quantiles": QUANTILES, "tags": {"level": {"spec": [None, 21]}}}
    return train(RECORDS[:FITTED], **LIGHT, **keys)


def backtest(records, first=FITTED):
    table = model().backtest(records.index[first:-6:2], records=records).table
    return table.assign(actual=records["level"][table["time"]].to_numpy())


def with_rules(forecaster, quantiles=(), **tags):
    return as_model(forecaster.with_schema(forecaster.schema.updated(tags=tags, quantiles=quantiles)))


def test_skewed_quantiles_hold_their_shares_and_agree_with_the_interval():
    table = backtest(RECORDS)
    assert list(table)[6:-1] == ["status", "p_off_spec", "p_off_spec_by_then", *NAMES]
    assert table[NAMES].gt(table["actual"], axis=0).mean().tolist() == pytest.approx(QUANTILES, abs=0.05)
    np.testing.assert_allclose(table[["q0.1", "q0.9"]], table[["lower", "upper"]])
    assert (table["q0.98"] - table["forecast"]).mean() > 1.3 * (table["forecast"] - table["q0.02"]).mean()


def test_the_chance_at_a_step_and_at_any_step_are_calibrated():
    table = backtest(RECORDS)
    table["is_off"] = table["actual"] > 21
    assert table["p_off_spec"].mean() == pytest.approx(table["is_off"].mean(), abs=0.03)
    whole = table.groupby("origin")[["p_off_spec_by_then", "is_off"]].max().mean()
    independent = 1 - (1 - table["p_off_spec"]).groupby(table["origin"]).prod().mean()
    assert whole.iloc[0] == pytest.approx(whole["is_off"], abs=0.05) and independent > whole["is_off"] + 0.1


@pytest.mark.parametrize("factor", [0.3, 3])
def test_the_interval_keeps_its_coverage_when_the_noise_changes(factor):
    records = RECORDS.mask(np.arange(5000)[:, None] >= FITTED, 20 + factor * (RECORDS - 20))
    table = backtest(records, FITTED + 500)
    assert table["actual"].between(table["lower"], table["upper"]).mean() == pytest.approx(0.8, abs=0.09)


@given(st.floats(40, 160), st.floats(1, 60), st.integers(700, 890))
def test_quantiles_never_cross_or_leave_the_limits_and_chances_add_up(fitted, low, width, row):
    edited = with_rules(fitted[0], QUANTILES, level={"limits": [30, 170], "spec": [low, low + width]})
    table = edited.forecast(records=tank()[:row]).table
    level = table[table["tag"] == "level"]
    assert (np.diff(table[NAMES]) >= 0).all() and level[NAMES].stack().between(30, 170).all()
    chance, by_then = level["p_off_spec"], level["p_off_spec_by_then"]
    assert (
        by_then.between(chance.cummax(), chance.cumsum().clip(upper=1) + 1e-5).all() and by_then.is_monotonic_increasing
    )
    assert table["p_off_spec"][table["tag"] == "purity"].isna().all()


def test_a_result_that_is_rounded_to_its_limit_is_on_spec():
    actual = np.random.default_rng(0).normal(5, 1, (2000, 1, 1)).round()
    distribution = ErrorDistribution.fit(
        0.8, np.random.default_rng(1).normal(0, 0.78, actual.shape), np.ones((1, 1)), actual
    )
    forecast = np.array([5, 5 - 1.28, 5 + 1.28]).reshape(3, 1, 1, 1)
    chance = distribution.chances(np.array([[-np.inf], [5.0]]), *forecast)[0]
    assert chance.item() == pytest.approx((actual > 5).mean(), abs=0.03)


def test_excursions_are_counted_once_with_their_earliest_warning():
    values, chances = [20, 20, 20, 22, 22, 20, 20, 20, 20, 22], [0.1, 0.9, 0.9, 0.9, 0.9, 0.9, 0.1, 0.1]
    rows = [
        {
            "origin": at,
            "time": at + step,
            "step": step,
            "actual": values[at + step],
            "persistence": values[at],
            "p_off_spec_by_then": chance,
        }
        for at, chance in enumerate(chances)
        for step in (1, 2)
    ]
    scores = excursion_scores(pd.DataFrame(rows).assign(tag="level"), model().schema, 0.5).loc["level"]
    assert scores.to_dict() == {"excursions": 2, "foreseen": 1, "lead": 2, "warnings": 3, "false_alarms": 1}


def test_recommend_keeps_the_chance_under_its_bound(fitted):
    records = tank()[:800]
    limit = 6 + records["valve"][-3:].max() * 2
    edited = with_rules(fitted[0], level={"spec": [None, limit]})
    free, bounded = (
        edited.recommend(f"level={limit + 5}", records=records, max_off_spec=most) for most in (None, 0.05)
    )
    assert free.off_spec["level"] > 0.5 and bounded.off_spec["level"] <= 0.05
    assert limit - 25 < bounded.comparison.forecasts.query("tag == 'level'")["forecast"].iloc[-1] < limit
    impossible = with_rules(fitted[0], level={"spec": [None, 1]}).recommend(
        "level=90", records=records, max_off_spec=0.05
    )
    assert "no plan was found" in impossible.notes[-1]
    with pytest.raises(ConfigError, match="needs a spec"):
        as_model(fitted[0]).recommend("level=90", records=records, max_off_spec=0.05)
