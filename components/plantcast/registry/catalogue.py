"""Listing what the store holds."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import pandas as pd
from mlflow.entities import Run
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from .store import Store

# The plant file's rules keep quotes out of names, so they are safe in these queries.


def all_versions(store: Store, name: str) -> dict[int, ModelVersion]:
    """Newest first."""
    found = _every_page(store.client.search_model_versions, f"name = '{name}'")
    return {int(each.version): each for each in sorted(found, key=lambda each: -int(each.version))}


def all_runs(store: Store, experiment_name: str, query: str) -> list[Run]:
    """Newest first."""
    experiment = store.client.get_experiment_by_name(experiment_name)
    return list(_every_page(store.client.search_runs, [experiment.experiment_id], query)) if experiment else []


def model_tags(store: Store, name: str) -> dict[str, str]:
    """Empty for a model that is not registered yet."""
    try:
        return store.client.get_registered_model(name).tags
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return {}


def fitted_until(version: ModelVersion) -> pd.Timestamp | None:
    """In UTC, or as if it were, so that any two can be compared. None for a version that is not Plantcast's."""
    text = version.tags.get("fitted_until")
    return pd.to_datetime(text, utc=True) if text else None


def tagged_scores(version: ModelVersion) -> dict[str, float]:
    """A user's own tag, such as `test_owner`, is no score."""
    scores = {}
    for key, text in version.tags.items():
        if key.startswith(("test_", "val_")):
            with suppress(ValueError):
                scores[key] = float(text)
    return scores


def _every_page(search: Callable[..., Any], *arguments: object) -> Iterator[Any]:
    token = None
    while True:
        yield from (page := search(*arguments, page_token=token))
        if not (token := page.token):
            return
