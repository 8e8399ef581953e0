"""What a report shows of one model."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from ..forecaster.context import ForecastContext
from ..forecaster.training_summary import TrainingSummary


class GateReport(NamedTuple):
    verdict: str = "It is not registered, so the promotion gate has not judged it."
    aliases: Sequence[str] = ()
    champion: int | None = None  # the version that it is compared with
    scored: pd.DataFrame | None = None  # forecasts with a `champion` column, where both can be scored fairly
    champion_tested: pd.DataFrame | None = None  # otherwise, the champion's own test forecasts


class ReportData(NamedTuple):
    name: str
    version: int | None
    context: ForecastContext
    summary: TrainingSummary
    gate: GateReport
