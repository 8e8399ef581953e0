"""The bodies of requests and responses."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, create_model

from ..config.section import Section
from ..control.recommend import RecommendOptions
from ..control.what_if import MAX_PLANS
from ..forecaster.distribution import OFF_SPEC, OFF_SPEC_BY_THEN
from ..forecaster.forecaster import FORECAST_COLUMNS

Table = dict[str, list[Any]] | list[dict[str, Any]]
Extrapolate = Annotated[bool, Field(description="Allow a plan far outside the trained range.")]


class RecordsRequest(Section):
    records: Annotated[
        Table, Field(description="Raw records with the time column: a list a column, or an object a row.")
    ]
    origin: Annotated[str | None, Field(description="By default, the last record.")] = None


class ForecastRequest(RecordsRequest):
    plan: Annotated[Table | None, Field(description="The time and each planned tag, over the whole horizon.")] = None
    hold: Annotated[bool, Field(description="Tags that are not planned keep their last values.")] = False
    extrapolate: Extrapolate = False


class WhatIfRequest(RecordsRequest):
    plans: Annotated[
        dict[Annotated[str, Field(max_length=200)], str | Table],
        Field(max_length=MAX_PLANS, description="By name: a short form such as `T1=+2`, or a table."),
    ]

    extrapolate: Extrapolate = False


class RecommendRequest(RecommendOptions, RecordsRequest):
    known: Annotated[Table | None, Field(description="The time and the known tags, which otherwise run as usual.")] = (
        None
    )


ForecastRow: Any = create_model(
    "ForecastRow",
    __config__=ConfigDict(extra="allow"),  # a column such as `q0.05` for each of the area's quantiles
    **FORECAST_COLUMNS,
    **dict.fromkeys((OFF_SPEC, OFF_SPEC_BY_THEN), (float | None, None)),
)  # type: ignore[call-overload]
PlanForecastRow: Any = create_model("PlanForecastRow", __base__=ForecastRow, plan=str)


class AreaResponse(BaseModel):
    area: str
    version: int
    notes: list[str]


class ForecastResponse(AreaResponse):
    """One forecast with its interval. With no `plan`, rows after the origin are the plan, or else all runs as usual."""

    forecast: list[ForecastRow]


class WhatIfResponse(AreaResponse):
    """The forecast of each plan, and of `hold`, in which the planned tags keep their last values."""

    forecasts: list[PlanForecastRow]


class RecommendResponse(AreaResponse):
    """The control plan that best meets the goals, with the forecasts of `recommended` and of `hold`."""

    met: Annotated[
        dict[str, bool], Field(description="Whether the forecast meets each goal; if not, `notes` says why.")
    ]
    chance: Annotated[dict[str, float], Field(description="That the plant meets each goal, from 0 to 1.")]
    off_spec: Annotated[dict[str, float], Field(description="The chance of going off spec within the horizon.")]
    plan: Annotated[list[dict[str, str | float]], Field(description="`time` and each control, a row a step.")]
    forecasts: list[PlanForecastRow]


class ResponsesResponse(AreaResponse):
    """Each target's response to a step of one unit in each control. What cannot be trusted is null."""

    responses: Annotated[list[dict[str, Any]], Field(description="Gain, band, dead time, settling time and trust.")]
    curves: Annotated[list[dict[str, Any]], Field(description="The response and its band, a row a step.")]


class ServedModel(BaseModel):
    version: int
    fitted_until: str
    time: str | list[str]
    step: str
    horizon: int
    targets: list[str]
    controls: list[str]
    planned: list[str]
    columns: Annotated[list[str], Field(description="Every tag that the records must have; values may be null.")]
    history_wanted: Annotated[int, Field(description="The steps up to the origin that the model reads.")]


class ServedArea(BaseModel):
    champion: ServedModel | None
    problem: Annotated[str | None, Field(description="Why the registry's champion cannot be followed just now.")]


class ServerHealth(BaseModel):
    status: Annotated[str, Field(description="`ok`, or `degraded` if an area has no champion or has a problem.")]


class ErrorResponse(BaseModel):
    detail: str
