"""The evaluation step: the best trial forecasts the test period once, beside the baselines."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data.splits import stratified_sample
from ..forecaster.forecaster import forecast_table
from ..forecaster.intervals import Intervals, PointForecast
from ..forecaster.point_model import PointModel
from ..utils.state import State
from ..utils.threads import parallel_map
from .dataset import Dataset
from .ridge import fit_ridge, ridge_estimates

_HELD_ORIGINS = 100


class TestResult(NamedTuple):
    forecasts: pd.DataFrame  # with the measurements and the baselines
    intervals: list[Intervals]  # of each variant, from all held-out errors, for the refitted model
    distributions: dict[str, State]  # from the validation errors alone, for `forecast` and `no_plan`


def score_on_test(dataset: Dataset, models: list[PointModel], level: float) -> TestResult:
    """`forecast` is given the future only of tags that do not answer the plant, as the others' would give it away.

    Its intervals come from validation errors alone, so their coverage is a fair score.
    """
    schema, periods = dataset.schema, (dataset.scorer.origins, dataset.sampled_origins(dataset.split.test))
    by_given, (earlier_actual, actual) = {model.given: model for model in models}, map(dataset.actual_after, periods)
    jobs = [(model, origins) for model in models for origins in periods]
    forecasts = parallel_map(lambda job: job[0].predict(dataset.data, job[1]), jobs)
    earlier, points = (dict(zip(by_given, forecasts[period::2], strict=True)) for period in range(2))

    given, test = dataset.exogenous, periods[1]

    # A target that validation never measured has no interval until the test period gives it one.
    validated = {tags: Intervals.calibrate(level, earlier[tags], earlier_actual) for tags in {given, ()}}

    def bounded(tags: tuple[str, ...]) -> np.ndarray:
        edges = validated[tags].around(points[tags])
        return np.clip([points[tags].values, *edges], *dataset.guard.bounds(dataset.persistence[test])[:, :, None])

    columns = {"ridge": ridge_baseline(dataset, test)}
    if by_given[given].ensemble:
        columns["base"] = points[given].base
    if schema.planned:
        columns |= dict(zip(("no_plan", "no_plan_lower", "no_plan_upper"), bounded(()), strict=True))
    if schema.controls:
        sample = stratified_sample(np.arange(len(test)), _HELD_ORIGINS)
        held = by_given[schema.planned].predict_holding(dataset.data, test[sample], schema.controls)
        columns["controls_held"] = np.full(actual.shape, np.nan)
        columns["controls_held"][sample] = held.values
    scored = dataset.score(forecast_table(schema, dataset.table.index, test, *bounded(given)))
    held_out = np.concatenate([earlier_actual, actual])
    return TestResult(
        scored.assign(**{name: schema.in_plant_units(values).ravel() for name, values in columns.items()}),
        [
            Intervals.calibrate(level, PointForecast.joined([earlier[each], points[each]]), held_out)
            for each in by_given
        ],
        {name: validated[tags].distribution.to_state() for name, tags in (("forecast", given), ("no_plan", ()))},
    )


def ridge_baseline(dataset: Dataset, origins: np.ndarray) -> np.ndarray:
    """[origins, horizon, targets] in plant units."""
    data = dataset.data.given_only(dataset.exogenous)
    periods = dataset.origins(dataset.split.train), dataset.scorer.origins
    values = (
        fit_ridge(data, *periods).predict(data, origins)
        if data.schema.horizon
        else ridge_estimates(data, *periods, origins)
    )
    return dataset.preprocessor.to_plant_units(values)
