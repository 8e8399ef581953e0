import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plantcast.config import Cleaning, SplitShares
from plantcast.data.cleaning import clean_tag
from plantcast.data.preprocessing import Preprocessor, fit_statistics
from plantcast.data.splits import origins_for, split_in_time, stratified_sample
from plantcast.models.network import Windows
from plants import HORIZON, make_area, make_table, tank


def noise(seed=0, rows=200):
    return np.random.default_rng(seed).normal(size=rows)


def prepare(records, cleaning=None, **keys):
    table = make_table(records, make_area(**keys))
    statistics = fit_statistics(table.values.to_numpy(), table.schema)
    preprocessor = Preprocessor(table.schema, statistics, cleaning or Cleaning(outlier_z=3, smoothing=3))
    data = preprocessor.prepare(table.values)
    return data, data.inputs * statistics.spread + statistics.center


@given(st.integers(0, 99), st.integers(1, 199), st.sampled_from([2.2, 3.0, np.inf]), st.integers(1, 5))
def test_a_cleaned_row_depends_on_no_later_row_and_on_no_starting_point(seed, cut, z, smoothing):
    random = np.random.default_rng(seed)
    values = np.where(random.random(200) < random.random(), np.nan, random.standard_t(2, 200))
    whole = clean_tag(values, 0, z, 10, 0.1, smoothing)[0]
    np.testing.assert_allclose(clean_tag(values[:cut], 0, z, 10, 0.1, smoothing)[0], whole[:cut])
    np.testing.assert_allclose(clean_tag(values, cut, z, 10, 0.1, smoothing)[0], whole[cut:])


@given(st.integers(0, 99), st.sampled_from([1.5, 3.0]), st.integers(2, 12), st.integers(1, 5))
def test_cleaning_equals_its_rules_written_in_pandas(seed, z, window, smoothing):
    random = np.random.default_rng(seed)
    values = np.where(random.random(200) < random.random(), np.nan, random.standard_t(2, 200))
    measured = pd.Series(values).dropna()
    before = measured.shift().rolling(window)
    distance = (measured - before.mean()).abs()
    suspect = distance > z * before.std().clip(lower=0.3)
    held_back = suspect & ~(suspect.shift(fill_value=False) & (measured.diff().abs() < distance))
    expected = measured.mask(held_back).reindex(range(200)).ffill().rolling(smoothing, min_periods=1).mean()
    cleaned, outliers = clean_tag(values, 0, z, window, 0.3, smoothing)
    np.testing.assert_allclose(cleaned, expected, atol=1e-9)
    assert outliers == held_back.sum()


@pytest.mark.parametrize("z", [2.2, 3.0, 10.0])
def test_every_threshold_can_fire(z):
    values = noise()
    values[100] = 500
    cleaned, outliers = clean_tag(values, 0, z, 10, 1.5, 1)
    assert cleaned[100] == cleaned[99]
    assert outliers >= 1


def test_a_lasting_step_loses_only_its_first_record():
    values = 0.1 * noise() + 50 * (np.arange(200) >= 100)
    cleaned, outliers = clean_tag(values, 0, 2.2, 10, 0.3, 1)
    assert outliers == 1
    np.testing.assert_array_equal(cleaned[101:], values[101:])


def test_gaps_take_the_previous_value_and_smoothing_trails():
    cleaned, _ = clean_tag(np.array([np.nan, 3, np.nan, 6, 9]), 0, np.inf, 10, 0.0, 3)
    np.testing.assert_allclose(cleaned, [np.nan, 3, 3, 4, 6])


def test_a_planned_step_is_neither_removed_nor_smoothed():
    records = tank().assign(valve=50 + 0.01 * noise(rows=900))
    records.iloc[600, records.columns.get_loc("valve")] = 80
    np.testing.assert_allclose(prepare(records)[1][:, 2], records["valve"], atol=1e-3)


def test_filled_and_invalid_values_are_no_labels():
    records = tank()
    records.iloc[[10, 20], 0] = [np.nan, -5]
    data, _ = prepare(records, tags={"level": {"limits": [0, None]}})
    assert np.flatnonzero(np.isnan(data.labels[:, 0])).tolist() == [10, 20]
    assert np.isfinite(data.inputs).all()


def test_a_delayed_tag_is_read_late_and_scored_on_time():
    records = tank()
    data, inputs = prepare(records, Cleaning(outlier_z="off", smoothing=1), tags={"level": {"delay": "150min"}})
    np.testing.assert_allclose(inputs[3:, 0], records["level"][:-3], rtol=1e-5)
    np.testing.assert_allclose(data.labels[:-3, 0], data.inputs[3:, 0])


def test_a_shutdown_stays_a_hole_in_every_window():
    records = tank()
    data, _ = prepare(records.drop(records.index[300:540]))
    batch = Windows(data, data.inputs, np.array([299, 540]), 24, None)[:]
    assert len(data.inputs) == 900
    assert np.isnan(batch.labels[0]).all()
    assert (batch.past[1, :-1] == batch.past[1, 0]).all()


def test_windows_share_the_table():
    data, _ = prepare(tank())
    windows = Windows(data, data.inputs, np.arange(800), 50, None)
    batch = windows[np.array([100])]
    assert np.shares_memory(windows.columns, data.inputs)
    np.testing.assert_array_equal(batch.past[0], data.inputs[51:101])
    np.testing.assert_array_equal(batch.plan[0, :, 0], data.inputs[101 : 101 + HORIZON, 2])


@given(st.integers(0, 99), st.integers(1, 20))
def test_no_window_reaches_into_a_later_period(seed, horizon):
    measured = np.random.default_rng(seed).random(600) < 0.5
    split = split_in_time(measured, SplitShares())
    assert [*split.train, *split.validation, *split.test] == list(range(600))
    for period in (split.train, split.validation, split.test):
        origins = origins_for(period, horizon, np.ones(600, bool), measured)
        assert origins.min() + 1 >= period.start
        assert origins.max() + horizon < period.stop


def test_sampled_origins_do_not_lock_onto_a_schedule():
    assert set(stratified_sample(np.arange(4000), 500) % 8) == set(range(8))
