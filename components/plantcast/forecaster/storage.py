"""A forecaster as a folder: `model.json` and `weights.safetensors`. Neither can hold code."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file
from torch import nn

from ..config import Architecture, Cleaning
from ..data.layout import Layout
from ..data.preprocessing import Preprocessor
from ..data.scaling import TagStatistics
from ..errors import ModelError
from ..models.analogues import Analogues
from ..models.autoencoder import Autoencoder
from ..models.base import Base
from ..models.encoder import Encoder, EncoderShape
from ..models.linear import LinearPath, Terms
from ..models.network import Widths, build_network
from .experience import Experience
from .intervals import Intervals
from .model import DriftReference, Forecaster, PointModel

FORMAT_VERSION = 1
_MANIFEST, _WEIGHTS = "model.json", "weights.safetensors"


class _Version(BaseModel):
    format_version: int


class Manifest(_Version):
    layout: Layout
    cleaning: Cleaning
    architecture: Architecture
    encoder: EncoderShape | None
    autoencoder: EncoderShape | None
    adaptation: float | None  # None without a base
    interval: float
    fitted_until: str
    history_wanted: int
    controls: dict[str, Experience]


def save_forecaster(forecaster: Forecaster, folder: Path) -> None:
    model = forecaster.model
    arrays = {"half_widths": forecaster.intervals.half_widths, "move_widths": forecaster.intervals.move_widths}
    arrays |= _named("statistics", model.preprocessor.statistics._asdict())
    arrays |= _named("network", model.network.state_dict())
    if model.encoder:
        arrays |= _named("encoder", model.encoder.state_dict())
    if model.drift:
        arrays |= _named("autoencoder", model.drift.autoencoder.state_dict())
        arrays["usual_errors"] = model.drift.usual_errors
    if model.base:
        for target, (path, analogues) in enumerate(zip(model.base.paths, model.base.analogues, strict=True)):
            fields = path._asdict()
            arrays |= _named(f"terms{target}", fields.pop("terms")._asdict()) | _named(f"linear{target}", fields)
            arrays |= _named(f"analogues{target}", analogues._asdict() if analogues else {})
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        layout=forecaster.layout,
        cleaning=model.preprocessor.cleaning,
        architecture=model.network.architecture,
        encoder=model.encoder.shape if model.encoder else None,
        autoencoder=model.drift.autoencoder.encoder.shape if model.drift else None,
        adaptation=model.base.adaptation if model.base else None,
        interval=forecaster.intervals.level,
        fitted_until=forecaster.fitted_until.isoformat(),
        history_wanted=model.history,
        controls=model.controls,
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MANIFEST).write_text(manifest.model_dump_json(indent=1), encoding="utf-8")
    save_file(arrays, folder / _WEIGHTS)
    # safetensors writes for its owner alone, but a model is served under other accounts too.
    (folder / _WEIGHTS).chmod((folder / _MANIFEST).stat().st_mode)


def load_forecaster(folder: Path) -> Forecaster:
    try:
        text = (folder / _MANIFEST).read_bytes()
        if (version := _Version.model_validate_json(text).format_version) > FORMAT_VERSION:
            raise ModelError(
                f"The model has format {version}, and this Plantcast reads up to {FORMAT_VERSION}. Upgrade Plantcast."
            )
        return _assemble(Manifest.model_validate_json(text), load_file(folder / _WEIGHTS))
    except (OSError, ValidationError, SafetensorError, KeyError, TypeError, RuntimeError) as error:
        raise ModelError(f"The model in {folder} is damaged or is not Plantcast's: {error}") from None


def _assemble(manifest: Manifest, arrays: dict[str, np.ndarray]) -> Forecaster:
    layout = manifest.layout
    network = build_network(
        manifest.architecture, Widths.of(layout, manifest.encoder.sizes[-1] if manifest.encoder else 0)
    )
    _restore(network, _group("network", arrays))
    encoder = base = drift = None
    if manifest.encoder:
        encoder = Encoder(manifest.encoder)
        _restore(encoder, _group("encoder", arrays))
    if manifest.autoencoder:
        drift = DriftReference(Autoencoder(Encoder(manifest.autoencoder), torch.Generator()), arrays["usual_errors"])
        _restore(drift.autoencoder, _group("autoencoder", arrays))
    if manifest.adaptation is not None:
        targets = range(len(layout.targets))
        paths = [
            LinearPath(Terms(**_group(f"terms{each}", arrays)), **_group(f"linear{each}", arrays)) for each in targets
        ]
        groups = [_group(f"analogues{each}", arrays) for each in targets]
        base = Base(paths, [Analogues(**group) if group else None for group in groups], manifest.adaptation)
    preprocessor = Preprocessor(layout, TagStatistics(**_group("statistics", arrays)), manifest.cleaning)
    return Forecaster(
        PointModel(preprocessor, network, base, encoder, drift, manifest.controls),
        Intervals(manifest.interval, arrays["half_widths"], arrays["move_widths"]),
        layout.grid.align(pd.Timestamp(manifest.fitted_until), "the model"),
    )


def _named(group: str, arrays: dict[str, Any]) -> dict[str, np.ndarray]:
    return {f"{group}/{name}": np.ascontiguousarray(np.asarray(array)) for name, array in arrays.items()}


def _group(group: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name.partition("/")[2]: array for name, array in arrays.items() if name.startswith(f"{group}/")}


def _restore(module: nn.Module, arrays: dict[str, np.ndarray]) -> None:
    module.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    module.eval()
