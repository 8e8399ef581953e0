import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from plantcast.config import Reading
from plantcast.data.reading import Records, read_records
from plantcast.data.schema import TableSchema
from plantcast.data.table import build_table, place_on_grid
from plantcast.errors import DataError
from plants import HORIZON, SHARED, as_model, backtest, fit, forecast, make_area, make_table, tank

CLEAN = tank(400).astype(float)


def jittered(records, early=-3, late=3):
    offsets = np.random.default_rng(1).integers(early * 1000, late * 1000, len(records))
    return records.set_axis((records.index + pd.to_timedelta(offsets, "ms")).rename("time"))


def drawn(records, rows, tag="purity"):
    """As a historian exports a tag that was sampled at `rows`, which may lie between records."""
    everywhere = np.arange(len(records))
    return records.assign(**{tag: np.interp(everywhere, rows, np.interp(rows, everywhere, records[tag]))})


@pytest.mark.parametrize(("early", "late"), [(-3, 3), (0, 3), (-90, 90)])
def test_jittered_stamps_give_the_clean_table(early, late):
    table = make_table(jittered(CLEAN, early, late))
    pd.testing.assert_frame_equal(table.values, CLEAN, check_freq=False)
    assert late <= table.schema.jitter_seconds <= 2 * late


def test_until_leaves_out_a_record_stamped_a_moment_early():
    table = build_table(make_area(), Records(jittered(CLEAN, -3, -1), (), ()), CLEAN.index[300])
    assert table.values.index[-1] == CLEAN.index[299]


def test_a_late_lab_sample_is_not_jitter():
    lab = CLEAN[["purity"]][::8].shift(freq="2min")
    table = make_table(pd.concat([jittered(CLEAN.drop(columns="purity")), lab]).sort_index())
    assert table.values["purity"].dropna().index.equals(CLEAN.index[1::8])


@pytest.mark.parametrize(("step", "stray"), [("1D", "1900-01-01"), ("1h", "2204-01-01"), ("1s", "1970-01-01")])
def test_a_stray_date_is_named(step, stray):
    times = pd.date_range("2024", periods=len(CLEAN) - 1, freq=step).append(pd.DatetimeIndex([stray]))
    with pytest.raises(DataError, match=f"{stray} 00:00:00 looks like a stray date"):
        make_table(CLEAN.set_axis(times).sort_index(), make_area(step=step))


@pytest.mark.parametrize("code", [-200, -9999, 9999, np.float32(-999.9), -555])
def test_missing_value_codes_are_found_and_masked(code):
    records = CLEAN.copy()
    records.iloc[5::40, :3] = float(code)
    table = make_table(records)
    pd.testing.assert_frame_equal(table.values, CLEAN.mask(records != CLEAN))
    assert f"Took {code:g} as a likely" in table.notes[0]
    assert float(code) in table.schema.codes["feed"]


def test_a_customary_number_among_its_like_is_a_measurement():
    records = CLEAN.assign(feed=np.linspace(-200, 999, len(CLEAN)), pumps=np.resize([-200.0, 0], len(CLEAN)))
    assert make_table(records).schema.codes == {}


def test_declared_codes_replace_the_found_ones():
    records = CLEAN.copy()
    records.iloc[0], records.iloc[1] = -200, 0
    values = make_table(records, make_area(missing=[0], tags={"valve": {"missing": []}})).values
    assert (values.iloc[0] == -200).all()
    assert values.iloc[1].dropna().index.tolist() == ["valve"]


SCHEDULES = {
    "every eighth": np.arange(0, 400, 8),
    "every other": np.arange(0, 400, 2),
    "between records": np.arange(0.3, 400, 8),
    "irregular": np.random.default_rng(0).uniform(4, 14, 50).cumsum(),
}


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("decimals", [3, 12])
def test_only_the_samples_of_an_interpolated_target_stay(schedule, decimals):
    rows = SCHEDULES[schedule][SCHEDULES[schedule] < 400]
    table = make_table(drawn(CLEAN, SCHEDULES[schedule]).round(decimals))
    kept = np.flatnonzero(table.values["purity"].notna())
    assert list(table.schema.interpolated) == ["purity"]
    assert table.schema.delays.tolist() == [0, 1, 0, 0, 0]
    assert len(kept) > 0.85 * len(rows)
    # A record just after a sample is kept only where it lies on the incoming line too, within the rounding.
    assert np.isin(kept, np.floor(rows)).mean() > 0.9
    assert np.isin(kept, [np.floor(rows), np.ceil(rows)]).all()


def test_other_lab_tags_of_the_export_are_checked_too_and_the_finding_can_be_overruled():
    records = drawn(drawn(CLEAN, SCHEDULES["every eighth"]), SCHEDULES["every eighth"], "feed").round(2)
    assert list(make_table(records).schema.interpolated) == ["purity", "feed"]
    assert list(make_table(records, make_area(tags={"purity": {"interpolated": False}})).schema.interpolated) == [
        "feed"
    ]


