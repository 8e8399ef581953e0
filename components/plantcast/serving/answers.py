"""What each route makes of a request's body."""

from typing import Any, NamedTuple

import pandas as pd

from ..config import Area
from ..control.recommending import recommend
from ..control.what_if import what_if
from ..forecaster.frames import with_text_times
from ..forecaster.model import Forecaster
from .bodies import open_csv, open_json, parse_json, read_plan
from .messages import ForecastRequest, RecommendRequest, WhatIfRequest

JSON, CSV = "application/json", "text/csv"


class Asked(NamedTuple):
    area: Area
    forecaster: Forecaster
    media: str
    body: bytes
    origin: str | None


def answer_forecast(asked: Asked) -> dict[str, Any]:
    if asked.media == CSV:
        situation, plan = open_csv(asked.forecaster, asked.body, asked.origin)
    else:
        request = parse_json(ForecastRequest, asked.body)
        situation, plan = open_json(asked.forecaster, request, asked.origin, request.plan)
    table, notes = situation.forecast(plan)
    return {"notes": notes, "forecast": _rows(table)}


def answer_what_if(asked: Asked) -> dict[str, Any]:
    request = parse_json(WhatIfRequest, asked.body)
    plans = {
        name: plan if isinstance(plan, str) else read_plan(asked.forecaster, plan, name)
        for name, plan in request.plans.items()
    }
    comparison = what_if(open_json(asked.forecaster, request, asked.origin)[0], plans)
    return {"notes": comparison.notes, "forecasts": _rows(comparison.forecasts)}


def answer_recommend(asked: Asked) -> dict[str, Any]:
    request = parse_json(RecommendRequest, asked.body)
    situation, known = open_json(asked.forecaster, request, asked.origin, request.known)
    result = recommend(situation, request, asked.area.tags, known)
    return {
        "notes": result.notes,
        "met": result.met,
        "plan": _rows(result.plan.reset_index()),
        "forecasts": _rows(result.comparison.forecasts),
    }


def _rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    columns = {name: column.tolist() for name, column in with_text_times(table).items()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
