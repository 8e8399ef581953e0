"""Registering a trained model as its area's challenger."""

from ..config.plant import Name
from ..config.section import Section, validated
from ..errors import ConfigError, ModelError
from ..evaluation.scores import headline_scores
from ..forecaster.forecaster import Forecaster
from ..forecaster.point_model import count_parameters, outside_budget
from ..forecaster.training_summary import TrainingSummary
from ..registry.packaging import log_model
from ..registry.runs import Run, open_run
from ..registry.store import Store
from ..registry.versions import RegisteredModel, Version
from .model import Model
from .tracking import MlflowTracker


class _Names(Section):
    plant: Name
    area: Name


def register_model(model: Model, plant: str, area: str) -> int:
    """Log a model that is already trained as a run, and as the challenger of `PLANT-AREA`."""
    if not isinstance(model, Model) or str(plant).endswith((".yaml", ".yml")):
        raise ConfigError("`register` takes a model from `fit` or `load`, and the names of its plant and its area.")
    validated(_Names, {"plant": plant, "area": area})
    if violation := outside_budget(model.forecaster.models):
        raise ModelError(f"The model cannot be registered: {violation}.")
    summary, store = model.summary, Store()
    store.check_artifacts(plant)
    with open_run(store, plant, area, run_tags(area, "train")) as run:
        MlflowTracker(area, run, model.area).log_summary(summary, model.schema)
        return add_version(RegisteredModel(store, f"{plant}-{area}"), run, model.forecaster, summary).number


def add_version(
    registered: RegisteredModel,
    run: Run,
    forecaster: Forecaster,
    summary: TrainingSummary,
    more_tags: dict[str, str] | None = None,
) -> Version:
    tags = {key: f"{value:.4g}" for key, value in version_scores(summary).items()} | {
        "family": forecaster.network.architecture.family,
        "parameters": str(count_parameters(forecaster.models)),
        "fitted_until": forecaster.fitted_until.isoformat(),
        "data_digest": summary.tags.get("data_digest", ""),
    }
    return registered.add_version(run.id, log_model(run, forecaster, summary), tags | (more_tags or {}))


def version_scores(summary: TrainingSummary) -> dict[str, float]:
    """The validation score is that of the model with its network's weights shrunk, as the test scores are."""
    shrunk = summary.metrics.get("val_relative_mae_shrunk")
    return ({"val_relative_mae": shrunk} if shrunk else {}) | headline_scores(summary.test_forecasts)


def run_tags(area: str, kind: str) -> dict[str, str]:
    return {"job": kind, "area": area, "mlflow.source.name": "plantcast"}
