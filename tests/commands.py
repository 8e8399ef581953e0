"""Runs the real command, optionally with a fault at a chosen call.

The imports take longer than a small training, so one process does them and forks for each command.
"""

import contextlib
import gc
import importlib
import itertools
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

from plants import cli_environment

_SMALL_DISK = 'mount -t tmpfs -o size=32m tmpfs "$0" && exec "$@"'


class Commands:
    """`small_disk` is a folder that the commands see as a 32 MB disk, or None where none can be mounted."""

    def __init__(self, folder, **environment):
        command, self.small_disk = [sys.executable, __file__], None
        mounting = ["unshare", "--map-root-user", "--mount", "sh", "-c", _SMALL_DISK, str(folder / "disk")]
        (folder / "disk").mkdir()
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            subprocess.run([*mounting, "true"], check=True, capture_output=True)
            command, self.small_disk = [*mounting, *command], folder / "disk"
        self._process = subprocess.Popen(
            command,
            env=cli_environment(folder / "unused", **environment),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, home, *arguments, fault=None, at=None, call=1, one_core=False, **environment):
        """`fault` strikes just before call number `call` of the function `at`. `output` has both streams."""
        environment["PLANTCAST_HOME"] = str(home)
        request = [list(map(str, arguments)), str(Path.cwd()), environment, fault, at, call, one_core]
        print(json.dumps(request), file=self._process.stdin, flush=True)
        code, stdout, stderr = json.loads(self._process.stdout.readline())
        return SimpleNamespace(returncode=code, stdout=stdout, stderr=stderr, output=stdout + stderr)

    def free_disk(self):
        Path(f"/proc/{self._process.pid}/root{self.small_disk}/filler").unlink()

    def close(self):
        self._process.communicate()


def _fill_disk():
    with contextlib.suppress(OSError), (Path(os.environ["PLANTCAST_HOME"]).parent / "filler").open("wb", 0) as filler:
        while True:
            filler.write(bytes(4096))


def _plant_fault(fault, at, call):
    module_name, name = at.split(":")
    module, calls = importlib.import_module(module_name), itertools.count(1)
    function = getattr(module, name)

    def faulty(*arguments, **keywords):
        if next(calls) == call:
            _fill_disk() if fault == "full disk" else os.kill(os.getpid(), signal.Signals[fault])
        return function(*arguments, **keywords)

    setattr(module, name, faulty)


def _serve():
    from plantcast_flows import cli, environment

    environment.silence_libraries()
    for slow in (
        "plantcast_flows.train",
        "plantcast.data.validation.expectations",
        "plantcast.report.page",
        "plantcast.control.recommend",
        "mlflow.store.tracking.sqlalchemy_store",
        "mlflow.store.model_registry.sqlalchemy_store",
    ):
        importlib.import_module(slow)
    importlib.import_module("numba.core.registry").cpu_target.target_context.refresh()  # imports the rest of Numba
    gc.freeze()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    for line in sys.stdin:
        arguments, folder, variables, fault, at, call, one_core = json.loads(line)
        with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
            if (child := os.fork()) == 0:
                os.dup2(stdout.fileno(), 1)
                os.dup2(stderr.fileno(), 2)
                os.chdir(folder)
                os.environ.update(variables)
                environment.keep_private()
                signal.alarm(900)
                if one_core:
                    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
                if fault:
                    _plant_fault(fault, at, call)
                sys.argv = ["plantcast", *arguments]
                cli.main()
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            stdout.seek(0)
            stderr.seek(0)
            print(json.dumps([code, stdout.read(), stderr.read()]), flush=True)


def stored_weights(store, name, which="challenger"):
    from plantcast.registry.versions import RegisteredModel

    version = RegisteredModel(store, name).find(which)
    location = store.client.get_model_version_download_uri(name, version.number)
    with tempfile.TemporaryDirectory() as folder:
        path = store.artifacts(location).download_artifacts("artifacts/forecaster/weights.safetensors", folder)
        return Path(path).read_bytes()


if __name__ == "__main__":
    _serve()
