"""One forecast, with its interval, from the area's newly trained model."""

import time
from itertools import cycle
from pathlib import Path

from problem import Problem
from worker import WARM_UP_FORECASTS, median_seconds, serve

from plantcast.api import open_model
from plantcast.forecaster.forecasting import forecast
from plantcast.models.base import BLOCK


def time_forecasts(problem: str, repeats: int) -> dict:
    given = Problem.load(problem)
    forecaster = open_model(Path(given.plant_file), given.area, "challenger").forecaster
    records, plan = given.request()
    # As in production, each forecast has one record more than the last, so one in `BLOCK` adapts anew.
    origins = range(BLOCK * -(-repeats // BLOCK), 0, -1)
    requests = [(records[:-back], plan.set_axis(plan.index.shift(-back, given.step))) for back in origins]
    requests = [(past, ahead) for past, ahead in requests if past[given.targets].iloc[-1].notna().any()]
    # Two histories that take turns make each forecast a first one.
    histories = cycle([records, records * 1.001])
    first = median_seconds(lambda: forecast(forecaster, next(histories), plan), repeats, WARM_UP_FORECASTS)
    started = time.process_time()
    for request in requests:
        forecast(forecaster, *request)
    architecture = forecaster.model.network.architecture
    return {
        "seconds": (time.process_time() - started) / len(requests),
        "seconds_first": first,
        "parameters": forecaster.model.parameters,
        "family": architecture.family,
        "history": architecture.history,
    }


if __name__ == "__main__":
    serve(time_forecasts)
