"""The preprocessing step: split in time, find the controls under feedback, choose the cleaning, and scale."""

from dataclasses import replace

import numpy as np

from ..config import Area, Cleaning
from ..data.guard import Guard
from ..data.preprocessing import Preprocessor, fit_statistics
from ..data.shutdowns import Operation, fit_idle_levels, operation
from ..data.splits import split_in_time
from ..data.table import AreaTable
from ..errors import DataError
from ..identification.feedback import find_feedback
from .dataset import Dataset
from .ridge import fit_ridge

_MIN_ORIGINS = 5
_MIN_MEASUREMENTS = 20
_TRIED_Z, _TRIED_SMOOTHING = ("off", 6.0, 3.0), (1, 3)
_MIN_GAIN = 0.002  # of two cleanings that score alike, the lighter one stays


def split_table(table: AreaTable, area: Area) -> Dataset:
    """With the lightest cleaning that the area allows. Raises if a period is too thin to use."""
    schema, values = table.schema, table.values
    count = len(schema.targets)
    targets, (low, high) = values.to_numpy()[:, :count], schema.limits[:count].T
    measured = ((targets >= low) & (targets <= high)).any(axis=1)
    if not measured.any():
        raise DataError("No target has a valid measurement.")
    split = split_in_time(measured, area.split)
    # The shares count only the time in which the unit ran.
    states = operation(values, schema, fit_idle_levels(values.iloc[: split.train.stop], schema))
    if not (running := measured & (states == Operation.RUNNING)).any():
        raise DataError("The unit is never running when a target is measured. Check `running` and `exclude`.")
    split = split_in_time(running, area.split)
    screened = (guard := Guard.fit(values.iloc[: split.train.stop], schema)).screen(values)
    statistics = fit_statistics(screened.measurements.to_numpy()[: split.train.stop], schema)
    preprocessor = Preprocessor(schema, statistics, _cleanings(area.cleaning)[0])
    dataset = Dataset(screened.measurements, preprocessor, split, guard, values, screened.findings())
    _check_periods(dataset)
    return dataset


def choose_cleaning(table: AreaTable, area: Area) -> Dataset:
    lightest = split_table(table, area)
    if lightest.schema.controls:
        structure, feedback = find_feedback(lightest.table.iloc[: lightest.split.test.start], lightest.preprocessor)
        lightest = replace(lightest, structure=structure, feedback=feedback)
    if not lightest.schema.horizon:  # it reads trailing means, and weighs each result itself
        return lightest
    values, split, schema = lightest.table, lightest.split, lightest.schema
    options = [replace(lightest.preprocessor, cleaning=cleaning) for cleaning in _cleanings(area.cleaning)]
    # The choice rests on the named tags alone, so that its cost does not grow with the table's width.
    earlier, width = values.iloc[: split.test.start], schema.planned_columns.stop
    candidates = (replace(lightest, table=earlier, preprocessor=option, width=width) for option in options)
    scores = list(map(_ridge_score, candidates)) if len(options) > 1 else [1.0]
    best = next(option for option, score in zip(options, scores, strict=True) if score <= min(scores) * (1 + _MIN_GAIN))
    return replace(lightest, preprocessor=best)


def _cleanings(given: Cleaning) -> list[Cleaning]:
    """The lightest first."""
    thresholds = _TRIED_Z if given.outlier_z == "auto" else [given.outlier_z]
    widths = _TRIED_SMOOTHING if given.smoothing == "auto" else [given.smoothing]
    # Smoothing spreads a spike that was not removed, so it is only tried with the strictest threshold.
    pairs = [(z, widths[0]) for z in thresholds] + [(thresholds[-1], width) for width in widths[1:]]
    return [given.model_copy(update={"outlier_z": z, "smoothing": width}) for z, width in pairs]


def _ridge_score(dataset: Dataset) -> float:
    """Without the running medians, which read past the cleaning and would hide what it does."""
    origins = dataset.scorer.origins
    ridge = fit_ridge(dataset.data, dataset.origins(dataset.split.train), origins, medians=False)
    return dataset.scorer.score(ridge.predict(dataset.data, origins))


def _check_periods(dataset: Dataset) -> None:
    split, times, schema = dataset.split, dataset.table.index, dataset.schema

    def span(first: int, stop: int) -> str:
        return f"from {times[first]} to {times[max(stop - 1, first)]}"

    for target, tag in enumerate(schema.targets):
        count = np.count_nonzero(~np.isnan(dataset.actual[: split.train.stop, target]))
        if count < _MIN_MEASUREMENTS or dataset.preprocessor.statistics.spread[target] == 0:
            raise DataError(
                f"{tag} is seldom measured, or never changes, in the training period {span(0, split.train.stop)}. "
                "Cut the records to where it is in service, or take it out of `targets`."
            )
    for name, period in vars(split).items():
        if len(dataset.origins(period)) < _MIN_ORIGINS:
            raise DataError(
                f"The {name} period {span(period.start, period.stop)} holds too few windows of {schema.steps} step(s). "
                "Give more records, shorten `horizon`, or change `split`."
            )
    held_out = np.concatenate([dataset.sampled_origins(split.validation), dataset.sampled_origins(split.test)])
    for tag, actual in zip(schema.targets, dataset.actual_after(held_out).T, strict=True):
        if np.isnan(actual).all():
            raise DataError(
                f"{tag} has no valid measurement {span(split.validation.start, len(times))}, so it cannot be scored. "
                "Use `until=` to leave that time out, or take the tag out of `targets`."
            )
