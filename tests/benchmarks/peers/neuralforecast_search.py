"""AutoLSTM over its default search space, on its Optuna back end: one trial at a time on each core."""

import math
import os
import time

import numpy as np
import optuna
import torch
from neuralforecast import NeuralForecast
from neuralforecast.auto import AutoLSTM
from neuralforecast.common._base_auto import OptunaOptions
from problem import Problem
from pytorch_lightning import Callback
from worker import serve

from .long_frames import long_frame
from .scaling import Standardised
from .settings import QUIET_TRAINER

_CORES = len(os.sched_getaffinity(0))
_VALIDATION_SHARE = 0.15
# Not its defaults, but in its favour: early stopping saves most steps, and it errs less without its window scaler.
_FAVOURS = {"early_stop_patience_steps": 3, "val_check_steps": 50, "scaler_type": "identity"}


class Supervisor(Callback):
    """Gives each trial one core and the refit all, and drops the trials that run past the deadline."""

    # Kept on the class, since each trial gets a copy of the callback.
    deadline, threads, steps = math.inf, 1, 0

    def on_fit_start(self, *_: object) -> None:
        torch.set_num_threads(self.threads)
        torch.set_flush_denormal(True)

    def on_train_batch_start(self, *_: object) -> None:
        if time.time() > self.deadline:
            raise optuna.TrialPruned
        Supervisor.steps += 1


class RepeatableSampler(optuna.samplers.TPESampler):
    def reseed_rng(self) -> None:
        """Optuna drops the seed when trials run side by side, and trials differ a hundredfold in cost."""


def search(problem: str, trials: int, seconds: float, overrides: dict, forecasts_file: str) -> dict:
    given, Supervisor.deadline = Problem.load(problem), time.time() + seconds
    horizon, targets, planned, observed = given.horizon, given.targets, given.planned, given.helpers + given.observed
    default_space = AutoLSTM.get_default_config(horizon, "optuna")
    fixed = {"futr_exog_list": planned, "hist_exog_list": observed, "callbacks": [Supervisor()]}

    class SupervisedAutoLSTM(AutoLSTM):
        def _optuna_tune_model(self, *arguments: object, **keys: object) -> optuna.Study:
            study = super()._optuna_tune_model(*arguments, **keys)
            Supervisor.deadline, Supervisor.threads = math.inf, _CORES
            return study

    auto = SupervisedAutoLSTM(
        horizon,
        config=lambda trial: default_space(trial) | fixed | _FAVOURS | QUIET_TRAINER | overrides,
        search_alg=RepeatableSampler(seed=0),
        num_samples=trials,
        time_budget=seconds,
        backend="optuna",
        optuna_options=OptunaOptions(study_kwargs={"n_jobs": _CORES}),
        alias="forecast",
    )
    scaled, forecaster = Standardised(given.records, given.fitted_rows), NeuralForecast([auto], freq=1)
    fitted = long_frame(scaled.table, np.arange(given.fitted_rows)[None], targets, planned + observed)
    forecaster.fit(fitted, val_size=int(_VALIDATION_SHARE * given.fitted_rows))

    auto, origins = forecaster.models[0], given.origin_rows[:, None]
    past = long_frame(scaled.table, origins + np.arange(1 - auto.model.input_size, 1), targets, planned + observed)
    plan = long_frame(scaled.table, origins + np.arange(1, horizon + 1), targets, planned, with_targets=False)
    result = forecaster.predict(past, futr_df=plan).sort_values(["unique_id", "ds"])
    forecasts = result["forecast"].to_numpy().reshape(len(origins), len(targets), horizon).swapaxes(1, 2)
    np.save(forecasts_file, scaled.to_plant_units(forecasts, targets))
    finished = sum(trial.state != optuna.trial.TrialState.PRUNED for trial in auto.results.trials)
    return {"finished": finished, "work": f"{Supervisor.steps} steps"}


if __name__ == "__main__":
    serve(search)
