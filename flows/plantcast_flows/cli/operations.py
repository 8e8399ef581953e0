"""`monitor`, `schedule` and `serve`."""

import os
import socket
from contextlib import suppress
from typing import Annotated

import typer
from typer import Option

from plantcast.errors import ConfigError, StoreError
from plantcast.home import home

from ..orchestrator import check_api, leased_flows, orchestrated, started_task_runs, wait_for_history
from ..terminal import say, show_table
from .options import Areas, PlantFile, chosen_areas

ALARM_EXIT_CODE = 3
_MOST_CONNECTIONS = 256  # each waiting request holds its body in memory


def monitor(
    plant_file: PlantFile,
    areas: Areas = None,
    at: Annotated[str | None, Option(metavar="TIME", help="Look back at this time, and change nothing.")] = None,
    strict: Annotated[bool, Option("--strict", help=f"Exit with {ALARM_EXIT_CODE} on an alarm.")] = False,
) -> None:
    """Check each champion's error, interval coverage and drift, and its records for stale or frozen tags."""
    from plantcast.plant_file import load_plant

    names = chosen_areas(load_plant(plant_file), areas)
    with orchestrated():
        from plantcast.registry.store import Store

        Store()
        from .. import unattended

        check_api()
        try:
            with leased_flows():
                state = unattended.monitor(str(plant_file.absolute()), names, at, return_state=True)
        finally:
            wait_for_history(started_task_runs)
    if state.data is not None and isinstance(error := state.result(raise_on_failure=False), BaseException):
        raise error
    if not state.is_completed():
        raise typer.Exit(1)
    if strict and state.name == unattended.ALARM:
        raise typer.Exit(ALARM_EXIT_CODE)


def schedule(
    plant_file: PlantFile,
    port: Annotated[int, Option(min=0, max=65535, help="For the embedded Prefect UI; 0 takes a free one.")] = 0,
) -> None:
    """Run the plant file's schedules for training, forecasting and monitoring, until Ctrl-C."""
    from plantcast.plant_file import load_plant

    plant = load_plant(plant_file)
    rows = [
        [name, job, cron, area.timezone or "UTC"]
        for name, area in plant.areas.items()
        for job, cron in area.schedule.crons().items()
    ]
    if not rows:
        example = 'schedule: {train: "0 2 * * 0", forecast: "0 6 * * *", monitor: "30 6 * * *"}'
        raise ConfigError(f"{plant_file} has no schedule. Add one to `defaults` or to an area, such as\n  {example}")
    os.environ["PLANTCAST_HOME"] = str(home())  # runs are processes of their own
    # Leases in memory would die with a killed server, and leave its deployments' slots taken for ever.
    storage = "prefect.server.concurrency.lease_storage.filesystem"
    os.environ.setdefault("PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE", storage)
    with orchestrated(port, with_ui=True) as address:  # only the server with the UI has a scheduler
        if address:
            say(f"Prefect: {address}")
        from prefect import serve as serve_deployments

        from plantcast.registry.store import Store

        from ..deployments import deployments

        Store()
        check_api()
        show_table(["Area", "Job", "Cron", "Time zone"], rows)
        say("Press Ctrl-C to stop.", "dim")
        # Each area may have a run of each job going or waiting; a lower limit would let one area hold up another.
        serve_deployments(*deployments(plant_file, plant), print_starting_message=False, limit=len(rows) + 1)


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
    from plantcast.plant_file import load_plant
    from plantcast.serving.guards import TOKEN_VARIABLE, check_exposure

    plant, token = load_plant(plant_file), os.environ.get(TOKEN_VARIABLE) or None
    check_exposure(host, token)
    with _listen(host, port) as listener, suppress(KeyboardInterrupt):
        import uvicorn

        from plantcast.registry.store import Store
        from plantcast.serving.app import create_app
        from plantcast.serving.champions import Champions
        from plantcast.threads import use_one_core_per_job

        use_one_core_per_job()
        champions = Champions(Store(), plant, say)
        app = create_app(champions, token, body_limit * 2**20)
        with champions.following(poll):
            for area, champion in champions.loaded.items():
                if champion is None:
                    say(f"{area}: no champion to serve yet", "yellow")
            address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
            say(f"Serving {plant.plant} at {address} (see {address}/docs). Press Ctrl-C to stop.", "green")
            config = uvicorn.Config(
                app,
                log_level="warning",
                access_log=False,
                timeout_graceful_shutdown=30,
                limit_concurrency=_MOST_CONNECTIONS,
            )
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise StoreError(f"Cannot listen on {host} port {port}: {error.strerror}. Check --host and --port.") from None
    # Connections inherit this. Without it each small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


COMMANDS = (monitor, schedule, serve)
