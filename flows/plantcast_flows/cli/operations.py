"""`monitor`, `schedule`, `serve` and `ui`."""

import os
import signal
from contextlib import ExitStack, suppress
from typing import Annotated, Any

import typer
from typer import Option

from plantcast import app
from plantcast.errors import ConfigError, without_credentials

from ..terminal import say, show_table
from .options import Areas, PlantFile

ALARM_EXIT_CODE = 3
_MAX_CONNECTIONS = 256  # each waiting request holds its body in memory


def monitor(
    plant_file: PlantFile,
    areas: Areas = None,
    at: Annotated[str | None, Option(metavar="TIME", help="Look back at this time, and change nothing.")] = None,
    strict: Annotated[bool, Option("--strict", help=f"Exit with {ALARM_EXIT_CODE} on an alarm.")] = False,
) -> None:
    """Check each champion's error, interval coverage and drift, and its records for stale or frozen tags."""
    from ..runtime import run_flow

    names = [area.name for area in app.areas.open_areas(plant_file, areas)]
    state, _ = run_flow("unattended", "monitor", str(plant_file.absolute()), names, at)
    from ..unattended import ALARM

    if not state.is_completed() or (strict and state.name == ALARM):
        raise typer.Exit(ALARM_EXIT_CODE if state.is_completed() else 1)


def schedule(
    plant_file: PlantFile,
    port: Annotated[int, Option(min=0, max=65535, help="For the embedded Prefect UI; 0 takes a free one.")] = 0,
) -> None:
    """Run the plant file's schedules for training, forecasting and monitoring, until Ctrl-C."""
    from plantcast.utils.settings import home

    from ..prefect_api import check_api, prefect_api

    areas = app.areas.open_areas(plant_file)
    rows = [
        [each.name, *job, each.config.timezone or "UTC"]
        for each in areas
        for job in each.config.schedule.crons().items()
    ]
    if not rows:
        example = 'schedule: {train: "0 2 * * 0", forecast: "0 6 * * *", monitor: "30 6 * * *"}'
        raise ConfigError(f"{plant_file} has no schedule. Add one to `defaults` or to an area, such as\n  {example}")
    os.environ["PLANTCAST_HOME"] = str(home())  # runs are processes of their own
    # Leases in memory would die with a killed server, and leave its deployments' slots taken for ever.
    storage = "prefect.server.concurrency.lease_storage.filesystem"
    os.environ.setdefault("PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE", storage)
    with prefect_api(port, with_ui=True) as address:  # only the server with the UI has a scheduler
        if address:
            say(f"Prefect: {address}")
        from prefect import serve as serve_deployments

        from ..unattended import deployments

        areas[0].store()
        check_api()
        show_table(["Area", "Job", "Cron", "Time zone"], rows)
        say("Press Ctrl-C to stop.", "dim")
        # Each area may have a run of each job going or waiting; a lower limit would let one area hold up another.
        serve_deployments(*deployments(areas), print_starting_message=False, limit=len(rows) + 1)


def serve(
    plant_file: PlantFile,
    host: Annotated[str, Option(help="Any address but loopback needs PLANTCAST_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    body_limit: Annotated[int, Option(min=1, max=1024, metavar="MIB", help="The largest request.")] = 32,
    poll: Annotated[
        float, Option(min=0.1, max=3600, metavar="SECONDS", help="How often to look for a new champion.")
    ] = 2,
) -> None:
    """Answer over HTTP with each area's champion, following promotions and rollbacks, until Ctrl-C."""
    from plantcast.serving.auth import check_exposure
    from plantcast.utils.settings import Settings

    from ..prefect_api import listen

    areas, token = app.areas.open_areas(plant_file), Settings().token or None
    check_exposure(host, token)
    with listen(port, host) as listener, suppress(KeyboardInterrupt):
        import uvicorn

        from plantcast.serving.app import create_app
        from plantcast.serving.model_cache import ModelCache

        areas[0].store()
        service = create_app(cache := ModelCache(areas), token, body_limit * 2**20)
        with cache.polling(poll):
            for name in (name for name, champion in cache.loaded.items() if champion is None):
                say(f"{name}: no champion to serve yet", "yellow")
            address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
            say(f"Serving {areas[0].plant.plant} at {address} (see {address}/docs). Press Ctrl-C to stop.", "green")
            limits: dict[str, Any] = {"timeout_graceful_shutdown": 30, "limit_concurrency": _MAX_CONNECTIONS}
            config = uvicorn.Config(service, log_level="warning", access_log=False, **limits)
            uvicorn.Server(config).run([listener])


def ui(
    mlflow_port: Annotated[int, Option(min=1, max=65535)] = 5000,
    prefect_port: Annotated[int, Option(min=1, max=65535)] = 4200,
) -> None:
    """Serve the MLflow and Prefect UIs on the embedded stores, on loopback, until Ctrl-C."""
    from plantcast.registry.store import Store
    from plantcast.utils.settings import Settings

    from ..mlflow_server import mlflow_server, wait_for_ui
    from ..prefect_api import embedded_server

    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as servers:
        own = {}
        if team_api := Settings().prefect_api_url:
            say(f"Prefect: {without_credentials(team_api).removesuffix('/api')} (your server)")
        else:
            own["Prefect"] = servers.enter_context(embedded_server(prefect_port, with_ui=True))
        if (store := Store()).embedded:
            own["MLflow"] = servers.enter_context(mlflow_server(store.uri, mlflow_port))
        else:
            say(f"MLflow: {without_credentials(store.uri)} (your server)")
        for name, address in own.items():
            wait_for_ui(name, address)
            say(f"{name}: {address}")
        if own:
            say("Press Ctrl-C to stop.", "dim")
            signal.pause()


COMMANDS = (monitor, schedule, serve, ui)
