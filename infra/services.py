"""Runs one of the team's services: `python services.py setup|mlflow|prefect|worker`.

The compose file and servers.py both start them through here, so both get the same settings.
Addresses and passwords come from the environment, and none goes on a command line, where `ps` would show it.
"""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

BUCKET, WORK_POOL = "mlflow", "plantcast"
_DATABASE_OWNERS = {"mlflow": "mlflow", "mlflow_auth": "mlflow", "prefect": "prefect", "optuna": "optuna"}
_WAIT_SECONDS = 180
_NO_CALLS_OUT = {
    "DO_NOT_TRACK": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "AWS_EC2_METADATA_DISABLED": "true",
}
settings = os.environ


def setup() -> None:
    """Creates what is missing of the accounts, the databases and the bucket."""
    import boto3
    import psycopg
    from psycopg.sql import SQL, Identifier

    address, password = f"postgresql://postgres@{settings['POSTGRES_ADDRESS']}", settings["POSTGRES_PASSWORD"]
    _once_up(lambda: psycopg.connect(address, password=password).close())
    with psycopg.connect(address, password=password, autocommit=True) as postgres:
        for database, owner in _DATABASE_OWNERS.items():
            name, role = Identifier(database), Identifier(owner)
            if not postgres.execute("SELECT 1 FROM pg_roles WHERE rolname = %s", [owner]).fetchone():
                postgres.execute(SQL("CREATE ROLE {} LOGIN").format(role))
            # Hashed here, as PostgreSQL logs the text of a statement that fails.
            postgres.pgconn.change_password(owner.encode(), settings[f"{owner.upper()}_DATABASE_PASSWORD"].encode())
            if not postgres.execute("SELECT 1 FROM pg_database WHERE datname = %s", [database]).fetchone():
                postgres.execute(SQL("CREATE DATABASE {} OWNER {}").format(name, role))
            postgres.execute(SQL("REVOKE ALL ON DATABASE {} FROM PUBLIC").format(name))

    settings.update(_s3_settings())
    s3 = boto3.client("s3", endpoint_url=settings["MLFLOW_S3_ENDPOINT_URL"])

    def fill_bucket() -> None:
        if BUCKET not in [bucket["Name"] for bucket in s3.list_buckets()["Buckets"]]:
            s3.create_bucket(Bucket=BUCKET)
        s3.put_object(Bucket=BUCKET, Key="ready", Body=b"ready")  # it lists buckets before it can store a file

    _once_up(fill_bucket)


def mlflow() -> None:
    database, port = f"postgresql+psycopg://mlflow@{settings['POSTGRES_ADDRESS']}", settings["MLFLOW_PORT"]
    accounts = Path("mlflow-auth.ini").absolute()
    accounts.write_text(
        f"[mlflow]\ndatabase_uri = {database}/mlflow_auth\nadmin_username = admin\ndefault_permission = READ\n"
        "auth_cache_ttl_seconds = 60\n"  # or it would hash the password at every request
    )
    public = settings.get("PUBLIC_HOSTS", "").replace(",", " ").split()
    _become(
        f"mlflow server --app-name basic-auth --host {settings['BIND_ADDRESS']} --port {port} --workers 1",
        PGPASSWORD=settings["MLFLOW_DATABASE_PASSWORD"],
        MLFLOW_BACKEND_STORE_URI=f"{database}/mlflow",
        MLFLOW_ARTIFACTS_DESTINATION=f"s3://{BUCKET}",
        MLFLOW_AUTH_CONFIG_PATH=str(accounts),
        MLFLOW_AUTH_ADMIN_PASSWORD=settings["MLFLOW_PASSWORD"],
        MLFLOW_FLASK_SERVER_SECRET_KEY=settings["MLFLOW_SESSION_SECRET"],
        MLFLOW_SERVER_ALLOWED_HOSTS=",".join([f"127.0.0.1:{port}", f"localhost:{port}", f"mlflow:{port}", *public]),
        MLFLOW_SERVER_CORS_ALLOWED_ORIGINS=",".join(f"https://{host}" for host in public),  # the UI searches by POST
        MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",  # only language-model features use its processes
        **_s3_settings(),
    )


def prefect() -> None:
    port = settings["PREFECT_PORT"]
    _become(
        f"prefect server start --host {settings['BIND_ADDRESS']} --port {port} --analytics-off",
        PGPASSWORD=settings["PREFECT_DATABASE_PASSWORD"],
        PREFECT_SERVER_DATABASE_CONNECTION_URL=f"postgresql+asyncpg://prefect@{settings['POSTGRES_ADDRESS']}/prefect",
        PREFECT_SERVER_API_AUTH_STRING=f"admin:{settings['PREFECT_PASSWORD']}",
        PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS=f"http://127.0.0.1:{port},http://localhost:{port}",
        # The count of used slots is in the database, so the leases that free them must outlive a restart too.
        PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE="prefect.server.concurrency.lease_storage.filesystem",
        PREFECT_HOME=str(Path("prefect-home").absolute()),
        PREFECT_SERVER_UI_API_URL="/api",
        PREFECT_SERVER_UI_STATIC_DIRECTORY=str(Path("prefect-ui").absolute()),
        PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
    )


def worker() -> None:
    _become(f"prefect worker start --pool {WORK_POOL} --type process --install-policy never")


def _s3_settings() -> dict[str, str]:
    return {
        "MLFLOW_S3_ENDPOINT_URL": f"http://{settings['S3_ADDRESS']}",
        "AWS_ACCESS_KEY_ID": "mlflow",
        "AWS_SECRET_ACCESS_KEY": settings["S3_PASSWORD"],
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_MAX_ATTEMPTS": "2",
    }


def _once_up(request: Callable[[], object]) -> None:
    deadline = time.monotonic() + _WAIT_SECONDS
    while True:
        try:
            request()
            return
        except Exception:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)


def _become(command: str, **variables: str) -> None:
    os.execve(sys.executable, [sys.executable, "-P", "-m", *command.split()], {**settings, **variables})


if __name__ == "__main__":
    settings.update(_NO_CALLS_OUT, PREFECT_HOME=str(Path("prefect").absolute()))
    {service.__name__: service for service in (setup, mlflow, prefect, worker)}[sys.argv[1]]()
