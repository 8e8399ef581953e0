"""Matching a user's records and plan to a model's tags and grid."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from ..data.layout import Layout
from ..data.missing_codes import mask_codes
from ..errors import DataError
from ..names import listing, match_names, suggest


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
        values = records.to_numpy().T[[places[found[tag]] for tag in tags]].T
        records = pd.DataFrame(values, records.index, _names(tuple(tags)), copy=False)
    times = layout.grid.align(records.index, what)
    return records if times is records.index else records.set_axis(times)


@lru_cache(maxsize=256)
def _names(tags: tuple[str, ...]) -> pd.Index:
    """Building an index of text takes as long as a network's forecast."""
    return pd.Index(tags, dtype=object)


def resolve_origin(layout: Layout, records: pd.DataFrame, at: pd.Timestamp | None = None) -> pd.Timestamp:
    """The last grid time up to `at`, or else that of the last measurement: rows of planned tags may follow it."""
    records = select_tags(records, layout.columns, layout)
    if at is not None:
        origin = layout.grid.floor(layout.grid.align(at, "the origin"))
        check_origins(pd.DatetimeIndex([origin]), records, layout.grid.ceil(records.index[-1]))
        return origin
    measured = np.ones(len(layout.columns), dtype=bool)
    measured[layout.planned_columns] = False
    values = records.to_numpy()
    for row in range(len(values) - 1, -1, -1):
        if not np.isnan(values[row, measured]).all():
            return layout.grid.ceil(records.index[row])
    raise DataError("The records hold no measurements.")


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
    for row, column in np.argwhere((values < low) | (values > high)):
        raise DataError(
            f"The plan sets {tags[column]} to {values[row, column]:g} at {plan.index[row]}, "
            f"outside its limits of {low[column]:g} to {high[column]:g}."
        )
