"""The Prefect API that flows report to: the team's if `PREFECT_API_URL` is set, or else an embedded one."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from secrets import token_hex
from urllib.parse import quote
from uuid import UUID

from plantcast.errors import StoreError, cause_of, without_credentials
from plantcast.utils.settings import Settings, home
from plantcast.utils.timeouts import TIMEOUT_SECONDS

START_SECONDS = 120
_HISTORY_SECONDS = 15
_PASSWORD = f"plantcast:{token_hex()}"

started_task_runs: list[UUID] = []


def listen(port: int, host: str = "127.0.0.1") -> socket.socket:
    """Port 0 takes any free one."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise StoreError(f"Cannot listen on {host} port {port}: {error.strerror}. Choose another.") from None
    # Connections inherit this. Without it each small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def embedded_server(port: int = 0, with_ui: bool = False) -> Iterator[str]:
    """Yields the address at once. The server starts meanwhile, and early requests wait in its socket."""
    os.environ["PREFECT_HOME"] = str(home() / "prefect")
    with listen(port) as listener, (home() / "prefect.log").open("w") as log:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        settings = {
            "PREFECT_API_URL": f"{address}/api",
            # By default any web page in the user's browser could call it.
            "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": f"{address},{address.replace('127.0.0.1', 'localhost')}",
            # Prefect's own default does not quote the path.
            "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{quote(str(home()))}/prefect/prefect.db",
            "PREFECT_SERVER_UI_ENABLED": str(with_ui),
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home() / "prefect" / "ui"),
            "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
            "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "0.5",
            "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING",
        }
        arguments = [str(listener.fileno()), "ui" if with_ui else "api"]
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "plantcast_flows.local_server", *arguments],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[listener.fileno()],
            env=os.environ | settings,
            start_new_session=True,  # Ctrl-C must leave it time to record the cancelled run
        )
    try:
        yield address
    finally:
        try:
            process.communicate(timeout=10)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


@contextmanager
def prefect_api(port: int = 0, with_ui: bool = False) -> Iterator[str | None]:
    """Yields the address of an embedded server. Enter before importing Prefect, which reads it once."""
    if Settings().prefect_api_url:
        yield None
        return
    # It holds Secret blocks, and other accounts can reach loopback too.
    passwords = () if with_ui else ("PREFECT_SERVER_API_AUTH_STRING", "PREFECT_API_AUTH_STRING")
    os.environ.update(dict.fromkeys(passwords, _PASSWORD))
    with embedded_server(port, with_ui) as address:
        os.environ["PREFECT_API_URL"] = f"{address}/api"
        # A proxy set for the outside world must not be handed the loopback address.
        for name in ("no_proxy", "NO_PROXY"):
            os.environ[name] = ",".join(filter(None, [os.environ.get(name), "127.0.0.1"]))
        os.environ["PLANTCAST_EMBEDDED_API"] = "1"
        try:
            yield address
        finally:
            for name in ("PREFECT_API_URL", "PLANTCAST_EMBEDDED_API", *passwords):
                del os.environ[name]


def ask_api(seconds: float) -> None:
    """One request that needs the password, with no retries."""
    from prefect.client.orchestration import get_client
    from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings

    with (
        temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}),
        get_client({"timeout": seconds}, sync_client=True) as client,
    ):
        client.read_flows(limit=1)


def check_api() -> None:
    """Waits for an embedded server to start, and only briefly for a team's."""
    embedded = Settings().embedded_api
    try:
        ask_api(START_SECONDS if embedded else TIMEOUT_SECONDS)
    except Exception as error:
        fix = f"See {home() / 'prefect.log'}." if embedded else "Check PREFECT_API_URL and PREFECT_API_AUTH_STRING."
        message = f"Cannot use Prefect at {Settings().prefect_api_url}: {cause_of(error)}. {fix}"
        raise StoreError(without_credentials(message)) from None


def wait_for_history(task_runs: list[UUID]) -> None:
    """Task states travel as events, and a server that stops too soon drops them."""
    from prefect.client.orchestration import get_client
    from prefect.client.schemas.filters import TaskRunFilter, TaskRunFilterId
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=_HISTORY_SECONDS)
    EventsWorker.drain_all(timeout=_HISTORY_SECONDS)
    waiting, deadline = set(task_runs), time.monotonic() + _HISTORY_SECONDS
    with get_client(sync_client=True) as client:
        while waiting and time.monotonic() < deadline:
            found = client.read_task_runs(task_run_filter=TaskRunFilter(id=TaskRunFilterId(any_=list(waiting)[:200])))
            ended = {run.id for run in found if run.state and run.state.is_final()}
            waiting -= ended
            if not ended:
                time.sleep(0.1)
