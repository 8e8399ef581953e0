"""Converting models of earlier formats to the present one, as they are loaded."""

import re

import numpy as np

from ..models.layers import without_prefix
from ..utils.state import State


def from_format_1(manifest: State, arrays: dict[str, np.ndarray]) -> State:
    def encoder(shape: State, prefix: str) -> State:
        layers = [without_prefix(f"{prefix}layers.{index}.", arrays) for index in range(len(shape["activations"]))]
        return without_prefix(prefix, arrays) | {"shape": shape, "layers": layers}

    def linear(target: int) -> State:
        state = without_prefix(f"terms{target}/", arrays) | without_prefix(f"linear{target}/", arrays)
        return state | {"clip_bounds": state["reach"], "adaptation": manifest["adaptation"]}

    def others(target: int) -> list[State]:
        state = without_prefix(f"analogues{target}/", arrays)
        return [{"kind": "gaussian_process", "blend_weights": state["shares"], "state": state}] if state else []

    saved, targets = without_prefix("network/", arrays), range(len(manifest["layout"]["targets"]))
    # An MLP's layers were each wrapped in a torch Sequential.
    weights = {re.sub(r"^(layers\.\d+)\.0\.", r"\1.", name): array for name, array in saved.items() if "." in name}
    ensemble = drift = None
    if manifest["adaptation"] is not None:
        ensemble = {"linear": list(map(linear, targets)), "others": list(map(others, targets))}
    if shape := manifest["autoencoder"]:
        decoder = [without_prefix(f"autoencoder/decoder.{index}.", arrays) for index in (0, 2)]
        drift = {
            "encoder": encoder(shape, "autoencoder/encoder."),
            "decoder": decoder,
            "usual_errors": arrays["usual_errors"],
        }
    network = {"architecture": manifest["architecture"], "weights": weights, "correction_weight": saved.get("gain")}
    return {
        "fitted_until": manifest["fitted_until"],
        "schema": manifest["layout"],
        "controls": {
            tag: each | {"unidentifiable_reason": each["doubt"]} for tag, each in manifest["controls"].items()
        },
        "preprocessor": {"statistics": without_prefix("statistics/", arrays), "cleaning": manifest["cleaning"]},
        "ensemble": ensemble,
        "network": saved | network | {"encoder": manifest["encoder"] and encoder(manifest["encoder"], "encoder/")},
        "intervals": arrays | {"level": manifest["interval"]},
        "drift": drift,
    }
