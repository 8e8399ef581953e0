"""Starts the compose file's services as local processes, on loopback, until Ctrl-C."""

import argparse
import fcntl
import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from passwords import new_passwords, read_variables, write_private

_HERE = Path(__file__).absolute().parent
_HOST = "127.0.0.1"
_STORE_PORTS = [f"{part}.port{grpc}" for part in ("master", "volume", "filer", "s3") for grpc in ("", ".grpc")]
_USUAL_PORTS = {"POSTGRES_PORT": 5432, "MLFLOW_PORT": 5000, "PREFECT_PORT": 4200} | dict.fromkeys(_STORE_PORTS, 8333)
_START_SECONDS = 600


class Servers(ExitStack):
    """Leaving the block stops them, the last one first."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder, self.running = folder, dict[str, subprocess.Popen[bytes]]()
        # Settings for other servers must not steer these.
        foreign = ("MLFLOW_", "PREFECT_", "AWS_", "PG", "PLANTCAST_OPTUNA")
        self.inherited = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
        self.inherited["no_proxy"] = ",".join(filter(None, [os.environ.get("no_proxy"), _HOST]))

    def start(self, name: str, command: list[Any], variables: dict[str, str], **options: Any) -> None:
        with (self.folder / "logs" / f"{name}.log").open("a") as log:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env=self.inherited | variables,
                start_new_session=True,
                **options,
            )
        self.running[name] = process
        self.callback(_stop, process)

    def start_service(self, name: str, variables: dict[str, str]) -> None:
        self.start(name, [sys.executable, _HERE / "services.py", name], variables)

    def wait_until(self, condition: Callable[[], bool], seconds: float = _START_SECONDS) -> None:
        deadline = time.monotonic() + seconds
        while not condition():
            for name, process in self.running.items():
                if process.poll() is not None and not condition():
                    sys.exit(f"{name} stopped. See {self.folder / 'logs' / name}.log.")
            if time.monotonic() > deadline:
                sys.exit(f"The servers did not start in {seconds} seconds. See {self.folder / 'logs'}.")
            time.sleep(0.3)

    def finish(self, name: str) -> None:
        self.wait_until(lambda: self.running[name].poll() == 0)
        del self.running[name]


def _stop(process: subprocess.Popen[bytes]) -> None:
    if process.returncode == 0:  # it finished long ago, and its id may be another's by now
        return
    for number in (signal.SIGINT, signal.SIGKILL):  # SIGTERM would make PostgreSQL wait for its clients
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, number)
            process.wait(30)


def _program(name: str) -> str:
    """Debian keeps PostgreSQL's programs off the PATH. `make servers` installs the rest in .servers."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    places = os.pathsep.join(map(str, [*debian, _HERE.parent / ".servers" / "bin", *os.get_exec_path()]))
    return shutil.which(name, path=places) or sys.exit(f"Cannot find `{name}`. `make servers` installs it.")


def _is_free(port: int) -> bool:
    with suppress(OSError), socket.create_server((_HOST, port)):
        return True
    return False


def _answers(url: str) -> bool:
    with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5):
        return True
    return False


def load_settings(path: Path) -> dict[str, str]:
    """Passwords and ports are chosen at the first start, and then kept."""
    if not path.exists():
        ports: dict[str, str] = {}
        for name, usual in _USUAL_PORTS.items():
            free = (str(port) for port in itertools.count(usual) if _is_free(port))
            ports[name] = next(port for port in free if port not in ports.values())
        write_private(path, new_passwords() | ports)
    settings = read_variables(path)
    for name in _USUAL_PORTS:
        if not _is_free(int(settings[name])):
            sys.exit(f"Port {settings[name]} is taken. Stop what uses it, or change {name} in {path}.")
    return settings | {
        "BIND_ADDRESS": _HOST,
        "POSTGRES_ADDRESS": f"{_HOST}:{settings['POSTGRES_PORT']}",
        "S3_ADDRESS": f"{_HOST}:{settings['s3.port']}",
    }


