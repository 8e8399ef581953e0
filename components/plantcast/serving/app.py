"""The routes."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Path, Query, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import ClientDisconnect

from ..app.model import Model
from ..errors import PlantcastError, StoreError
from ..utils.names import suggest
from ..utils.threads import thread_pool
from . import bodies, schemas
from .auth import check_caller
from .bodies import CSV, JSON
from .model_cache import Champion, ModelCache

AreaName = Annotated[str, Path(description="As in the plant file.")]
Origin = Annotated[str | None, Query(description="By default, the last record.")]
Hold = Annotated[bool, Query(description="Tags that are not planned keep their last values.")]
Extrapolate = Annotated[bool, Query(description="Allow a plan far outside the trained range.")]

# A forecast is mostly Python, so more threads gain nothing. The second lets small requests pass a large one.
_FORECAST_THREADS = 2
_LONGEST_DETAIL = 1000
_ERRORS: dict[int | str, dict[str, Any]] = {
    code: {"model": schemas.ErrorResponse, "description": description}
    for code, description in {
        401: "The token is missing or wrong.",
        404: "There is no such area, or it has no champion.",
        413: "The body is over the limit.",
        415: "The route does not take this Content-Type.",
        422: "The request cannot be used; `detail` gives the cause and the fix.",
        503: "The champion or its store cannot be reached, or the server has too many connections.",
    }.items()
}
_RECORDS = {"time": ["2024-01-31 08:00", "2024-01-31 09:00"], "level": [81.5, None], "valve": [40, 42]}
_CSV_BODY = {CSV: {"schema": {"type": "string"}, "example": "time,level,valve\n2024-01-31 08:00,81.5,40\n"}}


async def _origin(origin: Origin = None) -> dict[str, Any]:
    # In a query, the plus sign of an offset that was not escaped arrives as a space.
    return {"origin": re.sub(r"(:\d\d(?:\.\d+)?) (\d\d(?::?\d\d)?)$", r"\1+\2", origin) if origin else None}


async def _forecast_options(
    origin: Origin = None, hold: Hold = False, extrapolate: Extrapolate = False
) -> dict[str, Any]:
    return await _origin(origin) | {"hold": hold, "extrapolate": extrapolate}


def create_app(cache: ModelCache, token: str | None, body_limit: int) -> FastAPI:
    app = FastAPIOffline(  # FastAPI's own /docs would fetch its scripts from the internet
        title="Plantcast",
        description="Forecasts, plans and reports from each area's champion, in plant units.",
        version=version("plantcast"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=body_limit)

    @app.middleware("http")
    async def explain_body_limit(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
        """Starlette's refusal is plain text."""
        if (response := await call_next(request)).status_code != 413:
            return response
        detail = f"The body is over the limit of {body_limit:,} bytes. Send only the latest records."
        return JSONResponse({"detail": detail}, 413)

    # Slow requests have their own queue, so that they never hold up a forecast.
    quick, slow, reports = thread_pool(_FORECAST_THREADS), thread_pool(1), thread_pool(1)

    async def admit(
        request: Request, given: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
    ) -> None:
        check_caller(request, given.credentials if given else None, token)

    guarded = APIRouter(dependencies=[Depends(admit)])

    @guarded.get("/areas", responses={401: _ERRORS[401]})
    async def areas() -> dict[str, schemas.ServedArea]:
        """Each area's champion, and what a request must hold."""
        return {
            area: schemas.ServedArea(champion=_describe(champion) if champion else None, problem=cache.problems[area])
            for area, champion in cache.loaded.items()
        }

    def post(
        name: str,
        work: Callable[..., dict],
        threads: ThreadPoolExecutor,
        content: dict,
        answer: type[BaseModel],
        read_query: Callable[..., Awaitable[dict]] = _origin,
    ) -> None:
        async def route(request: Request, area: AreaName, query: Annotated[dict, Depends(read_query)]) -> Response:
            champion = _champion_of(cache, area)
            media = request.headers.get("content-type", "").partition(";")[0].strip().lower()
            if media not in content:
                raise HTTPException(415, f"Set Content-Type to {' or '.join(content)}.")
            try:
                body = await request.body()
            except ClientDisconnect:
                raise HTTPException(400, "The body broke off.") from None
            return await _answer(threads, area, champion, lambda model: work(model, media, body, **query))

        guarded.post(
            f"/areas/{{area}}/{name}",
            name=name,
            description=answer.__doc__,
            response_model=answer,
            responses=_ERRORS,
            openapi_extra={"requestBody": {"required": True, "content": content}},
        )(route)

    records = _json_body(schemas.ForecastRequest) | _CSV_BODY
    post("forecast", bodies.forecast, quick, records, schemas.ForecastResponse, _forecast_options)
    plans = _json_body(schemas.WhatIfRequest, plans={"more open": "valve=+5"})
    post("what-if", bodies.what_if, slow, plans, schemas.WhatIfResponse)
    goals = _json_body(schemas.RecommendRequest, goals=["level=90"], rates=["valve=2"])
    post("recommend", bodies.recommend, slow, goals, schemas.RecommendResponse)

    @guarded.get(
        "/areas/{area}/responses",
        description=schemas.ResponsesResponse.__doc__,
        response_model=schemas.ResponsesResponse,
        responses={code: _ERRORS[code] for code in (401, 404, 422, 503)},
    )
    async def responses(area: AreaName) -> Response:
        return await _answer(slow, area, _champion_of(cache, area), bodies.responses)

    @guarded.get(
        "/areas/{area}/report",
        response_class=HTMLResponse,
        responses={code: _ERRORS[code] for code in (401, 404, 422, 503)},
    )
    async def report(area: AreaName, query: Annotated[dict, Depends(_origin)]) -> HTMLResponse:
        """The champion's report, as one page. The server reads the area's source for it."""
        model = _champion_of(cache, area).model

        def render() -> str:
            cache.check_store(area)
            return model.report(at=query["origin"])

        if not cache.store_answers:
            raise HTTPException(503, "The report needs MLflow, which does not answer just now.")
        return HTMLResponse(await _done(reports, render))

    @app.get("/health")
    async def health() -> schemas.ServerHealth:
        """For load balancers. It needs no token, and so names nothing."""
        sound = all(cache.loaded.values()) and not any(cache.problems.values())
        return schemas.ServerHealth(status="ok" if sound else "degraded")

    app.include_router(guarded)
    return app


