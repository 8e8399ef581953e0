"""`ui`."""

import os
import signal
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Annotated

from typer import Option

from plantcast.errors import StoreError, without_credentials
from plantcast.home import home

from ..orchestrator import embedded_server, listen
from ..terminal import say

_START_SECONDS = 120


def ui(
    mlflow_port: Annotated[int, Option(min=1, max=65535)] = 5000,
    prefect_port: Annotated[int, Option(min=1, max=65535)] = 4200,
) -> None:
    """Serve the MLflow and Prefect UIs on the embedded stores, on loopback, until Ctrl-C."""
    from plantcast.registry.store import Store

    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as servers:
        own = {}
        if team_api := os.environ.get("PREFECT_API_URL"):
            say(f"Prefect: {without_credentials(team_api).removesuffix('/api')} (your server)")
        else:
            own["Prefect"] = servers.enter_context(embedded_server(prefect_port, with_ui=True))
        if (store := Store()).embedded:
            own["MLflow"] = servers.enter_context(_mlflow_server(store.uri, mlflow_port))
        else:
            say(f"MLflow: {without_credentials(store.uri)} (your server)")
        for name, address in own.items():
            _wait_for(name, address)
            say(f"{name}: {address}")
        if own:
            say("Press Ctrl-C to stop.", "dim")
            signal.pause()


@contextmanager
def _mlflow_server(uri: str, port: int) -> Iterator[str]:
    from plantcast.registry.embedded import artifact_root

    listen(port).close()  # a port that is taken must not pass for our server
    command = [
        sys.executable,
        "-P",
        "-m",
        "mlflow",
        "server",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--workers",
        "1",
    ]
    command += [
        "--backend-store-uri",
        uri,
        "--default-artifact-root",
        artifact_root(home()),
        "--no-serve-artifacts",
    ]
    # Its job runners serve only language-model features, and would take a process each.
    settings = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with (home() / "mlflow.log").open("w") as log:
        process = subprocess.Popen(
            command, stdout=log, stderr=log, env=settings | dict(os.environ), start_new_session=True
        )
    try:
        yield f"http://127.0.0.1:{port}"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        process.wait()


def _wait_for(name: str, address: str) -> None:
    opener, deadline = (
        urllib.request.build_opener(urllib.request.ProxyHandler({})),
        time.monotonic() + _START_SECONDS,
    )
    while time.monotonic() < deadline:
        with suppress(OSError), opener.open(address, timeout=_START_SECONDS):
            return
        time.sleep(0.3)
    raise StoreError(f"The {name} UI did not start. See {home() / f'{name.lower()}.log'}.")


COMMANDS = (ui,)
