"""The forecast table: a row for each origin, time and target."""

import numpy as np
import pandas as pd

from ..data.schema import TableSchema

# Each column's type in JSON and in the MLflow signature, where times are text.
FORECAST_COLUMNS = {"origin": str, "time": str, "tag": str, "forecast": float, "lower": float, "upper": float}


def forecast_table(
    schema: TableSchema, times: pd.DatetimeIndex, origins: np.ndarray, **columns: np.ndarray
) -> pd.DataFrame:
    """`origins` are rows of `times`, and each of `columns` is [origins, horizon, targets]."""
    origin, step, target = np.indices((len(origins), schema.horizon, len(schema.targets))).reshape(3, -1)
    keys = {"origin": times.array[origins[origin]], "time": times.array[origins[origin] + step + 1]}
    tags = pd.array(schema.targets, dtype="str").take(target)
    return pd.DataFrame(keys | {"tag": tags} | {name: values.ravel() for name, values in columns.items()})


def with_text_times(table: pd.DataFrame) -> pd.DataFrame:
    times = {name: table[name] for name in ("origin", "time") if name in table}
    return table.assign(
        **{name: each.map({time: time.isoformat() for time in each.unique()}) for name, each in times.items()}
    )