def _json_body(form: type[BaseModel], **example: object) -> dict[str, Any]:
    return {JSON: {"schema": form.model_json_schema(), "example": {"records": _RECORDS, **example}}}


async def _answer(
    threads: ThreadPoolExecutor, area: str, champion: Champion, work: Callable[[Model], dict]
) -> Response:
    heading = {"area": area, "version": champion.version}
    text = await _done(threads, lambda: json.dumps(heading | work(champion.model), allow_nan=False))
    return Response(text, media_type=JSON)


async def _done(threads: ThreadPoolExecutor, work: Callable[[], str]) -> str:
    try:
        return await asyncio.wrap_future(threads.submit(work))
    except PlantcastError as error:
        raise HTTPException(503 if isinstance(error, StoreError) else 422, str(error)[:_LONGEST_DETAIL]) from None


def _champion_of(cache: ModelCache, area: str) -> Champion:
    if area not in cache.loaded:
        raise HTTPException(404, f"There is no area '{area[:100]}'. {suggest(area[:100], cache.loaded)}")
    if champion := cache.loaded[area]:
        return champion
    if problem := cache.problems[area]:
        raise HTTPException(503, f"The champion of {area} cannot be loaded: {problem}")
    raise HTTPException(404, f"{area} has no champion yet. Run `plantcast train`, then `plantcast promote`.")


def _describe(champion: Champion) -> schemas.ServedModel:
    forecaster, schema = champion.model.forecaster, champion.model.schema
    keys = ("time", "step", "horizon", "targets", "controls", "planned")
    return schemas.ServedModel(
        version=champion.version,
        fitted_until=forecaster.fitted_until.isoformat(),
        history_wanted=forecaster.history,
        columns=list(schema.source_tags),
        **{key: getattr(schema, key) for key in keys},
    )
