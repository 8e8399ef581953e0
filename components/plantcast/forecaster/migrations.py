"""Converting models of earlier formats to the present one, as they are loaded."""

import re
from itertools import zip_longest

import numpy as np

from ..data.sensor_faults import SENSOR_RULES, unknown_sensor
from ..utils.state import State
from .distribution import ErrorDistribution

# Format 1 named weights after their torch modules.
_RENAMED = {
    r"^network/(layers\.\d+)\.weight": r"network/\1.lstm",
    r"^network/(layers\.\d+)\.0\.": r"network/\1.",
    r"^autoencoder/encoder\.": "autoencoder/",
    r"^autoencoder/decoder\.2": "autoencoder/decoder.1",
    r"/gain$": "/correction_weight",
    r"/reach$": "/clip_bounds",
    r"^terms": "linear",
}


def from_format_1(manifest: State, arrays: dict[str, np.ndarray]) -> State:
    """The state as format 2 held it."""
    for pattern, new in _RENAMED.items():
        arrays = {re.sub(pattern, new, name): array for name, array in arrays.items()}

    def group(name: str) -> State:
        return {key.partition("/")[2]: array for key, array in arrays.items() if key.startswith(f"{name}/")}

    def module(name: str) -> State:
        return group(name) | {"weights": {key: array for key, array in group(name).items() if "." in key}}

    encoder, autoencoder = (
        manifest[key] and module(key) | {"shape": manifest[key]} for key in ("encoder", "autoencoder")
    )
    targets = range(len(manifest["layout"]["targets"]))
    linear = [
        group(f"linear{target}") | {"adaptation": manifest["adaptation"], "lasting_exponent": 0} for target in targets
    ]
    others = [
        [{"kind": "gaussian_process", "blend_weights": state["shares"], "state": state}] if state else []
        for state in (group(f"analogues{target}") for target in targets)
    ]
    assumed = ErrorDistribution.assumed(manifest["interval"], arrays["half_widths"])
    variant = {
        "given": manifest["layout"]["controls"] + manifest["layout"]["known"],
        "ensemble": None
        if manifest["adaptation"] is None
        else {"linear": linear, "others": others, "sensors": [None] * len(targets)},
        "network": module("network") | {"architecture": manifest["architecture"], "encoder": encoder},
        "intervals": arrays | {"level": manifest["interval"], "distribution": assumed.to_state()},
    }
    return {
        "fitted_until": manifest["fitted_until"],
        "schema": manifest["layout"],
        "controls": manifest["controls"],
        "preprocessor": {"statistics": group("statistics"), "cleaning": manifest["cleaning"]},
        "variants": [variant],
        "responses": None,
        "guard": _guard_from(group("statistics"), manifest),
        "drift": autoencoder and arrays | {"encoder": autoencoder},
    }


def from_format_2(state: State) -> State:
    """It kept a list for each kind of member, and a Gaussian process's share at the first and the last step."""
    for ensemble in filter(None, (variant["ensemble"] for variant in state["variants"])):
        ensemble["targets"] = []
        for linear, others, sensor in zip_longest(ensemble["linear"], ensemble["others"], ensemble["sensors"]):
            target = {"linear": linear, "others": others or [], "blend": None, "is_adaptive": False, "sensor": sensor}
            if others:
                shares, unused = others[0]["blend_weights"][: state["schema"]["horizon"]], np.empty(0)
                target["blend"] = {
                    "weights": np.column_stack([1 - shares, shares]),
                    "gram": unused,
                    "typical_error": unused,
                }
            ensemble["targets"].append(target)
    return state


def _guard_from(statistics: State, manifest: State) -> State:
    """Format 1 kept only each tag's mean and deviation, which are enough to tell the grossest faults."""
    center, spread, targets = statistics["center"], statistics["spread"], len(manifest["layout"]["targets"])
    rules = map(unknown_sensor, center - 3 * spread, center + 3 * spread, 3 * spread)
    sensors = np.array(list(rules), SENSOR_RULES)
    return {
        "sensors": {name: sensors[name] for name in SENSOR_RULES.names or ()},
        "idle_levels": np.full((3, len(center)), np.nan),
        "natural_bounds": np.tile([[-np.inf], [np.inf]], targets),
    }
