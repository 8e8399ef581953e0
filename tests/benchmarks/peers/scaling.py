"""The standardised, gap-free table that the searching peers read."""

import numpy as np
import pandas as pd


class Standardised:
    """Statistics come from the first `fitted_rows` only."""

    def __init__(self, records: pd.DataFrame, fitted_rows: int) -> None:
        fitted = records.iloc[:fitted_rows]
        self._mean, self._deviation = fitted.mean(), fitted.std().replace(0, 1)
        self.table = ((records - self._mean) / self._deviation).ffill().fillna(0).astype("float32")

    def to_plant_units(self, values: np.ndarray, tags: list[str]) -> np.ndarray:
        return values * self._deviation[tags].to_numpy() + self._mean[tags].to_numpy()
