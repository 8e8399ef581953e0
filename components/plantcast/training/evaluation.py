"""The evaluation step: the best trial forecasts the test period once, beside the baselines."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data.splits import stratified_sample
from ..forecaster.forecaster import Forecaster, PointModel
from ..forecaster.intervals import Intervals, PointForecast
from ..utils.threads import parallel_map
from .dataset import Dataset
from .ridge import fit_ridge

_HELD_ORIGINS = 100


class TestResult(NamedTuple):
    forecasts: pd.DataFrame  # with the measurements and the baselines
    intervals: Intervals  # from all held-out errors, for the refitted model


def score_on_test(dataset: Dataset, model: PointModel, level: float) -> TestResult:
    """The test forecasts' own intervals come from validation errors alone, so their coverage is a fair score."""
    data, split = dataset.data, dataset.split
    validation, test = dataset.scorer.origins, dataset.sampled_origins(split.test)
    earlier, points = parallel_map(lambda origins: model.predict(data, origins), (validation, test))
    actual, earlier_actual = dataset.actual_after(test), dataset.actual_after(validation)
    # A target that validation never measured has no interval until the test period gives it one.
    first_intervals = Intervals.calibrate(level, earlier, earlier_actual)
    times, columns = dataset.table.index, {"ridge": ridge_baseline(dataset, test)}
    if points.base is not None:
        columns["base"] = points.base
    if dataset.schema.controls:
        columns["controls_held"] = _with_controls_held(dataset, model, test, points)
    scored = dataset.score(
        Forecaster(model, first_intervals, times[split.test.start - 1]).tabulate(times, test, points)
    )
    scored = scored.assign(**{name: values.ravel() for name, values in columns.items()})
    both = PointForecast(*map(np.concatenate, zip(earlier[:3], points[:3], strict=True)))
    return TestResult(scored, Intervals.calibrate(level, both, np.concatenate([earlier_actual, actual])))


def ridge_baseline(dataset: Dataset, origins: np.ndarray) -> np.ndarray:
    """[origins, horizon, targets] in plant units."""
    ridge = fit_ridge(dataset.data, dataset.origins(dataset.split.train), dataset.scorer.origins)
    return dataset.preprocessor.to_plant_units(ridge.predict(dataset.data, origins))


def _with_controls_held(dataset: Dataset, model: PointModel, origins: np.ndarray, planned: PointForecast) -> np.ndarray:
    """Recorded controls often react to the target, which flatters a model; held ones cannot. A sample only."""
    schema, data = dataset.schema, dataset.data
    controls = slice(schema.planned_columns.start, schema.planned_columns.start + len(schema.controls))

    def forecast_from(origin: int) -> np.ndarray:
        first = max(origin + 1 - model.history, 0)
        inputs = data.inputs[first : origin + schema.horizon + 1].copy(order="F")
        inputs[-schema.horizon :, controls] = inputs[-schema.horizon - 1, controls]
        return model.predict(replace(data.since(first), inputs=inputs), np.array([origin - first])).values[0]

    values, sample = np.full(planned.values.shape, np.nan), stratified_sample(np.arange(len(origins)), _HELD_ORIGINS)
    values[sample] = parallel_map(forecast_from, origins[sample])
    return values
