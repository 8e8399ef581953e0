"""The evaluation stage: the winner forecasts the test period once, beside the baselines."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data.splits import spread_out
from ..forecaster.intervals import Intervals, Points
from ..forecaster.model import Forecaster, PointModel
from ..threads import side_by_side
from .dataset import Dataset
from .ridge import fit_ridge

_HELD_ORIGINS = 100


class Tested(NamedTuple):
    judged: pd.DataFrame  # the test forecasts, with the measurements and the baselines
    intervals: Intervals  # from all held-out errors, for the refitted model


def evaluate(dataset: Dataset, model: PointModel, level: float) -> Tested:
    """The test forecasts' own intervals come from validation errors alone, so their coverage is a fair score."""
    data, split = dataset.data, dataset.split
    validation, test = dataset.judge.origins, dataset.sampled_origins(split.test)
    earlier, points = side_by_side(lambda origins: model.predict(data, origins), (validation, test))
    actual, earlier_actual = dataset.actual_after(test), dataset.actual_after(validation)
    # A target that validation never measured has no interval until the test period gives it one.
    first_intervals = Intervals.calibrate(level, earlier, earlier_actual)
    times = dataset.table.index
    judged = Forecaster(model, first_intervals, times[split.test.start - 1]).tabulate(times, test, points)
    columns = {"step": np.arange(1, actual.shape[1] + 1)[:, None], "actual": actual} | baselines(dataset, test)
    if points.base is not None:
        columns["base"] = points.base
    if dataset.layout.controls:
        columns["controls_held"] = _with_controls_held(dataset, model, test, points)
    judged = judged.assign(**{name: np.broadcast_to(values, actual.shape).ravel() for name, values in columns.items()})
    both = Points(*map(np.concatenate, zip(earlier[:3], points[:3], strict=True)))
    return Tested(judged, Intervals.calibrate(level, both, np.concatenate([earlier_actual, actual])))


def baselines(dataset: Dataset, origins: np.ndarray) -> dict[str, np.ndarray]:
    """[origins, horizon, targets] in plant units."""
    ridge = fit_ridge(dataset.data, dataset.origins(dataset.split.train), dataset.judge.origins)
    forecasts = dataset.preprocessor.to_plant_units(ridge.predict(dataset.data, origins))
    return {
        "persistence": np.broadcast_to(dataset.persistence[origins, None], forecasts.shape),
        "ridge": forecasts,
    }


def _with_controls_held(dataset: Dataset, model: PointModel, origins: np.ndarray, planned: Points) -> np.ndarray:
    """Recorded controls often answer to the target, which flatters a model; held ones cannot. A sample only."""
    layout, data = dataset.layout, dataset.data
    controls = slice(layout.planned_columns.start, layout.planned_columns.start + len(layout.controls))

    def forecast_from(origin: int) -> np.ndarray:
        first = max(origin + 1 - model.history, 0)
        inputs = data.inputs[first : origin + layout.horizon + 1].copy(order="F")
        inputs[-layout.horizon :, controls] = inputs[-layout.horizon - 1, controls]
        return model.predict(replace(data.since(first), inputs=inputs), np.array([origin - first])).values[0]

    values, sample = np.full(planned.values.shape, np.nan), spread_out(np.arange(len(origins)), _HELD_ORIGINS)
    values[sample] = side_by_side(forecast_from, origins[sample])
    return values
