"""`ui`."""

import signal
from contextlib import ExitStack, suppress
from typing import Annotated

from typer import Option

from plantcast.errors import without_credentials

from ..terminal import say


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


COMMANDS = (ui,)
