"""A forecaster as a folder: `model.json` and `weights.safetensors`. Neither can hold code."""

import json
from pathlib import Path

import pandas as pd
from safetensors import SafetensorError
from safetensors.numpy import load, save

from ..data.preprocessing import Preprocessor
from ..data.schema import TableSchema
from ..errors import ModelError
from ..models.component import Component
from ..models.drift import DriftDetector
from ..models.ensemble import Ensemble
from ..models.network import Network
from ..utils.state import State, join_state, split_state
from .control_stats import ControlStats
from .forecaster import Forecaster, PointModel
from .intervals import Intervals
from .migrations import from_format_1

FORMAT_VERSION = 2
_MANIFEST, _WEIGHTS = "model.json", "weights.safetensors"
# By their keys in the manifest, which are also their fields in `PointModel` or `Forecaster`.
_POINT_MODEL: dict[str, type[Component]] = {"preprocessor": Preprocessor, "ensemble": Ensemble, "network": Network}
_FORECASTER: dict[str, type[Component]] = {"intervals": Intervals, "drift": DriftDetector}


def forecaster_files(forecaster: Forecaster) -> dict[str, bytes]:
    state = {
        "format_version": FORMAT_VERSION,
        "fitted_until": forecaster.fitted_until.isoformat(),
        "history_wanted": forecaster.model.history,
        "schema": forecaster.schema.model_dump(mode="json"),
        "controls": {tag: stats.model_dump() for tag, stats in forecaster.controls.items()},
    }
    for owner, keys in ((forecaster.model, _POINT_MODEL), (forecaster, _FORECASTER)):
        state |= {key: (component := getattr(owner, key)) and component.to_state() for key in keys}
    text, arrays = split_state(state)
    return {_WEIGHTS: save(arrays), _MANIFEST: text.encode()}


def load_forecaster(folder: Path) -> Forecaster:
    try:
        manifest = json.loads(text := (folder / _MANIFEST).read_bytes())
        if (version := manifest["format_version"]) > FORMAT_VERSION:
            raise ModelError(
                f"The model has format {version}, and this Plantcast reads up to {FORMAT_VERSION}. Upgrade Plantcast."
            )
        arrays = load((folder / _WEIGHTS).read_bytes())
        return _assemble(from_format_1(manifest, arrays) if version == 1 else join_state(text, arrays))
    except (OSError, ValueError, SafetensorError, KeyError, TypeError) as error:
        raise ModelError(f"The model in {folder} is missing, damaged or not Plantcast's: {error}") from None


def _assemble(state: State) -> Forecaster:
    schema = TableSchema(**state["schema"])

    def components(kinds: dict[str, type[Component]]) -> State:
        return {key: state[key] and kind.from_state(state[key], schema) for key, kind in kinds.items()}

    return Forecaster(
        PointModel(**components(_POINT_MODEL)),
        fitted_until=schema.grid.align(pd.Timestamp(state["fitted_until"]), "the model"),
        controls={tag: ControlStats(**stats) for tag, stats in state["controls"].items()},
        **components(_FORECASTER),
    )
