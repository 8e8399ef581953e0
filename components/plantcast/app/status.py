"""An area's models, scores, health and last training."""

import json
import math
from datetime import UTC, datetime
from typing import Any

from ..errors import ForeignModelError, ModelError
from ..forecaster.manifest import stored_schema
from ..registry.runs import training_runs
from ..registry.versions import CHALLENGER, CHAMPION, Version
from .agreement import SETTINGS_TAG, find_edits
from .areas import PlantArea

HEALTH_TAG = "health"


def area_status(area: PlantArea) -> dict[str, Any]:
    try:
        model, last = area.registered, None
    except ForeignModelError as error:
        nothing = dict.fromkeys((CHAMPION, CHALLENGER))
        return nothing | {
            "scores": nothing,
            "last_training": None,
            "monitoring": None,
            "health": "no model",
            "notes": [str(error)],
        }
    known, monitored = model.aliases(), json.loads(model.tags().get(HEALTH_TAG, "null"))
    for run in training_runs(area.store(), area.plant.plant, area.name, limit=1):
        started = datetime.fromtimestamp(run.started // 1000, UTC).isoformat()
        last = {"run_id": run.id, "state": run.status, "started": started, "error": run.record.tags.get("error")}
    status: dict[str, Any] = {alias: known.get(alias) for alias in (CHAMPION, CHALLENGER)}
    status["scores"] = {alias: _scores(model.find(known[alias])) if alias in known else None for alias in status}
    status["last_training"] = last
    # What was found of an earlier champion says nothing of this one.
    status["monitoring"] = monitored if monitored and monitored["version"] == known.get(CHAMPION) else None
    problems = ["last training failed"] if last and last["state"] in ("FAILED", "KILLED") else []
    if status["monitoring"] and monitored["alarms"]:
        problems.append(f"alarm: {', '.join(monitored['alarms'])}")
    problem, status["notes"] = _check_champion(area, model.find(CHAMPION)) if CHAMPION in known else ("", [])
    otherwise = (
        "no model"
        if not known
        else "no champion"
        if CHAMPION not in known
        else "ok"
        if status["monitoring"]
        else "not monitored"
    )
    status["health"] = "; ".join(filter(None, [*problems, problem])) or otherwise
    return status


def _check_champion(area: PlantArea, version: Version) -> tuple[str, list[str]]:
    """From its manifest alone, as loading a model takes longer than all the rest."""
    try:
        with area.registered.download(version) as folder:
            edits = find_edits(stored_schema(folder), area.config, version.tags.get(SETTINGS_TAG))
    except ModelError as error:
        return "champion damaged", [str(error)]
    return ("train again", [edits.sentence()]) if edits.keys else ("", [])


def _scores(version: Version) -> dict[str, Any]:
    scores = {key: value if math.isfinite(value) else None for key, value in version.scores.items()}
    texts = {key: version.tags.get(key) for key in ("family", "fitted_until", "gate")}
    return {**scores, "parameters": int(version.tags.get("parameters", 0)), **texts}
