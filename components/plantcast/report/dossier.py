"""All that a report tells of one model version."""

from typing import NamedTuple

import pandas as pd

from ..forecaster.situation import Situation


class Gate(NamedTuple):
    verdict: str
    champion: int | None = None  # the version that it is held against
    judged: pd.DataFrame | None = None  # forecasts with a `champion` column, where both can be scored fairly
    champion_tested: pd.DataFrame | None = None  # otherwise, the champion's own test forecasts


class Dossier(NamedTuple):
    """What comes from the training run is None or empty once that has been deleted."""

    name: str
    version: int
    aliases: list[str]
    situation: Situation
    tested: pd.DataFrame  # the judged test forecasts
    gate: Gate
    findings: list[str] | None
    cleaning: pd.DataFrame | None  # tag, missing, invalid, outliers, read_by_model
    training: dict[str, str]  # the run's parameters
    trials: pd.DataFrame  # family, parameters, val_relative_mae, pruned
    base_error: float | None  # on validation