@pytest.mark.parametrize("rounding", [1e-9, 0.003, 0.01, 0.0648, 0.3])
@pytest.mark.parametrize("noise", [0, 0.01, 0.1])
def test_smooth_held_and_coarse_targets_are_not_called_interpolated(rounding, noise):
    random = np.random.default_rng(0)
    smooth = lfilter([0.02], [1, -1.8, 0.81], random.normal(size=2000)) + random.normal(0, noise, 2000)
    records = tank(2000).assign(level=smooth, purity=np.repeat(smooth[::8], 8))
    assert not make_table((records / rounding).round() * rounding).schema.interpolated


@given(origin=st.integers(5, 390), schedule=st.sampled_from(list(SCHEDULES)), gap=st.integers(0, 390))
def test_what_is_known_at_an_origin_does_not_depend_on_later_records(origin, schedule, gap):
    records = jittered(drawn(CLEAN, SCHEDULES[schedule])).drop(jittered(CLEAN).index[gap + 1 : gap + 4])
    whole = make_table(records)
    schema, time = TableSchema.model_validate_json(whole.schema.model_dump_json()), CLEAN.index[origin]
    so_far = place_on_grid(records[: time + pd.Timedelta("1min")], schema, time)
    for tag, delay in zip(schema.columns, schema.delays, strict=True):
        np.testing.assert_array_equal(so_far[tag][: origin + 1 - delay], whole.values[tag][: origin + 1 - delay])


@pytest.fixture(scope="module")
def troubled():
    """Jitter, a code, and a target sampled once in eight steps and interpolated."""
    records = jittered(drawn(tank(1400).astype(float), np.arange(0, 1400, 8)))
    records.iloc[7::50, [0, 3]] = -9999
    return records, *fit(records[:1200])


def test_a_target_measured_once_in_eight_steps_is_learnt_and_scored_on_its_samples(troubled):
    records, forecaster, scored = troubled
    scored = scored.query("tag == 'purity'").dropna(subset="actual")
    assert set(scored["time"].dt.hour) == {0, 8, 16}
    truth = tank(1400)
    sparse = truth.assign(purity=truth["purity"][::8])
    kept = make_table(records).values["purity"].dropna()
    np.testing.assert_allclose(kept, sparse["purity"][kept.index])
    assert len(kept) > 0.95 * sparse["purity"].count()  # a sample in line with its neighbours cannot be seen
    table = backtest(forecaster, sparse, truth.index[1200:1390]).table.query("tag == 'purity'")
    actual = sparse["purity"][table["time"]].to_numpy()
    held = sparse["purity"].ffill()[table["origin"]].to_numpy()
    assert np.nanmean(abs(table["forecast"] - actual)) < 0.8 * np.nanmean(abs(held - actual))


@pytest.mark.parametrize("row", [1256, 1257, 1260])
def test_forecasts_backtests_and_served_frames_agree_and_never_see_the_next_sample(troubled, row):
    records, forecaster, _ = troubled
    origin, plan = tank(1400).index[row], records[["valve"]][row + 1 : row + 1 + HORIZON]
    expected = backtest(forecaster, records, pd.DatetimeIndex([origin])).table["forecast"]
    other_future = records.copy()
    last_sample = row // 8 * 8
    other_future.iloc[last_sample : last_sample + 9, 1] += np.arange(9) * 0.4
    for table in (
        forecast(forecaster, records[: row + 1], plan).table,
        forecast(forecaster, other_future, plan, origin).table,
        as_model(forecaster)
        .forecast(records=pd.concat([records[: row + 1], plan]).reset_index(), plan_in_records=True)
        .table,
    ):
        assert pd.Timestamp(table["origin"].iloc[0]) == origin
        np.testing.assert_allclose(table["forecast"], expected, rtol=1e-5)


@pytest.mark.skipif(not (SHARED / "benchmark").is_dir(), reason="the cases in ../shared are not in the repository")
@pytest.mark.parametrize("name", ["aeration", "debutanizer", "evaporator", "flotation", "turbine"])
def test_clean_plant_data_is_left_as_it_is(name):
    folder = SHARED / "benchmark" / "cases" / name
    case = json.loads((folder / "case.json").read_text())
    area = make_area(step=case["step"], targets=case["targets"], controls=case["inputs"])
    table = build_table(area, read_records(folder / "data.csv.gz", Reading(time="time")))
    assert (table.schema.interpolated, table.schema.codes, table.schema.jitter_seconds) == ({}, {}, 0)
    plain = pd.read_csv(folder / "data.csv.gz", float_precision="round_trip")
    np.testing.assert_equal(table.values.to_numpy(), plain[list(table.schema.columns)].to_numpy(float))
