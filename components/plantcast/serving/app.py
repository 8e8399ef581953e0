"""The routes."""

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Path, Query, Request
from fastapi.responses import HTMLResponse, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel

from ..api import AreaModel
from ..errors import PlantcastError, StoreError
from ..names import suggest
from ..threads import thread_pool
from . import messages
from .answers import CSV, JSON, Asked, answer_forecast, answer_recommend, answer_what_if
from .champions import Champion, Champions
from .docs_page import docs_page
from .guards import check_caller, read_body

AreaName = Annotated[str, Path(description="As in the plant file.")]
Origin = Annotated[str | None, Query(description="By default, the last record.")]

# A forecast is mostly Python, so more threads gain nothing. The second lets small requests pass a large one.
_FORECAST_THREADS = 2
_LONGEST_DETAIL = 1000
_REFUSALS: dict[int | str, dict[str, Any]] = {
    code: {"model": messages.Refusal, "description": description}
    for code, description in {
        401: "The token is missing or wrong.",
        404: "There is no such area, or it has no champion.",
        413: "The body is over the limit.",
        415: "The route does not take this Content-Type.",
        422: "The request cannot be used; `detail` gives the cause and the cure.",
        503: "The champion or its store cannot be reached, or the server has too many connections.",
    }.items()
}
_RECORDS = {"time": ["2024-01-31 08:00", "2024-01-31 09:00"], "level": [81.5, None], "valve": [40, 42]}
_CSV_BODY = {CSV: {"schema": {"type": "string"}, "example": "time,level,valve\n2024-01-31 08:00,81.5,40\n"}}


def create_app(champions: Champions, token: str | None, body_limit: int) -> FastAPI:
    app = FastAPI(
        title="Plantcast",
        description="Forecasts, plans and reports from each area's champion, in plant units.",
        version=version("plantcast"),
        docs_url=None,
        redoc_url=None,
    )
    # Slow questions queue apart, so that they never hold up a forecast.
    quick, slow = thread_pool(_FORECAST_THREADS), thread_pool(1)

    async def admit(
        request: Request, given: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
    ) -> None:
        check_caller(request, given.credentials if given else None, token)

    guarded = APIRouter(dependencies=[Depends(admit)])

    @guarded.get("/areas", responses={401: _REFUSALS[401]})
    async def areas() -> dict[str, messages.ServedArea]:
        """Each area's champion, and what a request must hold."""
        return {
            area: messages.ServedArea(
                champion=_describe(champion) if champion else None, problem=champions.problems[area]
            )
            for area, champion in champions.loaded.items()
        }

    def post(
        name: str, work: Callable[[Asked], dict], threads: ThreadPoolExecutor, content: dict, answer: type[BaseModel]
    ) -> None:
        async def route(request: Request, area: AreaName, origin: Origin = None) -> Response:
            champion = _champion_of(champions, area)
            media = request.headers.get("content-type", "").partition(";")[0].strip().lower()
            if media not in content:
                raise HTTPException(415, f"Set Content-Type to {' or '.join(content)}.")
            body = await read_body(request, body_limit)
            asked = Asked(champions.plant.area(area), champion.forecaster, media, body, origin)
            heading = {"area": area, "version": champion.version}
            text = await _done(threads, lambda: json.dumps(heading | work(asked), allow_nan=False))
            return Response(text, media_type=JSON)

        guarded.post(
            f"/areas/{{area}}/{name}",
            name=name,
            description=answer.__doc__,
            response_model=answer,
            responses=_REFUSALS,
            openapi_extra={"requestBody": {"required": True, "content": content}},
        )(route)

    post("forecast", answer_forecast, quick, _json_body(messages.ForecastRequest) | _CSV_BODY, messages.ForecastAnswer)
    plans = _json_body(messages.WhatIfRequest, plans={"more open": "valve=+5"})
    post("what-if", answer_what_if, slow, plans, messages.WhatIfAnswer)
    goals = _json_body(messages.RecommendRequest, goals=["level=90"], rates=["valve=2"])
    post("recommend", answer_recommend, slow, goals, messages.RecommendAnswer)

    @guarded.get(
        "/areas/{area}/report",
        response_class=HTMLResponse,
        responses={code: _REFUSALS[code] for code in (401, 404, 422, 503)},
    )
    async def report(area: AreaName, origin: Origin = None) -> HTMLResponse:
        """The champion's report, as one page. The server reads the area's source for it."""
        number = _champion_of(champions, area).version
        if not champions.store_answers:  # the client's retries would hold up what-if and recommend
            raise HTTPException(503, "The report needs MLflow, which does not answer just now.")
        return HTMLResponse(
            await _done(slow, lambda: AreaModel(champions.plant, area, number, champions.store).report(at=origin))
        )

    @app.get("/health")
    async def health() -> messages.ServerHealth:
        """For load balancers. It needs no token, and so names nothing."""
        sound = all(champions.loaded.values()) and not any(champions.problems.values())
        return messages.ServerHealth(status="ok" if sound else "degraded")

    @app.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        return HTMLResponse(docs_page(app.openapi()))

    app.include_router(guarded)
    return app


def _json_body(form: type[BaseModel], **example: object) -> dict[str, Any]:
    return {JSON: {"schema": form.model_json_schema(), "example": {"records": _RECORDS, **example}}}


async def _done(threads: ThreadPoolExecutor, work: Callable[[], str]) -> str:
    try:
        return await asyncio.wrap_future(threads.submit(work))
    except PlantcastError as error:
        raise HTTPException(503 if isinstance(error, StoreError) else 422, str(error)[:_LONGEST_DETAIL]) from None


def _champion_of(champions: Champions, area: str) -> Champion:
    if area not in champions.loaded:
        raise HTTPException(404, f"There is no area '{area[:100]}'. {suggest(area[:100], champions.loaded)}")
    if champion := champions.loaded[area]:
        return champion
    if problem := champions.problems[area]:
        raise HTTPException(503, f"The champion of {area} cannot be loaded: {problem}")
    raise HTTPException(404, f"{area} has no champion yet. Run `plantcast train`, then `plantcast promote`.")


def _describe(champion: Champion) -> messages.ServedModel:
    forecaster, layout = champion.forecaster, champion.forecaster.layout
    return messages.ServedModel(
        version=champion.version,
        fitted_until=forecaster.fitted_until.isoformat(),
        history_wanted=forecaster.model.history,
        **{
            key: getattr(layout, key)
            for key in ("time", "step", "horizon", "targets", "controls", "planned", "columns")
        },
    )
