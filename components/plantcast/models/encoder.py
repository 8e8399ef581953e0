"""A frozen encoder, which turns each row of tags into a few features."""

import math
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel
from scipy.special import expit

from ..config import AutoencoderSettings
from ..data.schema import TableSchema
from ..utils.state import State
from .layers import Weights, affine

ROWS_AT_ONCE = 4096
_PAPER_TAGS, _PAPER_HIDDEN, _PAPER_CODE = 589, 200, 50


class EncoderShape(BaseModel, frozen=True):
    """`mean` and `width` are those of the normal density."""

    sizes: tuple[int, ...]
    activations: tuple[Literal["linear", "relu", "sigmoid", "normal"], ...]
    mean: float = 0.0
    width: float = 1.0

    def normal_density(self, values: Any, exp: Any = np.exp) -> Any:
        """Of an array, or of a tensor if given torch's `exp`."""
        return exp(-0.5 * ((values - self.mean) / self.width) ** 2) / (self.width * math.sqrt(2 * math.pi))


def autoencoder_shape(tags: int, settings: AutoencoderSettings) -> EncoderShape:
    """The salt paper's 589-200-50, shrunk with the square root of a narrower table's width."""
    factor = min(1.0, math.sqrt(tags / _PAPER_TAGS))
    hidden = settings.hidden or max(8, round(_PAPER_HIDDEN * factor))
    code = settings.code or max(1, min(round(_PAPER_CODE * factor), tags - 1))
    return EncoderShape(
        sizes=(tags, hidden, code),
        activations=("relu", settings.activation),
        mean=settings.mean,
        width=settings.width,
    )


@dataclass(frozen=True)
class Encoder:
    """Min-max scaling, dense layers, then standardisation. Autoencoders, PCA and belief networks all give one."""

    shape: EncoderShape
    low: np.ndarray
    span: np.ndarray
    layers: list[Weights]
    code_center: np.ndarray
    code_spread: np.ndarray

    @property
    def n_parameters(self) -> int:
        return sum(array.size for layer in self.layers for array in layer.values())

    def to_unit_range(self, rows: np.ndarray) -> np.ndarray:
        return ((rows - self.low) / self.span).clip(-0.5, 1.5)

    def encode(self, values: np.ndarray) -> np.ndarray:
        """[rows, tags] in the unit range -> [rows, code]"""
        functions = {"linear": np.asarray, "relu": lambda each: each.clip(min=0), "sigmoid": expit}
        for layer, name in zip(self.layers, self.shape.activations, strict=True):
            values = functions.get(name, self.shape.normal_density)(affine(layer, values))
        return values

    def features(self, inputs: np.ndarray, code: np.ndarray | None = None) -> np.ndarray:
        """[rows, tags], scaled -> [rows, code], standardised. Training computes the `code` itself."""
        if code is None:
            parts = np.split(inputs, range(ROWS_AT_ONCE, len(inputs), ROWS_AT_ONCE))
            code = np.concatenate([self.encode(self.to_unit_range(rows)) for rows in parts])
        return (code - self.code_center) / self.code_spread

    def to_state(self) -> State:
        scaling = {"low": self.low, "span": self.span, "code_center": self.code_center, "code_spread": self.code_spread}
        return {"shape": self.shape.model_dump(), "layers": self.layers} | scaling

    @classmethod
    def from_state(cls, state: State, schema: TableSchema) -> Self:
        arrays = (state[key] for key in ("low", "span", "layers", "code_center", "code_spread"))
        return cls(EncoderShape(**state["shape"]), *arrays)
