"""From a table to the frames that NeuralForecast reads."""

import numpy as np
import pandas as pd


def long_frame(
    table: pd.DataFrame, rows: np.ndarray, targets: list[str], covariates: list[str], with_targets: bool = True
) -> pd.DataFrame:
    """NeuralForecast's form of `rows` [stretches, steps]: a series for each stretch and target, timed by row."""
    every_row = np.repeat(rows, len(targets), axis=0)
    series = np.repeat(np.arange(len(every_row)), rows.shape[1])
    columns = {"unique_id": series, "ds": every_row.ravel()}
    if with_targets:
        columns["y"] = table[targets].to_numpy()[columns["ds"], series % len(targets)]
    return pd.DataFrame(columns | dict(zip(covariates, table[covariates].to_numpy()[columns["ds"]].T, strict=True)))
