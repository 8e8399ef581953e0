"""Writes random passwords for the compose file: `python infra/passwords.py infra/.env`. A file that exists is kept."""

import os
import secrets
import sys
from pathlib import Path

NAMES = (
    "POSTGRES_PASSWORD",
    "MLFLOW_DATABASE_PASSWORD",
    "PREFECT_DATABASE_PASSWORD",
    "OPTUNA_DATABASE_PASSWORD",
    "S3_PASSWORD",
    "MLFLOW_PASSWORD",
    "MLFLOW_SESSION_SECRET",
    "PREFECT_PASSWORD",
)


def new_passwords() -> dict[str, str]:
    return {name: secrets.token_hex(16) for name in NAMES}


def write_private(path: Path, variables: dict[str, str]) -> None:
    unfinished = path.with_name(f"{path.name}.new")
    with os.fdopen(os.open(unfinished, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.writelines(f"{name}={value}\n" for name, value in variables.items())
    unfinished.replace(path)


def read_variables(path: Path) -> dict[str, str]:
    return dict(line.split("=", 1) for line in path.read_text().splitlines() if "=" in line)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    if not Path(sys.argv[1]).exists():
        write_private(Path(sys.argv[1]), new_passwords())
