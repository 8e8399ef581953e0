"""A frozen encoder, which turns each row of tags into a few features."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import or_
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel

from ..config import AutoencoderSettings
from ..data.schema import TableSchema
from ..utils.state import State
from .backend import NUMPY, Array, Backend, Weights
from .layers import Shapes, affine_shapes

ROWS_AT_ONCE = 4096
_PAPER_TAGS, _PAPER_HIDDEN, _PAPER_CODE = 589, 200, 50
_STATE_KEYS = ("low", "span", "weights", "code_center", "code_spread")


class EncoderShape(BaseModel, frozen=True):
    """`mean` and `width` are those of the normal density."""

    sizes: tuple[int, ...]
    activations: tuple[Literal["linear", "relu", "sigmoid", "normal"], ...]
    mean: float = 0.0
    width: float = 1.0


def autoencoder_shape(tags: int, settings: AutoencoderSettings) -> EncoderShape:
    """The salt paper's 589-200-50, shrunk with the square root of a narrower table's width."""
    factor = min(1.0, math.sqrt(tags / _PAPER_TAGS))
    hidden = settings.hidden or max(8, round(_PAPER_HIDDEN * factor))
    code = settings.code or max(1, min(round(_PAPER_CODE * factor), tags - 1))
    return EncoderShape(
        sizes=(tags, hidden, code), activations=("relu", settings.activation), mean=settings.mean, width=settings.width
    )


@dataclass(frozen=True)
class Encoder:
    """Min-max scaling, dense layers, then standardisation. Autoencoders, PCA and belief networks all give one."""

    shape: EncoderShape
    low: np.ndarray
    span: np.ndarray
    weights: Weights  # an autoencoder's also hold its decoder
    code_center: np.ndarray
    code_spread: np.ndarray

    @property
    def n_parameters(self) -> int:
        return sum(map(math.prod, self.shapes().values()))

    def shapes(self, part: str = "layers") -> Shapes:
        """Of the encoder's `layers`, or of the `decoder`, which mirrors them."""
        sizes = pairwise(self.shape.sizes if part == "layers" else self.shape.sizes[::-1])
        return reduce(
            or_, (affine_shapes(f"{part}.{index}", after, before) for index, (before, after) in enumerate(sizes))
        )

    def to_unit_range(self, rows: np.ndarray) -> np.ndarray:
        return ((rows - self.low) / self.span).clip(-0.5, 1.5)

    def encode(self, values: Array, backend: Backend = NUMPY, weights: Weights | None = None) -> Array:
        """[rows, tags] in the unit range -> [rows, code]"""
        mean, width = self.shape.mean, self.shape.width
        for index, activation in enumerate(self.shape.activations):
            values = backend.affine(weights or self.weights, f"layers.{index}", values)
            if activation == "normal":
                values = backend.exp(-0.5 * ((values - mean) / width) ** 2) / (width * math.sqrt(2 * math.pi))
            elif activation != "linear":
                values = getattr(backend, activation)(values)
        return values

    def reconstruction_error(self, values: Array, backend: Backend = NUMPY, weights: Weights | None = None) -> Array:
        hidden = backend.affine(weights or self.weights, "decoder.0", self.encode(values, backend, weights))
        return backend.affine(weights or self.weights, "decoder.1", backend.relu(hidden)) - values

    def features(self, inputs: np.ndarray, encode: Callable[[np.ndarray], np.ndarray] | None = None) -> np.ndarray:
        """[rows, tags], scaled -> [rows, code], standardised. Training passes its own `encode`."""
        parts = np.split(inputs, range(ROWS_AT_ONCE, len(inputs), ROWS_AT_ONCE))
        code = np.concatenate([(encode or self.encode)(self.to_unit_range(rows)) for rows in parts])
        return (code - self.code_center) / self.code_spread

    def to_state(self) -> State:
        values = self.low, self.span, self.weights, self.code_center, self.code_spread
        return {"shape": self.shape.model_dump()} | dict(zip(_STATE_KEYS, values, strict=True))

    @classmethod
    def from_state(cls, state: State, schema: TableSchema) -> Self:
        return cls(EncoderShape(**state["shape"]), *(state[key] for key in _STATE_KEYS))
