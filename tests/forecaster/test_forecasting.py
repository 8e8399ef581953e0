import copy
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plantcast.config import Reading
from plantcast.data import size_limits
from plantcast.data.reading import read_frame, records_from_frame
from plantcast.errors import DataError, ModelError
from plantcast.evaluation.scores import errors_by
from plantcast.forecaster.intervals import Intervals, PointForecast
from plantcast.forecaster.storage import load_forecaster
from plantcast.models.families import FAMILIES
from plantcast.training.preprocessing import choose_cleaning
from plants import HORIZON, as_model, backtest, fit, forecast, make_area, make_table, saved_and_loaded, tank

RECORDS = tank().astype(float)
PAST, PLAN = RECORDS[:801], RECORDS[["valve"]][801 : 801 + HORIZON]
HELD = PLAN.assign(valve=PAST["valve"].iloc[-1])


@pytest.fixture
def forecaster(fitted):
    return fitted[0]


def values(result, tag="level"):
    return result.table.loc[result.table["tag"] == tag, "forecast"].to_numpy()


def forecast_frame(forecaster, frame):
    return as_model(forecaster).forecast(records=frame, plan_in_records=True)


def assert_same(one, other):
    pd.testing.assert_frame_equal(one.table, other.table, check_exact=True)


def test_a_forecast_has_the_documented_rows(forecaster):
    table = forecast(forecaster, PAST, PLAN).table
    assert list(table) == ["origin", "time", "tag", "forecast", "lower", "upper", "status"]
    assert (table["origin"] == PAST.index[-1]).all()
    assert table["time"].unique().tolist() == PLAN.index.tolist()
    assert ((table["lower"] < table["forecast"]) & (table["forecast"] < table["upper"])).all()


def test_unplanned_values_after_the_origin_change_nothing(forecaster):
    spoilt = RECORDS.copy()
    spoilt.loc[PLAN.index[0] :, ["level", "purity", "feed", "pumps"]] *= 1000
    origin = PAST.index[-1:]
    assert_same(backtest(forecaster, spoilt, origin), backtest(forecaster, RECORDS, origin))
    assert_same(forecast(forecaster, spoilt, PLAN, origin[0]), forecast(forecaster, PAST, PLAN))


@settings(max_examples=10)
@given(st.lists(st.integers(699, 890), min_size=1, max_size=8, unique=True))
def test_a_backtest_gives_what_single_forecasts_give(fitted, rows):
    singles = [forecast(fitted[0], RECORDS[: row + 1], RECORDS[["valve"]]).table for row in sorted(rows)]
    many = backtest(fitted[0], RECORDS, RECORDS.index[rows]).table
    pd.testing.assert_frame_equal(many, pd.concat(singles, ignore_index=True), atol=1e-3)


def test_a_step_in_the_plan_moves_the_forecast_three_steps_later_and_not_before(forecaster):
    stepped = HELD.assign(valve=HELD["valve"] + 10 * (np.arange(HORIZON) >= 1))
    change = values(forecast(forecaster, PAST, stepped)) - values(forecast(forecaster, PAST, HELD))
    assert change[0] == 0
    np.testing.assert_allclose(change, [0, 0, 0, 0, 20, 20], atol=0.7)


def test_the_controls_hold_if_asked_to_and_a_note_says_so(forecaster):
    result = as_model(forecaster).forecast(records=PAST, hold=True)
    assert_same(result, forecast(forecaster, PAST, HELD))
    assert "hold their last values: valve" in result.notes[0]


@pytest.mark.parametrize(("plan", "missing"), [(PLAN[2:], PLAN.index[:2]), (PLAN[:-1], PLAN.index[-1:])])
def test_a_plan_that_starts_late_or_ends_early_names_the_missing_times(forecaster, plan, missing):
    with pytest.raises(DataError, match=f"lacks valve at {', '.join(map(str, missing))}[.]"):
        forecast(forecaster, PAST, plan)


def test_tags_match_in_any_case_and_order_and_a_missing_one_is_named(forecaster):
    assert_same(forecast(forecaster, PAST.iloc[:, ::-1].rename(columns=str.upper)), forecast(forecaster, PAST))
    with pytest.raises(DataError, match=r"feed\. Did you mean 'feeds'"):
        forecast(forecaster, PAST.rename(columns={"feed": "feeds"}))


def test_a_backtest_refuses_origins_inside_the_fit_unless_allowed(forecaster):
    origins = RECORDS.index[[698, 750]]
    with pytest.raises(DataError, match="allow_fitted=True"):
        backtest(forecaster, RECORDS, origins)
    assert backtest(forecaster, RECORDS, origins, allow_fitted=True).table["origin"].nunique() == 2


