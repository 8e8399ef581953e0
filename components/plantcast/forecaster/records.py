"""Matching a user's records and plan to a model's tags and grid."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..data.missing_codes import mask_codes
from ..data.reading.numbers import is_word
from ..data.schema import TableSchema
from ..data.text_tags import with_indicators
from ..errors import DataError
from ..utils.names import listing, match_names, suggest

_LONGEST_WAIT = 3  # for a lab sample, in usual waits
_UNITS = {name: pd.Timedelta(1, name) for name in ("days", "hours", "minutes", "seconds")}


def select_tags(
    records: pd.DataFrame, tags: Sequence[str], schema: TableSchema, what: str = "the records"
) -> pd.DataFrame:
    """The columns `tags`, in the model's spelling and time zone."""
    if not len(records):
        raise DataError(f"There are no rows in {what}.")
    if (present := records.columns.tolist()) != list(tags):
        records = with_indicators(records, schema.words)
        if what == "the records":  # derived tags are worked out on the grid
            records = records.assign(**{tag: np.nan for tag in schema.derived if tag not in present})
        found = match_names(tags, present := records.columns.tolist())
        if missing := list(dict.fromkeys(schema.indicators.get(tag, tag) for tag in tags if tag not in found)):
            raise DataError(
                f"The model needs tags that are not among the numeric columns of {what}: {listing(missing)}. "
                f"{suggest(missing[0], [name for name in present if name not in found.values()])}"
                + " A tag that is out of service may be left blank."
                * (tags == schema.columns)
            )
        indices = {name: index for index, name in enumerate(present)}
        values = records.to_numpy().T[[indices[found[tag]] for tag in tags]].T
        records = pd.DataFrame(values, records.index, list(tags), copy=False)
    if len(worded := np.flatnonzero(is_word(np.fmin.reduce(records.to_numpy())))):
        raise DataError(f"In {what}, {listing(records.columns[worded])} holds text, where the model needs numbers.")
    times = schema.grid.align(records.index, what)
    return records if times is records.index else records.set_axis(times)


def resolve_origin(
    schema: TableSchema, records: pd.DataFrame, at: pd.Timestamp | None = None, with_plan: bool = False
) -> pd.Timestamp:
    """The last grid time up to `at`, or else the present. `with_plan` says that the rows may end with a plan."""
    records, grid = select_tags(records, schema.columns, schema), schema.grid
    if at is not None:
        origin = grid.floor(grid.align(at, "the origin"))
        check_origins(pd.DatetimeIndex([origin]), records, grid.ceil(records.index[-1]))
        return origin
    values = records.to_numpy()
    if schema.measured(values[-1:])[0]:
        return grid.ceil(records.index[-1])
    if not len(times := records.index[schema.measured(values)]):
        raise DataError("The records hold no measurements.")
    # Rows after the last measurement are written ahead, unless lab samples are all that is ever measured.
    wait = (times[1:] - times[:-1]).median() / grid.length if len(times) > 1 else 1
    settings = records[list(schema.controls)].dropna(how="all")
    if wait < 2 or not len(settings):
        return grid.ceil(times[-1])
    most = int(_LONGEST_WAIT * wait)
    since = grid.starting(grid.ceil(times[-1]), most + schema.horizon + 1)
    steps = since.searchsorted(settings.index[-1])
    if with_plan and steps >= schema.horizon:
        steps -= schema.horizon
    return since[steps if steps <= most else 0]


def note_on_age(origin: pd.Timestamp, schema: TableSchema) -> list[str]:
    """If the last record is older than it would be while records keep coming."""
    age = pd.Timestamp.now(origin.tz) - origin
    if age <= (_LONGEST_WAIT + int(schema.delays.min())) * schema.grid.length:
        return []
    amount = next(f"{age // unit:,} {name}" for name, unit in _UNITS.items() if age >= 2 * unit or name == "seconds")
    hint = " If its time is local and this machine's is not, set `timezone`." * (
        origin.tz is None and age < _UNITS["days"]
    )
    return [f"The last record is {amount} old, from {origin}.{hint}"]


def check_origins(origins: pd.DatetimeIndex, records: pd.DataFrame, last: pd.Timestamp) -> None:
    if len(outside := origins[(origins < records.index[0]) | (origins > last)]):
        raise DataError(
            f"The records run from {records.index[0]} to {last}, so there is no forecast from {listing(outside, 5)}."
        )


def planned_values(
    plan: pd.DataFrame, tags: Sequence[str], schema: TableSchema, origin: pd.Timestamp, times: pd.DatetimeIndex
) -> np.ndarray:
    """[times, tags]"""
    plan = mask_codes(select_tags(plan, tags, schema, "the plan"), schema.codes)
    if not plan.index.equals(times):
        plan = plan.iloc[slice(*plan.index.searchsorted([origin, times[-1]], side="right"))]
    check_limits(plan, schema)
    if not plan.index.equals(times):
        plan = (schema.grid.place(plan) if len(plan) else plan).reindex(times)
    if (blank := np.isnan(values := plan.to_numpy())).any():
        lacking = [tag for tag, lacks in zip(tags, blank.any(axis=0), strict=True) if lacks]
        raise DataError(
            f"The plan must cover every step from {times[0]} to {times[-1]}. "
            f"It lacks {listing(lacking)} at {listing(times[blank.any(axis=1)], 5)}."
        )
    return values


def check_limits(plan: pd.DataFrame, schema: TableSchema) -> None:
    values, tags = plan.to_numpy(), plan.columns.tolist()
    low, high = schema.limits[[schema.columns.index(tag) for tag in tags]].T
    for row, column in zip(*((values < low) | (values > high)).nonzero(), strict=True):
        raise DataError(
            f"The plan sets {tags[column]} to {values[row, column]:g} at {plan.index[row]}, "
            f"outside its limits of {low[column]:g} to {high[column]:g}."
        )
