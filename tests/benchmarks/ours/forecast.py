"""One forecast, with its interval, through the Python API of the area's newly trained model."""

from itertools import cycle

from problem import Problem
from worker import WARM_UP_FORECASTS, median_seconds, serve

from plantcast.api import open_model
from plantcast.forecaster.point_model import count_parameters
from plantcast.models.component import BLOCK

_PASSES = 5


def time_forecasts(problem: str, repeats: int) -> dict:
    given = Problem.load(problem)
    model = open_model(given.plant_file, given.area, "challenger")
    records, plan = given.request()
    # As in production, each forecast has one record more than the last, so one in `BLOCK` adapts anew.
    origins = range(BLOCK * -(-repeats // BLOCK), 0, -1)
    requests = [(records[:-back], plan.set_axis(plan.index.shift(-back, given.step))) for back in origins]
    requests = [(past, ahead) for past, ahead in requests if past[given.targets].iloc[-1].notna().any()]
    # Two histories that take turns make each forecast a first one.
    histories = cycle([records, records * 1.001])
    first = median_seconds(lambda: model.forecast(plan, records=next(histories)), repeats, WARM_UP_FORECASTS)

    def one_pass() -> None:
        for past, ahead in requests:
            model.forecast(ahead, records=past)

    fitted = model.forecaster.model
    return {
        "seconds": median_seconds(one_pass, _PASSES, 0) / len(requests),
        "seconds_first": first,
        "parameters": count_parameters(model.forecaster.models),
        "family": fitted.network.architecture.family,
        "history": fitted.network.architecture.history,
    }


if __name__ == "__main__":
    serve(time_forecasts)
