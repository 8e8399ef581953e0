"""A forecaster as a self-contained MLflow pyfunc model, and its registration."""

import shutil
import tempfile
import threading
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import Model, ModelSignature
from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from ..data.layout import Layout
from ..errors import ModelError
from ..forecaster.model import Forecaster
from ..forecaster.storage import FORMAT_VERSION, save_forecaster
from ..home import flush_to_disk
from ..provenance import PACKAGE_FOLDER, digest_of, source_digest
from .runs import Run
from .versions import FORECASTER_FOLDER, TEST_FORECASTS, finish_registration

# The library travels inside the model, so its own name is never looked up in a package index.
_REQUIREMENTS = (
    "mlflow",
    "numba",
    "numpy",
    "pandas",
    "pyarrow",
    "pydantic",
    "safetensors",
    "scipy",
    "threadpoolctl",
    "torch",
)
_ONE_AT_A_TIME = threading.Lock()  # MLflow passes the model and its store through globals


def log_model(run: Run, forecaster: Forecaster, judged: pd.DataFrame) -> str:
    """Returns the id of the logged model."""
    with _ONE_AT_A_TIME, tempfile.TemporaryDirectory() as temporary:
        run.store.make_default()
        folder, library = Path(temporary, FORECASTER_FOLDER), Path(temporary, f"plantcast_{source_digest()}")
        save_forecaster(forecaster, folder)
        judged.to_parquet(folder / TEST_FORECASTS, compression="zstd")
        shutil.copytree(PACKAGE_FOLDER, library, ignore=shutil.ignore_patterns("__pycache__"))
        if digest_of(library) != source_digest():
            raise ModelError("Plantcast's own files changed during this run, as in an upgrade. Run the command again.")
        # Left to itself, MLflow puts the model in its default experiment, under the working directory.
        params = run.client.get_run(run.id).data.params
        logged = run.client.create_logged_model(run.experiment, "model", run.id, params=params)
        Model.log(
            artifact_path=None,
            flavor=mlflow.pyfunc,
            model_id=logged.model_id,
            run_id=run.id,
            python_model=str(Path(__file__).with_name("pyfunc_entry.py")),
            artifacts={"forecaster": str(folder), "library": str(library)},
            signature=_signature(forecaster.layout),
            # A local tag such as +cpu is on no public index.
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in _REQUIREMENTS],
            metadata={"format_version": FORMAT_VERSION, "history_wanted": forecaster.model.history},
        )
    if isinstance(stored := run.store.artifacts(logged.artifact_location), LocalArtifactRepository):
        flush_to_disk(Path(stored.artifact_dir))
    return logged.model_id


def register(run: Run, name: str, model_id: str, tags: Mapping[str, object]) -> int:
    """A new version, with the alias `challenger`. `champion` is never touched here."""
    client = run.client
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    texts = {key: f"{value:.4g}" if isinstance(value, float) else str(value) for key, value in tags.items()}
    created = client.create_model_version(name, f"models:/{model_id}", run.id, texts, model_id=model_id)
    finish_registration(run.store, created)
    return int(created.version)


def _signature(layout: Layout) -> ModelSignature:
    # MLflow's `double` refuses integers, `long` blanks and `datetime` offsets. Our reader takes them all.
    inputs = [ColSpec(AnyType(), name) for name in (layout.time, *layout.columns)]
    outputs = [ColSpec("string", name) for name in ("origin", "time", "tag")]
    outputs += [ColSpec("double", name) for name in ("forecast", "lower", "upper")]
    return ModelSignature(Schema(inputs), Schema(outputs), ParamSchema([ParamSpec("origin", "string", "")]))  # type: ignore[arg-type]
