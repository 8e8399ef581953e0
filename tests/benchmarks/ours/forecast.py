"""One forecast, with its interval, from the area's newly trained model."""

from itertools import cycle
from pathlib import Path

from problem import Problem
from worker import WARM_UP_FORECASTS, median_seconds, serve

from plantcast.forecaster.forecasting import forecast
from plantcast.plant_file import load_plant
from plantcast.registry.store import Store
from plantcast.registry.versions import CHALLENGER, find_version, open_forecaster


def time_forecasts(problem: str, repeats: int) -> dict:
    given, store = Problem.load(problem), Store()
    name = load_plant(Path(given.plant_file)).model_name(given.area)
    forecaster = open_forecaster(store, find_version(store, name, CHALLENGER))
    records, plan = given.request()
    architecture = forecaster.model.network.architecture
    # The model remembers its last adaptation, so two histories take turns to make each forecast a first one.
    histories = cycle([records, records * 1.001])
    return {
        "seconds": median_seconds(lambda: forecast(forecaster, next(histories), plan), repeats, WARM_UP_FORECASTS),
        "seconds_again": median_seconds(lambda: forecast(forecaster, records, plan), repeats, WARM_UP_FORECASTS),
        "parameters": forecaster.model.parameters,
        "family": architecture.family,
        "history": architecture.history,
    }


if __name__ == "__main__":
    serve(time_forecasts)
