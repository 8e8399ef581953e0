"""A forecaster as a self-contained MLflow pyfunc model."""

import shutil
import tempfile
import threading
import warnings
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc
from mlflow.models import Model, ModelSignature
from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

from ..errors import ModelError
from ..forecaster.distribution import probability_columns
from ..forecaster.forecaster import FORECAST_COLUMNS, Forecaster
from ..forecaster.storage import FORMAT_VERSION, forecaster_files
from ..forecaster.training_summary import TrainingSummary
from ..provenance import PACKAGE_FOLDER, digest_of, source_digest
from ..utils.files import flush_to_disk, write_files
from .runs import Run
from .versions import FORECASTER_FOLDER

# The library travels inside the model, so its own name is never looked up in a package index.
REQUIREMENTS = "filelock mlflow numba numpy pandas pyarrow pydantic safetensors scipy simpleeval threadpoolctl".split()  # noqa: SIM905
_ONE_AT_A_TIME = threading.Lock()  # MLflow passes the model and its store through globals


def log_model(run: Run, forecaster: Forecaster, summary: TrainingSummary) -> str:
    """Returns the id of the logged model."""
    with _ONE_AT_A_TIME, tempfile.TemporaryDirectory() as temporary, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="mlflow")  # it asks for type hints and an example beside the signature
        run.store.make_default()
        folder, library = Path(temporary, FORECASTER_FOLDER), Path(temporary, f"plantcast_{source_digest()}")
        write_files(folder, forecaster_files(forecaster) | summary.files())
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
            signature=_signature(probability_columns(forecaster.schema)),
            # A local tag such as +cpu is on no public index.
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in REQUIREMENTS],
            metadata={
                "format_version": FORMAT_VERSION,
                "history_wanted": forecaster.history,
                "tags": list(forecaster.schema.source_tags),
            },
        )
    if isinstance(stored := run.store.artifacts(logged.artifact_location), LocalArtifactRepository):
        flush_to_disk(Path(stored.artifact_dir))
    return logged.model_id


def _signature(added: list[str]) -> ModelSignature:
    # It names no inputs, as MLflow would drop all other columns, those with the quality too, before our reader.
    outputs = [ColSpec("string" if kind is str else "double", name) for name, kind in FORECAST_COLUMNS.items()]
    outputs += [ColSpec("double", name) for name in added]
    params = [ParamSpec("origin", "string", ""), *(ParamSpec(key, "boolean", False) for key in ("hold", "extrapolate"))]
    return ModelSignature(None, Schema(outputs), ParamSchema(params))  # type: ignore[arg-type]
