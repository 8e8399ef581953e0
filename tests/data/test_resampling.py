import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plantcast.data.grid import infer_step
from plantcast.data.table import place_on_grid
from plants import LIGHT, make_area, make_table, tank, train

START = pd.Timestamp("2024-01-01").as_unit("us")


def on_grid(minutes, readings, **rules):
    records = pd.DataFrame({"level": readings}, (START + pd.to_timedelta(minutes, "min")).as_unit("us"))
    return make_table(records, make_area(targets=["level"], controls=[], tags={"level": rules}))


def on_change(hours=60):
    minutes = np.add.outer(60 * np.arange(hours), [0, 45, 48, 51, 54, 57]).ravel()
    return minutes, np.tile([10.0, 50, 50, 50, 50, 50], hours)


def test_records_stored_on_change_are_averaged_over_time():
    table = on_grid(*on_change())
    assert table.values["level"][1:].to_numpy() == pytest.approx(20)
    assert any("stored on change" in note for note in table.notes)


def test_a_value_does_not_hold_through_an_outage():
    minutes, readings = on_change(600)
    kept = (minutes < 6000) | (minutes >= 9000)
    assert on_grid(minutes[kept], readings[kept]).values["level"][103:149].isna().all()


@pytest.mark.parametrize(
    ("aggregation", "readings", "expected"),
    [
        ("mean", [1, 2, 6], 3),
        ("last", [1, 2, 6], 6),
        ("sum", [1, 2, 6], 9),
        ("max", [1, 7, 6], 7),
        ("angle", [359, 3, 1], 1),
        ("counter", [2, 5, 9], 9),  # it is reset each hour
    ],
)
def test_each_aggregation(aggregation, readings, expected):
    table = on_grid(20 * np.arange(1, 151), readings * 50, aggregation=aggregation)
    assert table.values["level"][1:].to_numpy() == pytest.approx(expected)


def test_a_counter_that_dips_or_drops_out_was_not_reset():
    counts = 1e6 + 20 * np.arange(150.0)
    counts[[40, 70]] = counts[39] - 0.1, 0
    assert on_grid(20 * np.arange(1, 151), counts, aggregation="counter").values["level"][
        1:
    ].to_numpy() == pytest.approx(60)


def test_replicates_of_a_sample_are_averaged_and_not_held():
    table = on_grid(
        np.add.outer(480 * np.arange(40), [5, 6, 7]).ravel(),
        (readings := np.random.default_rng(0).normal(20, 3, (40, 3))).ravel(),
    )
    assert table.values["level"].dropna().tolist() == pytest.approx(readings.mean(axis=1))


@given(st.sampled_from(["mean", "last", "sum", "max", "angle", "counter"]), st.integers(0, 99), st.integers(2, 25))
def test_no_step_depends_on_a_later_record(aggregation, seed, hours):
    random = np.random.default_rng(seed)
    minutes, readings = random.exponential(10, 200).cumsum().round(2), random.uniform(1, 9, 200)
    table, end = on_grid(minutes, readings, aggregation=aggregation), START + pd.Timedelta(hours=hours)
    records = pd.DataFrame({"level": readings}, (START + pd.to_timedelta(minutes, "min")).as_unit("us"))
    early = place_on_grid(records[:end], table.schema, end)
    np.testing.assert_allclose(early, table.values[:end])


@pytest.mark.parametrize("step", ["1ME", "1MS", "1B", "1D"])
def test_the_calendar_of_the_records_is_kept(step):
    records = tank(400).set_axis(pd.date_range("1990-01-01", periods=400, freq=step, name="time", unit="us"))
    assert infer_step(records) == step
    table = make_table(records, make_area(step=step))
    assert table.values.index.equals(records.index) and not table.values.isna().any(axis=None)


def test_working_days_are_forecast_without_weekends():
    records = tank(500).set_axis(pd.date_range("2022-01-03", periods=500, freq="B", name="time", unit="us"))
    table = train(records, step="1B", **LIGHT).forecast(records=records).table
    assert table["time"].tolist() == pd.bdate_range(records.index[-1], periods=7)[1:].tolist()
    assert set(table["status"]) == {"ok"}


@pytest.mark.parametrize("step", ["1w", "1W"])
def test_weekly_samples_keep_their_day(step):
    records = tank(100).set_axis(pd.date_range("2018-01-03", periods=100, freq="7D", name="time", unit="us"))
    assert make_table(records, make_area(step=step)).values.index.equals(records.index)
