"""Each area's models, scores and last training."""

import json
import math
from datetime import UTC, datetime
from typing import Any

from .catalogue import model_tags, tagged_scores
from .store import Store
from .versions import CHALLENGER, CHAMPION, aliases

HEALTH_TAG = "health"
_TEXT_TAGS = ("family", "fitted_until", "gate")


def area_status(store: Store, plant: str, area: str, name: str) -> dict[str, Any]:
    known = aliases(store, name)
    status: dict[str, Any] = {alias: known.get(alias) for alias in (CHAMPION, CHALLENGER)}
    status["scores"] = {alias: _scores(store, name, known[alias]) if alias in known else None for alias in status}
    status["last_training"] = last = _last_training(store, plant, area)
    monitored = json.loads(model_tags(store, name).get(HEALTH_TAG, "null"))
    # What was found of an earlier champion says nothing of this one.
    status["monitoring"] = monitored if monitored and monitored["version"] == known.get(CHAMPION) else None
    troubles = ["last training failed"] if last and last["state"] in ("FAILED", "KILLED") else []
    if status["monitoring"] and monitored["alarms"]:
        troubles.append(f"alarm: {', '.join(monitored['alarms'])}")
    status["health"] = "; ".join(troubles) or ("ok" if CHAMPION in known else "no champion" if known else "no model")
    return status


def _scores(store: Store, name: str, number: int) -> dict[str, Any]:
    version = store.client.get_model_version(name, str(number))
    tags, numbers = version.tags, tagged_scores(version)
    scores: dict[str, Any] = {key: value if math.isfinite(value) else None for key, value in numbers.items()}
    return scores | {"parameters": int(tags.get("parameters", 0))} | {key: tags.get(key) for key in _TEXT_TAGS}


def _last_training(store: Store, plant: str, area: str) -> dict[str, Any] | None:
    experiment = store.client.get_experiment_by_name(plant)
    # The plant file's rules keep quotes out of an area's name.
    query = f"tags.area = '{area}' and tags.job = 'train'"
    runs = store.client.search_runs([experiment.experiment_id], query, max_results=1) if experiment else []
    if not runs:
        return None
    info, started = runs[0].info, datetime.fromtimestamp(runs[0].info.start_time // 1000, UTC)
    return {
        "run_id": info.run_id,
        "state": info.status,
        "started": started.isoformat(),
        "error": runs[0].data.tags.get("error"),
    }
