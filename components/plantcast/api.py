"""The Python API. Use cases are imported as they are needed, so `load` imports no MLflow and `open_model` no torch."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from . import app
from .app.model import Forecast, Model, Time, load
from .comparison.defaults import DEFAULT_FOLDS, DEFAULT_ORIGINS, DEFAULT_SHARE

if TYPE_CHECKING:
    from .comparison.results import Evaluation

__all__ = ["Forecast", "Model", "evaluate", "fit", "load", "open_model", "promote", "register"]


def fit(
    records: pd.DataFrame | str | Path | list | dict,
    *,
    trials: int | None = None,
    until: Time = None,
    progress: bool = True,
    **keys: Any,
) -> Model:
    """Train a model as `plantcast train` does, but in this process and with no store.

    `records` is a DataFrame with a time index, a path, or any other `source` of a plant file. `keys` are those of an
    area: `targets` and `horizon` are required, and `time` and `step` are inferred. `until` leaves out that time and
    all after it. Progress goes to standard error.
    """
    return app.fitting.fit(records, keys, trials, until, progress)


def evaluate(
    records: pd.DataFrame | str | Path | list | dict,
    area: str | None = None,
    *,
    rivals: str | Callable | Sequence[str | Callable] | Mapping[str, Callable] = (),
    folds: int = DEFAULT_FOLDS,
    share: float = DEFAULT_SHARE,
    origins: int = DEFAULT_ORIGINS,
    no_plan: bool = False,
    trials: int | None = None,
    until: Time = None,
    progress: bool = True,
    **keys: Any,
) -> "Evaluation":
    """Compare Plantcast with rivals by rolling origins, as `plantcast evaluate` does. It registers nothing.

    Given a plant file, it logs to MLflow. Given records and `keys`, as `fit` is, it uses no store. Beside persistence,
    seasonal naive and ridge, `rivals` may hold `lightgbm`, `chronos-2` and functions `(history, plan) -> forecast`.
    """
    options = {"folds": folds, "share": share, "origins": origins, "no_plan": no_plan}
    return app.evaluating.evaluate(records, area, keys, trials, until, progress, options, rivals)


def open_model(plant_file: str | Path, area: str | None = None, model: str | int = "champion") -> Model:
    """`model` is `champion`, `challenger` or a version number. `area` may be left out if there is only one."""
    return app.registered.open_version(app.areas.open_area(plant_file, area), model)


def register(model: Model, plant: str, area: str) -> int:
    """Register the model in MLflow as the challenger of `PLANT-AREA`. Returns its version number."""
    return app.registration.register_model(model, plant, area)


def promote(
    plant_file: str | Path,
    area: str | None = None,
    model: str | int = "challenger",
    *,
    force: bool = False,
    reason: str | None = None,
) -> "app.gate.GateDecision":
    """Make the model the champion if it passes the gate. The result has `passed`, `version` and `reason`."""
    return app.promotion.promote(app.areas.open_area(plant_file, area), model, force, reason)[-1]
