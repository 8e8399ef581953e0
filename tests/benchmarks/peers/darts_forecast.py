"""One forecast of Darts' block LSTM, by `predict` and by its ONNX export. Weights do not change the time."""

from collections.abc import Callable
from functools import partial

import onnxruntime
import pandas as pd
import torch
from darts import TimeSeries
from darts.dataprocessing.transformers import Scaler
from darts.models import BlockRNNModel
from darts.utils.onnx import run_onnx_prediction
from problem import Problem
from worker import WARM_UP_FORECASTS, median_seconds, serve

from .settings import QUIET_TRAINER, count_parameters, nearest_width


def time_forecasts(problem: str, history: int, parameters: int, repeats: int) -> dict:
    torch.set_num_threads(1)
    given = Problem.load(problem)
    records, plan = given.request()
    tags = {
        "series": given.targets,
        "past_covariates": given.helpers + given.observed,
        "future_covariates": given.planned,
    }

    def to_series(past: pd.DataFrame) -> dict[str, TimeSeries]:
        past = past.ffill().bfill()
        frames = {role: past[each] for role, each in tags.items()}
        frames["future_covariates"] = pd.concat([frames["future_covariates"], plan])
        return {
            role: TimeSeries(frame.index, frame.to_numpy("float32"), components=frame.columns, copy=False)
            for role, frame in frames.items()
        }

    scalers = {role: Scaler().fit(series) for role, series in to_series(records).items()}

    def scaled(past: pd.DataFrame) -> dict[str, TimeSeries]:
        return {role: scalers[role].transform(series) for role, series in to_series(past).items()}

    def fitted(width: int) -> BlockRNNModel:
        sizes = {"hidden_dim": width, "n_rnn_layers": 2}
        model = BlockRNNModel(history, given.horizon, model="LSTM", pl_trainer_kwargs=QUIET_TRAINER, **sizes)
        return model.fit(**scaled(records), epochs=1, max_samples_per_ts=8)

    def forecast(predict: Callable[..., TimeSeries]) -> pd.DataFrame:
        result = predict(n=given.horizon, verbose=False, **scaled(records.iloc[-history:]))
        return scalers["series"].inverse_transform(result).to_dataframe()

    model = fitted(nearest_width(lambda width: fitted(width).model, parameters))
    ways = {
        "Darts BlockRNN LSTM": partial(model.predict, trainer=model.trainer),
        "Darts BlockRNN LSTM exported to ONNX": partial(run_onnx_prediction, session=_exported(model)),
    }
    seconds = {name: median_seconds(partial(forecast, way), repeats, WARM_UP_FORECASTS) for name, way in ways.items()}
    return {"parameters": count_parameters(model.model), "seconds": seconds}


def _exported(model: BlockRNNModel) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    model.to_onnx("darts.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession("darts.onnx", options, providers=["CPUExecutionProvider"])


if __name__ == "__main__":
    serve(time_forecasts)
