"""The rivals. Each is fitted on the records before a fold, and is given what Plantcast is given."""

import pkgutil
import runpy
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..errors import ConfigError, ModelError, cause_of
from ..training.ridge import Ridge, best_ridge, ridge_estimates, ridge_models
from ..utils.files import user_path
from ..utils.names import listing, suggest
from .defaults import ALWAYS, OPTIONAL
from .fold import Fold, Rival

_MAX_PERIOD = 10_000
_SEASONS = 4  # that the records must hold


RivalFunction = Callable[[pd.DataFrame, pd.DataFrame], Any]


def seasonal_naive(fold: Fold, level: float) -> list[np.ndarray]:
    """The value one season earlier. Each target's season is the day or its strongest cycle, whichever erred less."""
    data, schema, fitted = fold.data, fold.dataset.schema, len(fold.dataset.table)
    forecasts = []
    for target, delay in enumerate(schema.delays[: len(schema.targets)]):
        series, earlier = data.inputs[:, target], fold.dataset.scorer.origins

        def repeated(period: int, origins: np.ndarray, series: np.ndarray = series, delay: int = delay) -> np.ndarray:
            ahead = schema.lead_steps + delay
            return series[(origins[:, None] + ahead - period * -(-ahead // period)).clip(0)]

        periods = [each for each in (schema.grid.steps_a_day, _strongest_cycle(series[:fitted])) if each]
        actual = data.labels_after(earlier)[..., target]
        errors = {
            each: np.nansum(np.abs(repeated(each, earlier) - actual)) for each in periods if _SEASONS * each <= fitted
        }
        forecasts.append(repeated(min(errors, key=errors.__getitem__, default=1), fold.origins))
    return [fold.in_plant_units(np.stack(forecasts, axis=-1))]


def _strongest_cycle(series: np.ndarray) -> int:
    """The lag at which the autocorrelation has risen most above its lowest value at shorter lags, or 0."""
    spectrum = np.fft.rfft(series - series.mean(), 2 * len(series))
    correlation = np.fft.irfft(np.abs(spectrum) ** 2)[: min(len(series) // _SEASONS, _MAX_PERIOD) + 1]
    return int((correlation - np.minimum.accumulate(correlation)).argmax())


def ridge(fold: Fold, level: float) -> list[np.ndarray]:
    """Training's ridge baseline, fitted again on all records before the fold."""
    data, dataset = fold.data, fold.dataset
    periods = dataset.origins(dataset.split.train), dataset.scorer.origins
    if not data.schema.horizon:
        return [fold.in_plant_units(ridge_estimates(data, *periods, fold.origins, fold.fitted_origins))]
    penalties = (best_ridge(data, target, *periods)[0] for target in range(len(data.schema.targets)))
    models = [ridge_models(data, target, fold.fitted_origins, [each])[0] for target, each in enumerate(penalties)]
    return [fold.in_plant_units(Ridge(models).predict(data, fold.origins))]


def from_function(name: str, function: RivalFunction) -> Rival:
    def rival(fold: Fold, level: float) -> list[np.ndarray]:
        schema, forecasts = fold.dataset.schema, []
        for origin in fold.origins:
            try:
                values = function(*fold.known_at(origin))
            except Exception as error:
                cause = f"{type(error).__name__}: {cause_of(error)}"
                raise ModelError(f"The rival {name} failed at {fold.table.index[origin]}. {cause}.") from error
            forecasts.append(
                _checked(
                    values, schema.steps, list(schema.targets), f"The rival {name}, at {fold.table.index[origin]},"
                )
            )
        return [np.array(forecasts)]

    return rival


def _checked(values: Any, steps: int, targets: list[str], who: str) -> np.ndarray:
    try:
        array = np.asarray(values[targets] if isinstance(values, pd.DataFrame) else values, float)
    except (KeyError, TypeError, ValueError):
        array = np.empty(0)
    array = array[:, None] if array.ndim == 1 else array
    if array.shape != (steps, len(targets)) or not np.isfinite(array).all():
        raise ModelError(
            f"{who} must return {steps} rows of finite numbers, with a column for each of {listing(targets)}."
        )
    return array


def open_rivals(wanted: Iterable[str | RivalFunction] | Mapping[str, RivalFunction]) -> dict[str, Rival]:
    """Those that always run, but for persistence, and the `wanted` ones. A mistake is raised before any training."""
    rivals: dict[str, Rival] = {"seasonal-naive": seasonal_naive, "ridge": ridge}
    items = wanted.items() if isinstance(wanted, Mapping) else [(None, each) for each in wanted]
    for name, each in items:
        if isinstance(each, str) and each.lower() in ALWAYS:
            continue
        default, rival = _opened(each)
        if (name := str(name or default)) in (*rivals, *ALWAYS, "plantcast"):
            raise ConfigError(f"Two models would be called {name}. Rename one.")
        rivals[name] = rival if isinstance(each, str) and default in OPTIONAL else from_function(name, rival)
    return rivals


def _opened(wanted: Any) -> tuple[str, Any]:
    if callable(wanted):
        return getattr(wanted, "__name__", type(wanted).__name__), wanted
    kind, _, source = (wanted := str(wanted)).partition("=")
    try:
        if kind.lower() == "lightgbm":
            from .lightgbm_rival import lightgbm

            return "lightgbm", lightgbm
        if kind.lower() == "chronos-2":
            from .chronos_rival import open_chronos

            return "chronos-2", open_chronos(source)
    except ImportError as error:
        extra = kind.lower().removesuffix("-2")
        raise ConfigError(f"The rival {kind} needs the extra `plantcast[{extra}]`: {cause_of(error)}.") from None
    place, _, name = wanted.rpartition(":")
    if not place:
        raise ConfigError(
            f"There is no rival '{wanted}'. {suggest(wanted, (*ALWAYS, *OPTIONAL))} Name yours as FILE.py:FUNCTION."
        )
    try:
        function = (
            runpy.run_path(str(user_path(place)))[name] if place.endswith(".py") else pkgutil.resolve_name(wanted)
        )
    except Exception as error:
        cause = "it has no such function" if isinstance(error, KeyError) and error.args == (name,) else cause_of(error)
        raise ConfigError(f"Cannot load the rival {wanted}: {cause}.") from None
    if not callable(function):
        raise ConfigError(f"The rival {wanted} is not a function.")
    return name, function
