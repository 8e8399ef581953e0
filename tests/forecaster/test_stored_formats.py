"""Each model in `stored/` was saved by a released format, with the forecast that it gave. Never write one again."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from plantcast.forecaster.storage import load_forecaster
from plants import forecast

STORED = sorted(path.parent for path in Path(__file__).with_name("stored").glob("*/*/model.json"))


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: f"{folder.parent.name}-{folder.name}")
def test_a_model_of_every_released_format_gives_the_forecast_it_gave(folder):
    source = next(path for path in (folder / "simulated.csv", folder.parent / "simulated.csv") if path.exists())
    records = pd.read_csv(source, index_col="time", parse_dates=True).astype(float)
    forecaster, expected = load_forecaster(folder), pd.read_csv(folder / "forecast.csv")
    table = forecast(forecaster, records, records[list(forecaster.schema.planned)], records.index[-4]).table
    np.testing.assert_allclose(table[list(expected)], expected, rtol=1e-5)
