"""Every member in `MEMBERS`, and the ensemble that blends them."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from plantcast.config import BaseSettings
from plantcast.models.component import predict_blocks
from plantcast.models.ensemble import MEMBERS
from plantcast.models.gp_kernel import INITIAL_TIME_SCALES, Covariance
from plantcast.models.level import RecentMedian
from plantcast.models.linear.adaptive import AdaptiveLinear
from plantcast.training.preprocessing import split_table
from plantcast.utils.state import state_from_bytes, state_to_bytes
from plants import fit, forecast, make_area, make_table, saved_and_loaded, tank

BUDGET, PURITY = 300, 1


def plant(rows=900):
    """Each member has something to find in `purity`: it is the valve's opening times a slow cycle."""
    records = tank(rows)
    records["valve"] = np.resize(records["valve"].iloc[:35], rows)
    records["purity"] = records["valve"] * (2 + 0.05 * np.sin(np.arange(rows) / 50)) + np.random.default_rng(1).normal(
        0, 0.3, rows
    )
    return records


def dataset_of(records, **keys):
    area = make_area(cleaning={"outlier_z": "off", "smoothing": 1}, **keys)
    return split_table(make_table(records, area), area)


@pytest.fixture(scope="module")
def dataset():
    return dataset_of(plant())


@pytest.fixture(scope="module", params=[AdaptiveLinear, *MEMBERS], ids=lambda kind: kind.__name__)
def member(request, dataset):
    fitted = request.param.fit(dataset.data, PURITY, dataset.origins(dataset.split.train), BaseSettings(), BUDGET)
    return fitted[0] if request.param is AdaptiveLinear else fitted[-1][0]


def test_it_keeps_to_its_budget_and_beats_persistence(member, dataset):
    data, origins = dataset.data, dataset.origins(dataset.split.test)
    actual = data.labels_after(origins)[..., PURITY]
    assert member.n_parameters <= BUDGET
    if isinstance(member, RecentMedian):  # it is for noise round a level
        data, actual = (
            (noisy := dataset_of(plant().assign(purity=tank()["pumps"])).data),
            noisy.labels_after(origins)[..., PURITY],
        )
    assert (
        np.abs(predict_blocks(member, data, PURITY, origins) - actual).mean()
        < np.abs(data.inputs[origins, PURITY, None] - actual).mean()
    )


def test_it_gives_the_same_forecast_after_saving(member, dataset):
    loaded = type(member).from_state(state_from_bytes(state_to_bytes(member.to_state())), dataset.schema)
    forecasts = (predict_blocks(each, dataset.data, PURITY, np.arange(700, 800)) for each in (member, loaded))
    np.testing.assert_array_equal(*forecasts)


def test_it_reads_only_planned_tags_after_the_origin(member, dataset):
    data, origins = dataset.data, np.array([750])
    inputs, labels = data.inputs.copy(order="F"), data.labels.copy(order="F")
    inputs[751:, [0, 1, 3, 4]] = labels[751:] = 1000
    changed = replace(data, inputs=inputs, labels=labels)
    np.testing.assert_array_equal(*(predict_blocks(member, each, PURITY, origins) for each in (data, changed)))


@dataclass
class SineOfPlan:
    kind = "sine"
    n_parameters, history = 2, 1
    weights: np.ndarray

    @staticmethod
    def sine(data, rows):
        return np.sin(3 * data.inputs[rows, data.schema.planned_columns.start])

    @classmethod
    def fit(cls, data, target, origins, settings, budget):
        member = cls(np.polyfit(cls.sine(data, origins), data.labels[origins, target], 1))
        return [(member, partial(predict_blocks, member, data, target))]

    def reads(self, data):
        return data.given

    def predict(self, data, target, start, origins):
        return np.polyval(self.weights, self.sine(data, origins[:, None] + np.arange(1, data.schema.horizon + 1)))

    def to_state(self):
        return {"weights": self.weights}

    @classmethod
    def from_state(cls, state, schema):
        return cls(state["weights"])


def test_a_member_that_is_added_to_the_list_is_fitted_blended_and_stored(monkeypatch, tmp_path):
    monkeypatch.setattr("plantcast.models.ensemble.MEMBERS", [*MEMBERS, SineOfPlan])
    records = tank(600)
    records["level"] = np.sin(3 * (records["valve"] - records["valve"].mean()) / records["valve"].std())
    trained, _ = fit(records, targets=["level"], base={"analogues": False}, search={"trials": 1})
    loaded = saved_and_loaded(trained, tmp_path)
    assert "sine" in [member.kind for member in loaded.model.ensemble.targets[0].others]
    assert forecast(loaded, records).table.equals(forecast(trained, records).table)


def test_the_gaussian_process_gradient_is_that_of_its_loss():
    random = np.random.default_rng(0)
    inputs, values, rows = random.normal(size=(40, 3)), random.normal(size=40), np.sort(random.choice(300, 40, False))
    scales = np.r_[random.normal(-1, 0.5, 6), INITIAL_TIME_SCALES]

    def loss(scales):
        factor = np.linalg.cholesky(Covariance(scales, inputs, rows, 40).matrix)
        return 2.5 * np.log1p(np.linalg.solve(factor, values) ** 2 / 4).sum() + np.log(factor.diagonal()).sum()

    gradient = Covariance(scales, inputs, rows, 40).loss_gradient(values)
    np.testing.assert_allclose(gradient, approx_fprime(scales, loss, 1e-6), rtol=1e-3, atol=1e-4)
