"""The blend of members, and validation's choice among the base forecasts."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plantcast.config import BaseSettings
from plantcast.models.blend import Blend
from plantcast.models.ensemble_fitting import fit_ensemble
from plantcast.models.level import RecentMedian
from plantcast.models.medians import WINDOWS, _running_medians
from plantcast.training.preprocessing import split_table
from plantcast.training.selection import fit_base
from plants import make_area, make_table, tank


def dataset_of(records, **keys):
    area = make_area(**{"targets": ["level"], "cleaning": {"outlier_z": "off", "smoothing": 1}} | keys)
    return split_table(make_table(records, area), area)


def fitted(dataset):
    """The target's model, and its test error relative to that of its linear model alone."""
    (model,) = fit_ensemble(dataset.data, dataset.origins(dataset.split.train), BaseSettings()).targets
    origins = dataset.sampled_origins(dataset.split.test)
    alone = replace(model, others=(), blend=None, is_adaptive=False)
    actual = dataset.data.labels_after(origins)[..., 0]
    errors = [np.abs(each.predict(dataset.data, 0, origins)[0] - actual).mean() for each in (model, alone)]
    return model, errors[0] / errors[1]


@settings(max_examples=40)
@given(st.lists(st.one_of(st.just(np.nan), st.integers(-3, 3)), min_size=1, max_size=60), st.integers(0, 5))
def test_running_medians_are_those_of_the_known_measurements(values, delay):
    labels, levels = np.array(values, np.float32), np.full(len(values), 9, np.float32)
    known = pd.Series(labels).shift(delay)
    expected = [
        (known.fillna(9) if each <= 7 else known).rolling(each, min_periods=1).median().fillna(9) for each in WINDOWS
    ]
    np.testing.assert_array_equal(_running_medians(labels, levels, delay, np.array(WINDOWS)), expected)


@settings(max_examples=25)
@given(st.integers(0, 1000), st.integers(1, 20), st.integers(1, 6))
def test_weights_are_positive_and_sum_to_one(seed, horizon, members):
    random = np.random.default_rng(seed)
    errors = random.normal(size=(30, horizon, members)) * random.choice([0, 0.1, 1, 100], members)
    errors[random.random((30, horizon)) < 0.3] = np.nan
    blend = Blend.fit(errors, horizon)
    for weights in (blend.weights, blend.adapted(errors[::-1, :, ::-1], np.arange(30), horizon)):
        assert (weights >= 0).all()
        np.testing.assert_allclose(weights.sum(axis=1), 1)


def test_the_weight_moves_from_a_member_that_has_begun_to_fail():
    errors = np.random.default_rng(0).normal(size=(200, 6, 2))
    blend = Blend.fit(errors * [1, 0.3], 6)
    assert blend.weights[:, 1].min() > 0.8
    assert blend.adapted(errors[:30] * [1, 5], np.arange(30), 6)[:, 1].max() < 0.4


def test_steps_that_a_lab_never_measured_get_the_weights_of_the_others():
    errors = np.random.default_rng(0).normal(size=(200, 4, 3)) * [1, 5, 9]
    errors[:, :3] = np.nan
    assert Blend.fit(errors, 4).weights[:, 0].min() > 0.8


def test_a_cycle_that_is_not_a_day_is_found():
    random = np.random.default_rng(0)
    level = np.resize(random.normal(size=37).cumsum(), 2500) + random.normal(0, 0.05, 2500)
    model, error = fitted(dataset_of(tank(2500)[[]].assign(level=level), controls=[], horizon=20))
    assert "analogues" in [member.kind for member in model.others]
    assert error < 0.3


def test_a_product_of_a_planned_tag_and_a_declining_rate_is_found():
    records = tank(1200)
    hours = np.where(np.random.default_rng(0).random(1200) < 0.15, records["valve"] / 4, 24)
    records = records[[]].assign(
        level=hours * np.exp(-np.arange(1200) / 400) * (1 + 0.005 * records["feed"]), hours=hours
    )
    model, error = fitted(dataset_of(records, controls=[], known=["hours"]))
    assert "ratio" in [member.kind for member in model.others]
    assert error < 0.3


def test_a_member_that_reads_no_plan_does_not_dilute_a_controls_effect():
    records = tank(1500)
    records["valve"] = np.repeat(np.random.default_rng(2).uniform(20, 80, 15), 100)
    records["level"] = 500 + 2 * records["valve"] + np.random.default_rng(1).standard_t(2, 1500)
    data = (dataset := dataset_of(records)).data
    (model,) = fit_ensemble(data, dataset.origins(dataset.split.train), BaseSettings(analogues=False)).targets
    model = replace(model, others=(RecentMedian(1), RecentMedian(15)))
    moved, origin = data.inputs.copy(order="F"), np.array([1450])
    moved[1451:, data.given] += 0.5
    both = [model.member_forecasts(each, 0, origin)[0] for each in (replace(data, inputs=moved), data)]
    effects = (both[0] - both[1])[0, -1]
    assert effects[0] > 0.4
    assert effects == pytest.approx(effects[0], abs=0.05)


@pytest.mark.parametrize("delay", [None, "3h"])
def test_an_adaptive_blend_reads_no_late_or_future_result_and_backtests_as_it_forecasts(delay):
    records = tank(3400)
    records["level"] = np.resize(records["level"].iloc[:37], 3400) + 3 * records["feed"]
    dataset = dataset_of(records, controls=[], tags={"level": {"delay": delay}} if delay else {})
    model, data, origins = replace(fitted(dataset)[0], is_adaptive=True), dataset.data, np.arange(3300, 3360, 7)
    assert model.others
    for origin, together in zip(origins, model.predict(data, 0, origins)[0], strict=True):
        inputs, labels, late = data.inputs.copy(order="F"), data.labels.copy(order="F"), data.schema.delays[0]
        inputs[origin + 1 :] = labels[origin + 1 - late :] = 50
        first = origin + 1 - model.history - late
        alone = model.predict(replace(data, inputs=inputs, labels=labels).since(first), 0, np.array([origin - first]))
        np.testing.assert_allclose(alone[0][0], together, atol=1e-4)


def test_validation_chooses_a_simpler_model_once_the_plant_has_changed_and_the_refit_keeps_it():
    records, random = tank(1200)[[]], np.random.default_rng(0)
    cycle, walk = np.resize(random.normal(size=9), 840), 0.05 * random.normal(size=360).cumsum()
    dataset = dataset_of(records.assign(level=np.r_[cycle + random.normal(0, 0.05, 840), walk]), controls=[])
    base = fit_base(dataset, dataset.data, BaseSettings(), 4000)
    assert [choice.name for choice in base.choices] == ["persistence"]
    whole, origin = dataset.with_all_records(), np.array([1150])
    forecast = fit_base(whole, whole.data, BaseSettings(), 4000, base.choices).ensemble.predict(whole.data, origin)
    np.testing.assert_allclose(forecast.values, whole.data.labels[1150, 0])
