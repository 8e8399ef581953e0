"""The stored form of a fitted component: nested dicts and lists of JSON values and NumPy arrays."""

import json
from typing import Any

import numpy as np
from safetensors.numpy import load, save

State = dict[str, Any]

_ARRAY = "$array"
_JSON_KEY = "state.json"


def split_state(state: State) -> tuple[str, dict[str, np.ndarray]]:
    """JSON in which each array is replaced by its path, and the arrays by path."""
    arrays = {}

    def extract(value: Any, path: str) -> Any:
        if isinstance(value, np.ndarray):
            arrays[path[1:]] = np.ascontiguousarray(value)
            return {_ARRAY: path[1:]}
        if isinstance(value, dict):
            return {key: extract(each, f"{path}/{key}") for key, each in value.items()}
        if isinstance(value, list):
            return [extract(each, f"{path}/{index}") for index, each in enumerate(value)]
        return value

    return json.dumps(extract(state, ""), indent=1, ensure_ascii=False), arrays


def join_state(text: str | bytes, arrays: dict[str, np.ndarray]) -> State:
    return json.loads(
        text, object_hook=lambda keys: arrays[path] if isinstance(path := keys.get(_ARRAY), str) else keys
    )


def state_to_bytes(state: State) -> bytes:
    text, arrays = split_state(state)
    return save(arrays | {_JSON_KEY: np.frombuffer(text.encode(), np.uint8)})


def state_from_bytes(saved: bytes) -> State:
    arrays = load(saved)
    return join_state(arrays[_JSON_KEY].tobytes(), arrays)
