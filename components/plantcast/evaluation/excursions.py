"""How well scored forecasts foresaw the times at which a target went off spec."""

import numpy as np
import pandas as pd

from ..data.schema import TableSchema
from ..forecaster.distribution import OFF_SPEC_BY_THEN


def excursion_scores(scored: pd.DataFrame, schema: TableSchema, chance: float) -> pd.DataFrame:
    """A row for each target with a spec. A warning is a forecast, made while on spec, whose chance is over `chance`."""
    rows = {}
    for tag, (low, high), delay in zip(
        schema.targets, schema.in_plant_units(schema.specs).T, schema.delays, strict=False
    ):
        if schema.rules(tag).spec == (None, None):
            continue
        own = scored[scored["tag"] == tag]
        own = own.assign(warns=own.groupby("origin")[OFF_SPEC_BY_THEN].transform("max") > chance).dropna(
            subset="actual"
        )
        own = own.assign(is_off=~own["actual"].between(low, high))
        is_off = own.groupby("time")["is_off"].first()
        ahead = own[own["persistence"].between(low, high)]
        starts = ahead[ahead["time"].isin(is_off.index[is_off & ~is_off.shift(fill_value=False)])]
        leads = starts[starts["warns"]].groupby("time")["step"].max() + delay
        came_true = ahead[ahead["warns"]].groupby("origin")["is_off"].any()
        rows[tag] = {
            "excursions": starts["time"].nunique(),
            "foreseen": len(leads),
            "lead": float(leads.median()) if len(leads) else np.nan,  # in steps before it was measured and reported
            "warnings": len(came_true),
            "false_alarms": int((~came_true).sum()),
        }
    return pd.DataFrame.from_dict(rows, "index")
