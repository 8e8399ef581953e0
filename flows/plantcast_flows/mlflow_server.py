"""MLflow's UI on the embedded store, as a child process."""

import os
import signal
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from plantcast.errors import StoreError
from plantcast.registry.store import artifact_root
from plantcast.utils.settings import home

from .prefect_api import START_SECONDS, listen


@contextmanager
def mlflow_server(uri: str, port: int) -> Iterator[str]:
    listen(port).close()  # a port that is taken must not pass for our server
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
    command += [f"--backend-store-uri={uri}", f"--default-artifact-root={artifact_root(home())}"]
    command += ["--no-serve-artifacts"]
    # Its job runners serve only language-model features, and would take a process each.
    settings = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"} | dict(os.environ)
    with (home() / "mlflow.log").open("w") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, env=settings, start_new_session=True)
    try:
        yield f"http://127.0.0.1:{port}"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        process.wait()


def wait_for_ui(name: str, address: str) -> None:
    opener, deadline = urllib.request.build_opener(urllib.request.ProxyHandler({})), time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        with suppress(OSError), opener.open(address, timeout=START_SECONDS):
            return
        time.sleep(0.3)
    raise StoreError(f"The {name} UI did not start. See {home() / f'{name.lower()}.log'}.")