@pytest.mark.parametrize(
    ("origin", "message"), [("2024-02-02 10:30", "not on the grid"), ("2030-01-01", "no forecast from")]
)
def test_an_origin_off_the_records_is_named(forecaster, origin, message):
    with pytest.raises(DataError, match=message):
        backtest(forecaster, RECORDS, pd.DatetimeIndex([origin]))


def test_it_reads_no_more_history_than_it_states_and_works_with_less(forecaster):
    long = tank(4000).astype(float)
    whole = values(forecast(forecaster, long))
    np.testing.assert_allclose(values(forecast(forecaster, long[-forecaster.model.history :])), whole, atol=1e-2)
    np.testing.assert_allclose(values(forecast(forecaster, long[-8:])), whole, atol=3)
    assert np.isfinite(values(forecast(forecaster, long[-1:]))).all()


@pytest.mark.parametrize("reading", [np.nan, 1e4, -1e30])
@pytest.mark.parametrize("tag", ["feed", "purity"])
def test_a_dead_or_wild_sensor_leaves_the_forecast_sane(forecaster, tag, reading):
    broken = PAST.copy()
    broken.loc[broken.index[-30] :, tag] = reading
    result = forecast(forecaster, broken, PLAN)
    np.testing.assert_allclose(values(result), values(forecast(forecaster, PAST, PLAN)), atol=3)
    assert (np.abs(values(result, "purity") - 90) < 8).all()
    assert result.notes[0].startswith(tag) and f"last good value is from {broken.index[-31]}" in result.notes[0]


def test_a_frame_holds_records_and_plan_and_may_have_an_integer_tag_with_a_blank(forecaster):
    frame = pd.concat([PAST, PLAN]).reset_index().astype({"time": str, "pumps": "Int64"})
    served = forecast_frame(forecaster, frame)
    np.testing.assert_array_equal(values(served), values(forecast(forecaster, PAST, PLAN)))
    assert served.table["origin"].iloc[0] == PAST.index[-1]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("features", "anchored"), [("encoder", True), ("raw", False)])
def test_every_family_gives_the_same_forecast_and_bounds_after_saving(tmp_path, family, features, anchored):
    network = {"family": family, "units": [8], "history": 8, "features": features, "anchored": anchored}
    recipe = {"epochs": 1, "samples_per_epoch": 64}
    trained, _ = fit(RECORDS[:300], network=network, recipe=recipe, controls=[], known=["valve"])
    loaded = saved_and_loaded(trained, tmp_path)
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".safetensors"}
    assert loaded.fitted_until == RECORDS.index[299]
    assert_same(forecast(loaded, PAST, PLAN), forecast(trained, PAST, PLAN))


