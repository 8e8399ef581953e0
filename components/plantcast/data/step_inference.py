"""The step of the time grid that suits some records."""

import numpy as np
import pandas as pd

from ..errors import DataError
from ..utils.names import listing

_ROUND_STEPS = {"s": (1, 2, 5, 10, 15, 30), "min": (1, 2, 5, 10, 15, 30), "h": (1, 2, 3, 4, 6, 8, 12), "D": (1, 7)}


def infer_step(values: pd.DataFrame) -> str:
    """The usual interval of the tags that are recorded most; rows alone mislead where each has its own stamps."""
    most = values.loc[:, values.count() >= values.count().max() / 2].iloc[:, :20]
    times = [column.dropna().index.unique() for _, column in most.items()]
    if not (gaps := [(each[1:] - each[:-1]).median() for each in times if len(each) > 1]):
        raise DataError(f"No tag has values at two times; the tags are: {listing(values.columns) or 'none'}.")
    usual = pd.Series(gaps).median()
    if usual > pd.Timedelta("27D"):
        return f"{round(usual / pd.Timedelta('30.4D'))}MS"
    steps = [f"{count}{unit}" for unit, counts in _ROUND_STEPS.items() for count in counts]
    nearest = min(steps, key=lambda step: abs(np.log(pd.Timedelta(step) / usual)))
    if abs(pd.Timedelta(nearest) / usual - 1) > 0.1:
        for unit in ("D", "h", "min", "s", "ms"):
            if not usual % pd.Timedelta(1, unit):
                return f"{usual // pd.Timedelta(1, unit)}{unit}"
    return nearest
