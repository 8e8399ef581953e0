"""The keys that keep an area running unattended. All that changes production is off until asked for."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from .section import Count, Duration, Section, Share

Multiple = Annotated[float, Field(gt=1)]


def _check_cron(text: str) -> str:
    from croniter import croniter  # as Prefect does. A stored model carries this package, and has no use for cron

    fields = text.lower().split()
    if len(fields) != 5 or {"r", "h"} & set(fields) or not croniter.is_valid(text):
        raise ValueError(f"'{text}' is not a cron schedule of five fields; write it as '0 6 * * *'")
    return text


Cron = Annotated[str, AfterValidator(_check_cron)]


class Schedule(Section):
    """`plan` is read and `out` is written by each scheduled forecast. Both are relative to the plant file."""

    train: Cron | None = None
    forecast: Cron | None = None
    monitor: Cron | None = None
    plan: Path | None = None
    hold: bool = False  # as `forecast --hold`
    extrapolate: bool = False  # as `forecast --extrapolate`
    out: Path | None = None

    def crons(self) -> dict[str, str]:
        return self.model_dump(include={"train", "forecast", "monitor"}, exclude_none=True)


class Promotion(Section):
    automatic: bool = False


class Retention(Section):
    """How many of the newest to keep. `trials` counts training runs. Left out, everything is kept."""

    versions: Count | None = None
    trials: Count | None = None
    forecasts: Count | None = None


class Monitoring(Section):
    """`window` is in steps. It and `stale_after` follow the horizon and the step unless given."""

    window: Annotated[int, Field(ge=10, le=1_000_000)] | None = None
    stale_after: Duration | None = None
    error_limit: Multiple = 2.0
    coverage_tolerance: Share = 0.3
    drift_limit: Multiple = 1.75
    off_spec_chance: Share = 0.5
    retrain: bool = False
