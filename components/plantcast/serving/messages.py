"""What requests and answers hold."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

from ..config.section import Section

Table = dict[str, list[Any]] | list[dict[str, Any]]


class ForecastRequest(Section):
    records: Annotated[
        Table, Field(description="Raw records with the time column: a list a column, or an object a row.")
    ]
    plan: Annotated[Table | None, Field(description="The time and each planned tag, over the whole horizon.")] = None
    origin: Annotated[str | None, Field(description="By default, the last measured record.")] = None


class ForecastRow(BaseModel):
    origin: str
    time: str
    tag: str
    forecast: float
    lower: float
    upper: float


class ForecastAnswer(BaseModel):
    area: str
    version: int
    notes: list[str]
    forecast: list[ForecastRow]


class ServedModel(BaseModel):
    version: int
    fitted_until: str
    time: str
    step: str
    horizon: int
    targets: list[str]
    planned: list[str]
    columns: Annotated[list[str], Field(description="Every tag that the records must have; values may be null.")]
    history_wanted: Annotated[int, Field(description="The steps up to the origin that the model reads.")]


class ServedArea(BaseModel):
    champion: ServedModel | None
    problem: Annotated[str | None, Field(description="Why the registry's champion cannot be followed just now.")]


class ServerHealth(BaseModel):
    status: Annotated[str, Field(description="`ok`, or `degraded` if an area has no champion or has a problem.")]


class Refusal(BaseModel):
    detail: str
