"""What follows a training or a monitoring run, where the plant file asks for it: promotion and retention."""

import logging
from collections.abc import Iterator

from ..evaluation.gate import MIN_BLOCKS
from ..registry.aliases import alias_lock
from ..registry.forecast_log import ForecastLog
from ..registry.runs import child_runs, delete_runs, training_runs
from ..registry.versions import CHALLENGER, CHAMPION, Version
from ..utils.failures import explain
from .areas import Notify, PlantArea
from .promotion import promote

logger = logging.getLogger(__name__)


def promote_and_prune(area: PlantArea, notify: Notify) -> list[str]:
    """Notes on what was done. A failure here is reported, but does not fail a run whose own work is done."""

    def promote_automatically() -> Iterator[str]:
        known = area.registered.aliases() if area.config.promotion.automatic else {}
        if known.get(CHALLENGER) not in (None, known.get(CHAMPION)):
            for decision in promote(area, automatic=True):
                if decision.passed:
                    notify("champion.promoted", area, {"version": decision.version, "reason": decision.reason})
                yield decision.sentence(area.model_name)

    def apply_retention() -> Iterator[str]:
        if counts := ", ".join(f"{kind}: {count}" for kind, count in prune(area).items() if count):
            yield f"Pruned from {area.model_name}: {counts}."

    notes: list[str] = []
    for task in (promote_automatically, apply_retention):
        try:
            notes += task()
        except Exception as error:
            notes.append(explain(error))
            notify("upkeep.failed", area, {"message": notes[-1]})
    for note in notes:
        logger.info("%s", note)
    return notes


def prune(area: PlantArea) -> dict[str, int]:
    """How many old versions, trials and logged forecasts were deleted. `mlflow gc` frees their files."""
    keep, store, plant = area.config.retention, area.store(), area.plant.plant
    if not (keep.versions or keep.trials or keep.forecasts) or not (versions := area.registered.versions()):
        return {}
    protected = _protected(area, versions)
    old = list(versions)[keep.versions :] if keep.versions else []
    deleted = sum(_delete_version(area, versions[number]) for number in old if number not in protected)

    spared, trials = {versions[number].run_id for number in protected & versions.keys()}, []
    for run in training_runs(store, plant, area.name)[keep.trials :] if keep.trials else []:
        if run.id not in spared and run.status != "RUNNING":
            trials += child_runs(store, plant, run.id)
    forecasts = ForecastLog(store, plant, area.name).runs()[keep.forecasts :] if keep.forecasts else []
    return {"versions": deleted, "trials": delete_runs(store, trials), "forecasts": delete_runs(store, forecasts)}


def _protected(area: PlantArea, versions: dict[int, Version]) -> set[int]:
    """Whatever has an alias or was the champion, and enough waiting challengers that the gate can evaluate one."""
    with alias_lock(area.registered) as history:
        former, aliased = history.champions, area.registered.aliases().values()
    oldest_by_horizon = {}
    dated = [(each.fitted_until.value, number) for number, each in versions.items() if each.fitted_until is not None]
    for until, number in sorted(dated, key=lambda pair: (-pair[0], pair[1])):
        if number > max(former, default=0):
            oldest_by_horizon[until // area.horizon_length.value] = number
    return {*former, *aliased, *list(oldest_by_horizon.values())[: MIN_BLOCKS + 2]}


def _delete_version(area: PlantArea, version: Version) -> bool:
    # Checked again under the lock, since MLflow would delete a version that has just been promoted.
    with alias_lock(area.registered) as history:
        if unused := version.number not in {*history.champions, *area.registered.aliases().values()}:
            area.registered.delete(version)
    return unused
