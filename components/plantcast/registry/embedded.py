"""The SQLite store in the home folder."""

import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

from mlflow.store.db.utils import _initialize_tables
from sqlalchemy import NullPool, create_engine

# Marks an experiment whose artifacts are in the home folder, and so move with it.
IN_HOME = "plantcast.artifacts_in_home"
_DATABASE = "mlflow.db"
_LOCATIONS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


def embedded_uri(folder: Path, name: str = _DATABASE) -> str:
    return f"sqlite:///{quote((folder / name).as_posix(), safe='/: ')}"


def artifact_root(folder: Path) -> str:
    return (folder / "artifacts").as_uri()


def prepare(folder: Path) -> None:
    if (folder / _DATABASE).exists():
        _follow_move(folder)
    else:
        _create(folder)


def _create(folder: Path) -> None:
    """Under another name first, as MLflow cannot open a database whose creation was cut short."""
    unfinished = folder / f"{_DATABASE}.new"
    for leftover in folder.glob(f"{unfinished.name}*"):
        leftover.unlink()
    _initialize_tables(create_engine(embedded_uri(folder, unfinished.name), poolclass=NullPool))
    unfinished.rename(folder / _DATABASE)


def _follow_move(folder: Path) -> None:
    """MLflow stores absolute paths. They are all rewritten in one transaction."""
    root = artifact_root(folder)
    with closing(sqlite3.connect(folder / _DATABASE, timeout=60)) as database, database:
        former_roots = database.execute(
            "SELECT DISTINCT artifact_location FROM experiments JOIN experiment_tags USING (experiment_id) "
            "WHERE key = ? AND artifact_location != ?",
            (IN_HOME, root),
        ).fetchall()
        for (former,) in former_roots:
            for table, column in _LOCATIONS.items():
                database.execute(
                    f"UPDATE {table} SET {column} = :root || substr({column}, length(:former) + 1) "
                    f"WHERE instr({column} || '/', :former || '/') = 1",
                    {"root": root, "former": former},
                )
