"""Matching a user's records and plan to a model's tags and grid."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from ..data.layout import Layout
from ..data.missing_codes import mask_codes
from ..errors import DataError
from ..names import listing, match_names, suggest

_LONGEST_WAIT = 3  # for a lab sample, in usual waits


def select_tags(records: pd.DataFrame, tags: Sequence[str], layout: Layout, what: str = "the records") -> pd.DataFrame:
    """The columns `tags`, in the model's spelling and time zone."""
    if not len(records):
        raise DataError(f"There are no rows in {what}.")
    if (present := records.columns.tolist()) != list(tags):
        found = match_names(tags, present)
        if missing := [tag for tag in tags if tag not in found]:
            raise DataError(
                f"The model needs tags that are not among the numeric columns of {what}: {listing(missing)}. "
                f"{suggest(missing[0], [name for name in present if name not in found.values()])}"
                + " A tag that is out of service may be left blank."
                * (tags == layout.columns)
            )
        places = {name: place for place, name in enumerate(present)}
        records = tag_frame(records.to_numpy().T[[places[found[tag]] for tag in tags]].T, records.index, tags)
    times = layout.grid.align(records.index, what)
    return records if times is records.index else records.set_axis(times)


def tag_frame(values: np.ndarray, times: pd.DatetimeIndex, tags: Sequence[str]) -> pd.DataFrame:
    """In one block, so that `to_numpy` copies nothing. Nobody else may hold `values`."""
    return create_dataframe_from_blocks([(values.T, np.arange(len(tags)))], times, _names(tuple(tags)))


@lru_cache(maxsize=256)
def _names(tags: tuple[str, ...]) -> pd.Index:
    """Building an index of text takes as long as a network's forecast."""
    return pd.Index(tags, dtype=object)


def resolve_origin(
    layout: Layout, records: pd.DataFrame, at: pd.Timestamp | None = None, with_plan: bool = False
) -> pd.Timestamp:
    """The last grid time up to `at`, or else the present. `with_plan` says that the rows may end with a plan."""
    records, grid = select_tags(records, layout.columns, layout), layout.grid
    if at is not None:
        origin = grid.floor(grid.align(at, "the origin"))
        check_origins(pd.DatetimeIndex([origin]), records, grid.ceil(records.index[-1]))
        return origin
    values = records.to_numpy()
    if layout.measured(values[-1:])[0]:
        return grid.ceil(records.index[-1])
    if not len(times := records.index[layout.measured(values)]):
        raise DataError("The records hold no measurements.")
    # Rows after the last measurement are written ahead, unless lab samples are all that is ever measured.
    wait = (times[1:] - times[:-1]).median() / grid.length if len(times) > 1 else 1
    settings = records[list(layout.controls)].dropna(how="all")
    if wait < 2 or not len(settings):
        return grid.ceil(times[-1])
    most = int(_LONGEST_WAIT * wait)
    since = grid.starting(grid.ceil(times[-1]), most + layout.horizon + 1)
    steps = since.searchsorted(settings.index[-1])
    if with_plan and steps >= layout.horizon:
        steps -= layout.horizon
    return since[steps if steps <= most else 0]


def check_origins(origins: pd.DatetimeIndex, records: pd.DataFrame, last: pd.Timestamp) -> None:
    if len(outside := origins[(origins < records.index[0]) | (origins > last)]):
        raise DataError(
            f"The records run from {records.index[0]} to {last}, so there is no forecast from {listing(outside, 5)}."
        )


def planned_values(
    plan: pd.DataFrame, tags: Sequence[str], layout: Layout, origin: pd.Timestamp, times: pd.DatetimeIndex
) -> np.ndarray:
    """[times, tags]"""
    plan = mask_codes(select_tags(plan, tags, layout, "the plan"), layout.codes)
    if not plan.index.equals(times):
        plan = plan.iloc[slice(*plan.index.searchsorted([origin, times[-1]], side="right"))]
    check_limits(plan, layout)
    if not plan.index.equals(times):
        plan = (layout.grid.place(plan) if len(plan) else plan).reindex(times)
    if (blank := np.isnan(values := plan.to_numpy())).any():
        lacking = [tag for tag, lacks in zip(tags, blank.any(axis=0), strict=True) if lacks]
        raise DataError(
            f"The plan must cover every step from {times[0]} to {times[-1]}. "
            f"It lacks {listing(lacking)} at {listing(times[blank.any(axis=1)], 5)}."
        )
    return values


def check_limits(plan: pd.DataFrame, layout: Layout) -> None:
    values, tags = plan.to_numpy(), plan.columns.tolist()
    low, high = layout.limits[[layout.columns.index(tag) for tag in tags]].T
    for row, column in zip(*((values < low) | (values > high)).nonzero(), strict=True):
        raise DataError(
            f"The plan sets {tags[column]} to {values[row, column]:g} at {plan.index[row]}, "
            f"outside its limits of {low[column]:g} to {high[column]:g}."
        )