def start_postgres(servers: Servers, settings: dict[str, str]) -> None:
    data, account = servers.folder / "postgres", dict[str, Any]()
    data.mkdir(0o700, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", buffering=1) as password:
        print(settings["POSTGRES_PASSWORD"], file=password)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (data, password.name):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
            if subprocess.run(["test", "-w", data], **account).returncode:
                sys.exit(f"PostgreSQL runs as `nobody`, who cannot reach {data}. Choose another folder, or user.")
        if not (data / "PG_VERSION").exists():
            options = ["--username=postgres", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale"]
            servers.start("initdb", [_program("initdb"), *options, "--pwfile", password.name, data], {}, **account)
            servers.finish("initdb")
    command = [_program("postgres"), "-D", data, "-h", _HOST, "-p", settings["POSTGRES_PORT"], "-k", ""]
    servers.start("postgres", command, {}, **account)


def start_object_store(servers: Servers, settings: dict[str, str]) -> None:
    (servers.folder / "s3").mkdir(0o700, exist_ok=True)
    options = ["-dir=s3", f"-ip={_HOST}", "-s3", "-s3.port.iceberg=0", "-master.telemetry=false"]
    options += ["-master.volumeSizeLimitMB=1024", "-volume.max=1000", "-volume.preStopSeconds=0"]
    options += [f"-{name}={settings[name]}" for name in _STORE_PORTS]
    keys = {"AWS_ACCESS_KEY_ID": "mlflow", "AWS_SECRET_ACCESS_KEY": settings["S3_PASSWORD"]}
    servers.start("s3", [_program("weed"), "server", *options], keys)


def client_settings(settings: dict[str, str]) -> dict[str, str]:
    optuna = f"optuna:{settings['OPTUNA_DATABASE_PASSWORD']}@{settings['POSTGRES_ADDRESS']}"
    return {
        "MLFLOW_TRACKING_URI": f"http://{_HOST}:{settings['MLFLOW_PORT']}",
        "MLFLOW_TRACKING_USERNAME": "admin",
        "MLFLOW_TRACKING_PASSWORD": settings["MLFLOW_PASSWORD"],
        "PREFECT_API_URL": f"http://{_HOST}:{settings['PREFECT_PORT']}/api",
        "PREFECT_API_AUTH_STRING": f"admin:{settings['PREFECT_PASSWORD']}",
        "PLANTCAST_OPTUNA_URL": f"postgresql+psycopg://{optuna}/optuna",
    }


def run(folder: Path) -> None:
    (folder / "logs").mkdir(0o700, parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock, Servers(folder) as servers:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            sys.exit(f"The servers of {folder} are running already.")
        print("Starting the servers.", flush=True)
        settings = load_settings(folder / "servers.env")
        client = client_settings(settings)
        start_postgres(servers, settings)
        start_object_store(servers, settings)
        servers.start_service("setup", settings)
        servers.finish("setup")
        servers.start_service("mlflow", settings)
        servers.start_service("prefect", settings)
        mlflow, prefect = client["MLFLOW_TRACKING_URI"], client["PREFECT_API_URL"].removesuffix("/api")
        servers.wait_until(lambda: _answers(f"{mlflow}/health") and _answers(f"{prefect}/api/health"))
        servers.start_service("worker", client | {"PLANTCAST_HOME": str(folder / "worker")})
        write_private(folder / "client.env", client)
        print(f"MLflow: {mlflow}\nPrefect: {prefect}\nTo use them: set -a; . {folder / 'client.env'}; set +a")
        print("Press Ctrl-C to stop.", flush=True)
        servers.wait_until(lambda: False, float("inf"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the data, the logs and the passwords")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        run(parser.parse_args().folder.absolute())
    except KeyboardInterrupt:
        print("Stopped.")
    except OSError as error:
        sys.exit(str(error))
