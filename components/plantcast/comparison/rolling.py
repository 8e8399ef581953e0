"""Rolling-origin evaluation: before each fold, every model is trained anew on the records so far."""

import time
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from ..data.size_limits import check_size
from ..data.splits import stratified_sample
from ..data.table import AreaTable
from ..errors import DataError, ModelError
from ..evaluation.backtest import Outcomes
from ..training import pipeline
from ..training.pipeline import Job
from ..training.tracker import Tracker
from ..utils.threads import single_threaded
from .fold import Fold, Rival
from .options import Options
from .results import OURS, Evaluation

_COLUMNS = ["fold", "origin", "time", "tag", "step", "forecast", "lower", "upper", "actual", "persistence"]


def evaluate_rolling(job: Job, table: AreaTable, options: Options, rivals: Mapping[str, Rival]) -> Evaluation:
    schema, count = table.schema, len(table.schema.targets)
    check_size(
        "The comparison", options.origins * schema.steps * count * (len(rivals) + 2), 1, "Give fewer `origins=`."
    )
    measured = np.flatnonzero(table.values.iloc[:, :count].notna().any(axis=1))
    edges = measured[
        np.linspace((1 - options.share) * (len(measured) - 1), len(measured) - 1, options.folds + 1).astype(int)
    ]
    if edges[-1] - edges[-2] < schema.steps:
        raise DataError("The last fold would be shorter than the horizon. Give fewer `folds=`, or a larger `share=`.")
    parts, seconds, withheld = [], pd.Series(0.0, [OURS, *rivals]), set[str]()
    for number, (first, stop) in enumerate(pairwise(edges.tolist()), 1):
        name = f"fold {number}/{options.folds}"
        job.tracker.progress(name, f"training on the {first:,} steps before {table.values.index[first]}")
        scored, given = job.runner.step(evaluate_fold, job, table, range(first, stop), options, rivals, seconds)
        parts += [scored.assign(fold=number)] * bool(len(scored))
        withheld |= set(schema.planned) - set(given)
    if not parts:
        raise DataError("No target was measured in the folds while the unit ran. Give a larger `share=`, or `until=`.")
    forecasts = pd.concat(parts, ignore_index=True)[["model", *_COLUMNS]]
    if forecasts["actual"].equals(forecasts["persistence"]):
        raise DataError("No target moves in the folds, so no model can beat persistence. Give a larger `share=`.")
    return Evaluation(forecasts, schema, seconds.to_dict(), [tag for tag in schema.planned if tag in withheld])


@single_threaded()
def evaluate_fold(
    job: Job, table: AreaTable, rows: range, options: Options, rivals: Mapping[str, Rival], seconds: pd.Series
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Every model's scored forecasts, and the tags whose future they were given. It adds to `seconds`."""
    schema, started = table.schema, time.perf_counter()
    quiet = Job(job.area, Tracker(show=lambda line: None), job.runner)
    quiet.tracker.summary.tags["data_digest"] = job.data_digest
    dataset, _, forecaster = pipeline.train(quiet, replace(table, values=table.values.iloc[: rows.start]))
    assert forecaster
    screened = forecaster.guard.screen(table.values)
    outcomes = Outcomes(screened.measurements, forecaster.model.preprocessor)
    # Results that were still at the lab when the fold began have been trained on.
    origins = np.arange(
        rows.start + schema.delays[: len(schema.outputs)].max(), min(rows.stop, len(table.values) - schema.horizon)
    )
    so_far = np.r_[0, np.cumsum(~np.isnan(outcomes.actual).all(axis=1))]
    is_scored = so_far[origins + schema.horizon + 1] > so_far[origins + schema.lead_steps[0]]
    origins = origins[is_scored & schema.measured(table.values.to_numpy()[origins])]
    origins = stratified_sample(origins, -(-options.origins // options.folds))
    given = () if options.no_plan else dataset.exogenous
    if not len(origins):
        return pd.DataFrame(), given
    own = outcomes.score(whole := forecaster.predict(screened, origins, given))
    seconds[OURS] += time.perf_counter() - started

    parts = [
        own.assign(model=OURS),
        own.assign(model="persistence", forecast=own["persistence"], lower=np.nan, upper=np.nan),
    ]
    fold, kept = Fold(dataset, screened.inputs, origins, given), whole.index.get_indexer(own.index)
    bounds = schema.in_plant_units(np.nan_to_num(forecaster.guard.bounds(outcomes.persistence[origins])))
    for name, rival in rivals.items():
        started = time.perf_counter()
        if not np.isfinite(values := np.array(rival(fold, job.area.interval))).all():
            raise ModelError(f"The rival {name} gave a forecast that is not a number.")
        seconds[name] += time.perf_counter() - started
        forecast, *edges = values.clip(*bounds[:, :, None]).reshape(len(values), -1)[:, kept]  # as Plantcast's are
        lower, upper = edges or (np.nan, np.nan)
        parts.append(own.assign(model=name, forecast=forecast, lower=lower, upper=upper))
    return pd.concat(parts).dropna(subset=["actual", "persistence"]), given
