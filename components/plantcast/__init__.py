"""Forecasts for continuous chemical plants. The names of `plantcast.api` are imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING

from . import errors

if TYPE_CHECKING:
    from .api import Forecast, Model, evaluate, fit, load, open_model, promote, register

__all__ = ["Forecast", "Model", "evaluate", "fit", "load", "open_model", "promote", "register"]


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version("plantcast")
    if name not in __all__:
        raise AttributeError(f"module 'plantcast' has no attribute '{name}'")
    return getattr(import_module(".api", __name__), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
