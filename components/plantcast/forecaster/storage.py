"""A forecaster as a folder: `model.json` and `weights.safetensors`. Neither can hold code."""

import json
from pathlib import Path

import pandas as pd
from safetensors import SafetensorError
from safetensors.numpy import load, save

from ..data.guard import Guard
from ..data.preprocessing import Preprocessor
from ..data.schema import TableSchema
from ..errors import ModelError
from ..models.component import Component
from ..models.drift import DriftDetector
from ..models.ensemble import Ensemble
from ..models.network import Network
from ..models.networks import network_from_state
from ..utils.state import State, join_state, split_state
from .control_stats import ControlStats
from .forecaster import Forecaster, Variant
from .intervals import Intervals
from .manifest import MANIFEST
from .migrations import from_format_1, from_format_2
from .point_model import PointModel
from .responses import Responses

FORMAT_VERSION = 3
_WEIGHTS = "weights.safetensors"


def forecaster_files(forecaster: Forecaster) -> dict[str, bytes]:
    variants = [
        {"given": model.given} | _states(ensemble=model.ensemble, network=model.network, intervals=intervals)
        for model, intervals in forecaster.variants
    ]
    state = {
        "format_version": FORMAT_VERSION,
        "fitted_until": forecaster.fitted_until.isoformat(),
        "history_wanted": forecaster.history,
        "schema": forecaster.schema.model_dump(mode="json"),
        "controls": {tag: stats.model_dump() for tag, stats in forecaster.controls.items()},
        "variants": variants,
    }
    shared = _states(preprocessor=forecaster.model.preprocessor, responses=forecaster.responses, drift=forecaster.drift)
    text, arrays = split_state(state | shared | _states(guard=forecaster.guard))
    return {_WEIGHTS: save(arrays), MANIFEST: text.encode()}


def _states(**components: Component | Network | None) -> State:
    return {key: component and component.to_state() for key, component in components.items()}


def load_forecaster(folder: Path) -> Forecaster:
    try:
        manifest = json.loads(text := (folder / MANIFEST).read_bytes())
        if (version := manifest["format_version"]) > FORMAT_VERSION:
            raise ModelError(
                f"The model has format {version}, and this Plantcast reads up to {FORMAT_VERSION}. Upgrade Plantcast."
            )
        arrays = load((folder / _WEIGHTS).read_bytes())
        state = from_format_1(manifest, arrays) if version == 1 else join_state(text, arrays)
        return _assemble(from_format_2(state) if version <= 2 else state)
    except (OSError, ValueError, SafetensorError, KeyError, TypeError) as error:
        raise ModelError(f"The model in {folder} is missing, damaged or not Plantcast's: {error}") from None


def _assemble(state: State) -> Forecaster:
    schema = TableSchema(**state["schema"])
    preprocessor = Preprocessor.from_state(state["preprocessor"], schema)
    responses = state["responses"] and Responses.from_state(state["responses"], schema)

    def variant(saved: State) -> Variant:
        ensemble = saved["ensemble"] and Ensemble.from_state(saved["ensemble"], schema)
        network = saved["network"] and network_from_state(saved["network"], schema)
        model = PointModel(preprocessor, ensemble, network, tuple(saved["given"]), responses)
        return Variant(model, Intervals.from_state(saved["intervals"], schema))

    return Forecaster(
        list(map(variant, state["variants"])),
        schema.grid.align(pd.Timestamp(state["fitted_until"]), "the model"),
        Guard.from_state(state["guard"], schema),
        {tag: ControlStats(**stats) for tag, stats in state["controls"].items()},
        responses,
        state["drift"] and DriftDetector.from_state(state["drift"], schema),
    )
