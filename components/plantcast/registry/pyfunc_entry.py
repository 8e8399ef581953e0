"""The script that MLflow runs to load a Plantcast model. It is copied into each model, and stands alone."""

import importlib
import importlib.util
import sys
from pathlib import Path

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel, PythonModelContext


def _import_library(bundled: Path) -> str:
    """The name under which the code that saved this model is loaded.

    The bundled copy is named after its digest, so two models in one process each run their own code.
    An installed Plantcast with that same digest is used in its place, as its kernels are compiled already.
    """
    try:
        if bundled.name == f"plantcast_{importlib.import_module('plantcast.provenance').source_digest()}":
            return "plantcast"
    except ImportError:
        pass
    if bundled.name not in sys.modules:
        spec = importlib.util.spec_from_file_location(bundled.name, bundled / "__init__.py")
        assert spec is not None
        sys.modules[bundled.name] = importlib.util.module_from_spec(spec)
    return bundled.name


class PlantcastModel(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        library = _import_library(Path(context.artifacts["library"]))
        model, table, errors = (
            importlib.import_module(f"{library}.{name}") for name in ("app.model", "forecaster.forecaster", "errors")
        )
        self.model = model.load(context.artifacts["forecaster"])
        self._with_text_times, self._user_error = table.with_text_times, errors.PlantcastError

    # MLflow would take a hint on `model_input` for a schema to enforce.
    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
        origin, options = (
            (params or {}).get("origin") or None,
            {key: bool((params or {}).get(key)) for key in ("hold", "extrapolate")},
        )
        try:
            records = pd.DataFrame(model_input)  # with no input schema, MLflow passes lists and dicts on as they are
        except ValueError as error:
            raise MlflowException.invalid_parameter_value(f"The input is no table: {error}.") from None
        try:
            table, notes = self.model.forecast(at=origin, records=records, plan_in_records=True, **options)
        except self._user_error as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None
        table = self._with_text_times(table)
        table.attrs["notes"] = notes
        return table


set_model(PlantcastModel())
