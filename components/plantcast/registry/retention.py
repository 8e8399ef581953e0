"""Pruning old versions, trials and kept forecasts. MLflow marks them deleted; `mlflow gc` frees their files."""

from contextlib import suppress
from typing import NamedTuple

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from ..config import Area, Plant
from ..evaluation.gate import FEWEST_BLOCKS
from .catalogue import all_runs, all_versions, fitted_until
from .kept_forecasts import forecast_runs
from .moves import Ledger, exclusively, former_champions
from .promotion import horizon_length
from .store import Store
from .versions import aliases


class Pruned(NamedTuple):
    versions: int = 0
    trials: int = 0
    forecasts: int = 0


def prune(store: Store, plant: Plant, area_name: str) -> Pruned:
    area, name = plant.area(area_name), plant.model_name(area_name)
    keep = area.retention
    if not (keep.versions or keep.trials or keep.forecasts) or not (versions := all_versions(store, name)):
        return Pruned()
    with exclusively(store, name) as ledger:
        protected = _protected(ledger, versions, area)
    old = list(versions)[keep.versions :] if keep.versions else []
    deleted = sum(_delete_version(store, versions[number]) for number in old if number not in protected)

    trials, forecasts = [], []
    if keep.trials:
        spared = {versions[number].run_id for number in protected & versions.keys()}
        for run in all_runs(store, plant.plant, f"tags.area = '{area_name}' and tags.job = 'train'")[keep.trials :]:
            if run.info.run_id not in spared and run.info.status != "RUNNING":
                trials += all_runs(store, plant.plant, f"tags.mlflow.parentRunId = '{run.info.run_id}'")
    if keep.forecasts:
        forecasts = forecast_runs(store, plant.plant, area_name)[keep.forecasts :]
    for run in trials + forecasts:
        store.client.delete_run(run.info.run_id)
    return Pruned(deleted, len(trials), len(forecasts))


def _protected(ledger: Ledger, versions: dict[int, ModelVersion], area: Area) -> set[int]:
    """Whatever has an alias or was the champion, and enough waiting challengers that the gate gets to judge one."""
    former = former_champions(ledger.moves)
    oldest_by_horizon = {}
    dated = [(until, number) for number, each in versions.items() if (until := fitted_until(each)) is not None]
    for until, number in sorted(dated, key=lambda pair: (-pair[0].value, pair[1])):
        if number > max(former, default=0):
            oldest_by_horizon[until.value // horizon_length(area).value] = number
    waiting = list(oldest_by_horizon.values())[: FEWEST_BLOCKS + 2]
    return {*former, *aliases(ledger.store, ledger.name).values(), *waiting}


def _delete_version(store: Store, version: ModelVersion) -> bool:
    # Looked at again under the lock, since MLflow would delete a version that has just been promoted.
    with exclusively(store, version.name) as ledger:
        if int(version.version) in {*former_champions(ledger.moves), *aliases(store, version.name).values()}:
            return False
        store.client.delete_model_version(version.name, version.version)
    if (source := version.source or "").startswith("models:/m-"):
        with suppress(MlflowException):  # someone may have deleted it first
            store.client.delete_logged_model(source.removeprefix("models:/"))
    return True
