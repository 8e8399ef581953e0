"""One forecast of NeuralForecast's LSTM. It is barely trained, as its weights do not change the time."""

import numpy as np
import pandas as pd
import torch
from neuralforecast import NeuralForecast
from neuralforecast.models import LSTM
from problem import Problem
from worker import WARM_UP_FORECASTS, median_seconds, serve

from .long_frames import long_frame
from .settings import QUIET_TRAINER, count_parameters, nearest_width


def time_forecasts(problem: str, history: int, parameters: int, repeats: int) -> dict:
    torch.set_num_threads(1)
    given = Problem.load(problem)
    targets, planned, observed = given.targets, given.planned, given.helpers + given.observed
    records, plan = given.request()

    def model(width: int) -> LSTM:
        sizes = {"encoder_hidden_size": width, "decoder_hidden_size": width}
        covariates = {"futr_exog_list": planned, "hist_exog_list": observed}
        return LSTM(given.horizon, history, scaler_type="standard", max_steps=1, **sizes, **covariates, **QUIET_TRAINER)

    chosen = model(nearest_width(model, parameters))
    forecaster = NeuralForecast([chosen], freq=1)
    forecaster.fit(long_frame(records.ffill().bfill(), np.arange(len(records))[None], targets, planned + observed))

    def forecast() -> pd.DataFrame:
        past = long_frame(
            records.iloc[-history:].ffill().bfill(), np.arange(history)[None], targets, planned + observed
        )
        future = long_frame(plan, np.arange(len(plan))[None], targets, planned, with_targets=False)
        future["ds"] += history
        return forecaster.predict(past, futr_df=future)

    seconds = median_seconds(forecast, repeats, WARM_UP_FORECASTS)
    return {"parameters": count_parameters(chosen), "seconds": {"NeuralForecast LSTM": seconds}}


if __name__ == "__main__":
    serve(time_forecasts)
