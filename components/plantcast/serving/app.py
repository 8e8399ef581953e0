"""The routes."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Path, Query, Request
from fastapi.responses import HTMLResponse, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from ..errors import PlantcastError
from ..names import suggest
from .bodies import READERS
from .champions import Champion, Champions
from .docs_page import docs_page
from .guards import check_caller, read_body
from .messages import ForecastAnswer, ForecastRequest, Refusal, ServedArea, ServedModel, ServerHealth

# A forecast is mostly Python, so more threads gain nothing. The second lets small requests pass a large one.
_FORECAST_THREADS = 2
_LONGEST_DETAIL = 1000
_REFUSALS: dict[int | str, dict[str, Any]] = {
    code: {"model": Refusal, "description": description}
    for code, description in {
        401: "The token is missing or wrong.",
        404: "There is no such area, or it has no champion.",
        413: "The body is over the limit.",
        415: "The body is neither JSON nor CSV.",
        422: "The records or the plan cannot be used; `detail` gives the cause and the cure.",
        503: "The champion cannot be loaded.",
    }.items()
}
_EXAMPLE = {"time": ["2024-01-31 08:00", "2024-01-31 09:00"], "level": [81.5, None], "valve": [40, 42]}
_BODY = {
    "required": True,
    "content": {
        "application/json": {"schema": ForecastRequest.model_json_schema(), "example": {"records": _EXAMPLE}},
        "text/csv": {"schema": {"type": "string"}, "example": "time,level,valve\n2024-01-31 08:00,81.5,40\n"},
    },
}


def create_app(champions: Champions, token: str | None, body_limit: int) -> FastAPI:
    app = FastAPI(
        title="Plantcast",
        description="Forecasts from each area's champion, in plant units.",
        version=version("plantcast"),
        docs_url=None,
        redoc_url=None,
    )
    threads = ThreadPoolExecutor(_FORECAST_THREADS)

    async def admit(
        request: Request, given: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
    ) -> None:
        check_caller(request, given.credentials if given else None, token)

    guarded = APIRouter(dependencies=[Depends(admit)])

    @guarded.get("/areas", responses={401: _REFUSALS[401]})
    async def areas() -> dict[str, ServedArea]:
        """Each area's champion, and what a request must hold."""
        return {
            area: ServedArea(champion=_describe(champion) if champion else None, problem=champions.problems[area])
            for area, champion in champions.loaded.items()
        }

    @guarded.post(
        "/areas/{area}/forecast",
        response_model=ForecastAnswer,
        responses=_REFUSALS,
        openapi_extra={"requestBody": _BODY},
    )
    async def forecast(
        request: Request,
        area: Annotated[str, Path(description="As in the plant file.")],
        origin: Annotated[str | None, Query(description="By default, the last measured record.")] = None,
    ) -> Response:
        """One forecast with its interval. With no `plan`, rows after the origin are the plan, or else controls hold."""
        champion = _champion_of(champions, area)
        media = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if media not in READERS:
            raise HTTPException(415, f"Set Content-Type to {' or '.join(READERS)}.")
        body = await read_body(request, body_limit)
        answer = await asyncio.wrap_future(threads.submit(_answer, area, champion, media, body, origin))
        return Response(answer, media_type="application/json")

    @app.get("/health")
    async def health() -> ServerHealth:
        """For load balancers. It needs no token, and so names nothing."""
        sound = all(champions.loaded.values()) and not any(champions.problems.values())
        return ServerHealth(status="ok" if sound else "degraded")

    @app.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        return HTMLResponse(docs_page(app.openapi()))

    app.include_router(guarded)
    return app


def _champion_of(champions: Champions, area: str) -> Champion:
    if area not in champions.loaded:
        raise HTTPException(404, f"There is no area '{area[:100]}'. {suggest(area[:100], champions.loaded)}")
    if champion := champions.loaded[area]:
        return champion
    if problem := champions.problems[area]:
        raise HTTPException(503, f"The champion of {area} cannot be loaded: {problem}")
    raise HTTPException(404, f"{area} has no champion yet. Run `plantcast train`, then `plantcast promote`.")


def _answer(area: str, champion: Champion, media: str, body: bytes, origin: str | None) -> str:
    try:
        table, notes = READERS[media](champion.forecaster, body, origin)
    except PlantcastError as error:
        raise HTTPException(422, str(error)[:_LONGEST_DETAIL]) from None
    columns = {name: column.tolist() for name, column in table.items()}
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return json.dumps({"area": area, "version": champion.version, "notes": notes, "forecast": rows}, allow_nan=False)


def _describe(champion: Champion) -> ServedModel:
    forecaster, layout = champion.forecaster, champion.forecaster.layout
    return ServedModel(
        version=champion.version,
        fitted_until=forecaster.fitted_until.isoformat(),
        history_wanted=forecaster.model.history,
        **{key: getattr(layout, key) for key in ("time", "step", "horizon", "targets", "planned", "columns")},
    )