def test_a_newer_or_damaged_model_is_refused(forecaster, tmp_path):
    saved_and_loaded(forecaster, tmp_path)
    (tmp_path / "weights.safetensors").write_bytes(b"half")
    with pytest.raises(ModelError, match="damaged"):
        load_forecaster(tmp_path)
    (tmp_path / "model.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(ModelError, match="Upgrade Plantcast"):
        load_forecaster(tmp_path)


@given(st.integers(0, 99), st.sampled_from([0.5, 0.8, 0.95]), st.sampled_from([0.0, 0.8]))
def test_intervals_cover_their_level_at_near_and_far_steps(seed, level, unmeasured):
    random, calm = np.random.default_rng(seed), np.ones((3000, 2))
    errors, fresh = random.laplace(size=(2, 3000, 40, 2)) * np.sqrt(np.arange(1, 41))[:, None] * [1, 100]
    errors[random.random(errors.shape) < unmeasured] = np.nan
    points = PointForecast(np.zeros_like(fresh), 0 * calm, calm, 0 * fresh, 0 * fresh)
    lower, upper = Intervals.calibrate(level, points, errors).around(points)
    np.testing.assert_allclose(((lower <= fresh) & (fresh <= upper)).mean(axis=0), level, atol=0.09)


def test_intervals_widen_with_the_move_only_where_errors_do():
    random = np.random.default_rng(0)
    moves = np.repeat(random.choice([0.1, 3.0], (4000, 1, 2)), 5, axis=1)
    errors = random.normal(size=moves.shape) * np.stack([1 + moves[..., 0], np.ones((4000, 5))], axis=-1)
    points = PointForecast(moves, np.zeros((4000, 2)), np.ones((4000, 2)), 0 * moves, moves)
    intervals = Intervals.calibrate(0.8, points, moves + errors)
    assert (intervals.move_widths[:, 0] > 0).all() and (intervals.move_widths[:, 1] == 0).all()


@settings(max_examples=15)
@given(st.integers(0, 2999), st.integers(0, 4))
def test_a_forecast_does_not_depend_on_earlier_forecasts(fitted, row, column):
    records = tank(3000).astype(float)
    used, fresh = fitted[0], copy.deepcopy(fitted[0])
    forecast(used, records)
    records.iloc[row, column] += 1
    forecast(fresh, records[:100])
    assert_same(forecast(used, records), forecast(fresh, records))


def test_editing_a_forecast_changes_neither_the_records_nor_the_next_forecast(forecaster):
    records = tank().astype(float).copy()
    table = forecast(forecaster, records).table
    expected = pd.DataFrame({name: column.tolist() for name, column in table.items()})
    table.loc[0] = table.loc[3]
    table.insert(1, "note", "edited")
    del table["lower"]
    table.columns.name = "edited"
    pd.testing.assert_frame_equal(forecast(forecaster, records).table, expected)
    pd.testing.assert_frame_equal(records, tank().astype(float))


def test_rows_written_ahead_do_not_count_as_fitted():
    ahead = pd.concat([RECORDS[:300], RECORDS[["valve"]][300:400]])
    assert fit(ahead, search={"trials": 1})[0].fitted_until == RECORDS.index[299]


def test_with_only_lab_samples_the_origin_is_the_last_setting_of_the_controls():
    lab = RECORDS[["purity", "valve"]].assign(purity=RECORDS["purity"][::8])
    trained, _ = fit(lab[:700], targets=["purity"], search={"trials": 1})
    for last in (800, 803, 807):
        past, plan = lab[: last + 1], lab[["valve"]][last + 1 :][:HORIZON]
        expected = forecast(trained, lab, plan, lab.index[last])
        assert_same(forecast(trained, past, plan), expected)
        served = forecast_frame(trained, pd.concat([past, plan]).reset_index())
        np.testing.assert_array_equal(values(served, "purity"), values(expected, "purity"))
        assert "were read as the plan" in " ".join(served.notes)


def test_a_target_that_starts_late_costs_the_others_no_records():
    late = RECORDS.assign(purity=RECORDS["purity"][540:])
    dataset = choose_cleaning(make_table(late), make_area())
    assert dataset.origins(dataset.split.train)[0] == 0
    scored = fit(late, search={"trials": 1})[1]
    assert errors_by(scored, ["tag"]).loc["forecast", "relative_mae"].max() < 1


def test_a_control_with_no_valid_present_value_gets_a_note():
    trained, _ = fit(RECORDS[:300], tags={"valve": {"limits": [0, 90]}}, search={"trials": 1})
    assert "valve is missing" in forecast(trained, PAST.assign(valve=np.nan)).notes[0]
    beyond = PAST.assign(valve=[*PAST["valve"][:-1], 95])
    assert "valve read 95 at" in forecast(trained, beyond).notes[0]


@pytest.mark.parametrize("step", ["1h", "1D"])
def test_records_with_offsets_need_no_timezone(step):
    records = RECORDS[:400].set_axis(pd.date_range("2024", periods=400, freq=step, tz="UTC", name="time", unit="us"))
    trained, _ = fit(records[:300], step=step, search={"trials": 1})
    assert forecast(trained, records).table["origin"].iloc[0] == records.index[-1]
    local = records.tz_convert("Europe/Berlin")
    served = forecast_frame(trained, local.set_axis(local.index.map(pd.Timestamp.isoformat)).reset_index())
    np.testing.assert_array_equal(values(served), values(forecast(trained, records)))


@pytest.mark.parametrize("timezone", [None, "Europe/Berlin"])
@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame,
        lambda frame: frame[::-1],
        lambda frame: frame[["valve"]],
        lambda frame: frame.astype("float32"),
        lambda frame: frame.astype("Float64"),
        lambda frame: frame.assign(valve=np.inf),
        lambda frame: frame.assign(valve="Bad"),
        lambda frame: frame.iloc[[0, 1, 1, 2]],
        lambda frame: frame.set_axis(frame.index.as_unit("ns")),
        lambda frame: frame.tz_localize("Asia/Tokyo"),
        lambda frame: frame.reset_index(),
    ],
)
def test_a_frame_that_skips_the_reader_is_one_that_the_reader_would_leave_alone(forecaster, change, timezone):
    frame, options = change(tank(40)), Reading(time="time", timezone=timezone)
    read, expected = read_frame(frame, forecaster.schema.columns, options), records_from_frame(frame, options).values
    assert (list(read), list(read.index), read.index.unit) == (list(expected), list(expected.index), "us")
    np.testing.assert_array_equal(read.to_numpy(), expected.to_numpy(), strict=True)


def test_a_tidy_frame_is_copied_and_held_to_the_size_limits(forecaster, monkeypatch):
    frame = tank().astype(float).copy()
    read = read_frame(frame, forecaster.schema.columns, Reading())
    frame.iloc[-1, 0] = -1
    assert read.iloc[-1, 0] == tank().iloc[-1, 0]
    monkeypatch.setattr(size_limits, "MAX_ROWS", 100)
    with pytest.raises(DataError, match="the limit is 100"):
        read_frame(frame, forecaster.schema.columns, Reading())
