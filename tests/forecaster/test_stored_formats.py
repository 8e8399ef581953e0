# ruff: noqa: F811
"""Each model in `stored/` was saved by a released format, with the forecast that it gave. Never write one again."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import plantcast
from plantcast.app.promotion import rollback
from plantcast.app.status import area_status
from plantcast.errors import ModelError
from plantcast.evaluation.backtest import Backtester
from plantcast.forecaster.storage import load_forecaster
from plants import forecast, tank
from production import strong, works  # noqa: F401

STORED = sorted(path.parent for path in Path(__file__).with_name("stored").glob("*/*/model.json"))


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: f"{folder.parent.name}-{folder.name}")
def test_a_model_of_every_released_format_gives_the_forecast_it_gave(folder):
    source = next(path for path in (folder / "simulated.csv", folder.parent / "simulated.csv") if path.exists())
    records = pd.read_csv(source, index_col="time", parse_dates=True).astype(float)
    forecaster, expected = load_forecaster(folder), pd.read_csv(folder / "forecast.csv")
    plan = records[list(forecaster.schema.planned)] if forecaster.schema.horizon else None
    table = forecast(forecaster, records, plan, records.index[-4]).table
    np.testing.assert_allclose(table[list(expected)], expected, rtol=1e-5)


def test_format_1_holds_without_a_plan_and_asks_to_be_trained_again_for_advice():
    model = plantcast.load(stored := STORED[0].with_name("lstm"))
    records = pd.read_csv(stored.with_name("simulated.csv"), index_col="time", parse_dates=True)
    origin = records.index[-4]
    held = records[["valve", "feed"]][:origin].reindex(records.index).ffill()
    expected, (table, notes) = (model.forecast(plan, at=origin, records=records) for plan in (held, None))
    pd.testing.assert_frame_equal(table, expected.table)
    assert "hold their last values: valve, feed" in notes[-1]
    past = model.backtest([origin], records=records, allow_fitted=True, no_plan=True).table
    np.testing.assert_allclose(past["forecast"], table["forecast"], rtol=1e-5)
    for ask in (partial(model.what_if, "valve=+1"), partial(model.recommend, "level=100")):
        with pytest.raises(ModelError, match="Train it again"):
            ask(records=records)


def test_format_1_is_scored_without_the_future_of_a_control_under_feedback():
    forecaster = load_forecaster(STORED[0].with_name("lstm"))
    records = tank().astype(float)
    assert Backtester(forecaster, records).exogenous == ["valve", "feed"]
    answering = records.assign(valve=records["valve"] + 30 * (records["feed"] - 10))
    answering["level"] = records["level"] + 20 * (records["feed"].shift(-1).ffill() - 10)
    assert Backtester(forecaster, answering).exogenous == ["feed"]


def test_a_registered_model_of_format_1_is_reported_on_replaced_and_rolled_back_to(works):
    stored = STORED[0].with_name("lstm")
    works.add_champion(strong())
    uri = works.store.client.get_model_version_download_uri(works.name, "1")
    folder = Path(works.store.artifacts(uri).artifact_dir, "artifacts", "forecaster")
    (folder / "training.json").unlink()  # format 1 keeps that in the run
    for name in ("model.json", "weights.safetensors"):
        shutil.copy(stored / name, folder)
    works.add_champion(strong())
    assert rollback(works.area).version == area_status(works.area)["champion"] == 1

    records = pd.read_csv(stored.with_name("simulated.csv"), index_col="time", parse_dates=True)
    model, expected = plantcast.open_model(works.file), pd.read_csv(stored / "forecast.csv")
    table, _ = model.forecast(records[list(model.schema.planned)], at=records.index[-4], records=records)
    np.testing.assert_allclose(table[list(expected)], expected, rtol=1e-5)
    assert "It is the champion" in model.report(records=records)
