"""Each folder in `stored/` was saved by a released format, with the forecast that it gave. Never write one again."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from plantcast.forecaster.forecasting import forecast
from plantcast.forecaster.storage import FORMAT_VERSION, load_forecaster


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_model_of_every_released_format_gives_the_forecast_it_gave(version):
    folder = Path(__file__).with_name("stored") / f"format{version}"
    records = pd.read_csv(folder / "simulated.csv", index_col="time", parse_dates=True)
    forecaster, expected = load_forecaster(folder), pd.read_csv(folder / "forecast.csv")
    model = forecaster.model
    assert model.encoder and model.drift and model.controls and all(model.base.analogues)
    table = forecast(forecaster, records, records[["valve"]], records.index[-4]).table
    np.testing.assert_allclose(table[list(expected)], expected, rtol=1e-3)
