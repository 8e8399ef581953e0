"""Drift detection: how much worse the autoencoder reconstructs recent records than those it was fitted on."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ..data.schema import TableSchema
from ..utils.state import State
from .encoder import ROWS_AT_ONCE, Encoder

DRIFT_ROWS = 30  # a score is the mean over this many records
_USUAL_QUANTILE = 0.99
_MIN_ERROR = 1e-4  # a tag that is reconstructed almost exactly must not outweigh all others


class Drift(NamedTuple):
    score: float  # 1 is the top of the fitted records' usual range
    shares: np.ndarray  # [columns]: each tag's part of the squared score


@dataclass(frozen=True)
class DriftDetector:
    """`inputs` are [rows, columns] as models read them, and `rows` are those to use."""

    encoder: Encoder
    usual_errors: np.ndarray  # [columns]: the mean squared reconstruction error at the top of its usual range

    @classmethod
    def fit(cls, encoder: Encoder, inputs: np.ndarray, rows: np.ndarray) -> Self:
        errors = _squared_errors(encoder, inputs, rows)
        by_tag = errors.mean(axis=0, dtype=float) + _MIN_ERROR
        by_row = errors @ (1 / (by_tag * len(by_tag))).astype(errors.dtype)
        top = pd.Series(by_row).rolling(min(DRIFT_ROWS, len(by_row))).mean().quantile(_USUAL_QUANTILE)
        return cls(encoder, by_tag * max(top, 1.0))

    def measure(self, inputs: np.ndarray, rows: np.ndarray) -> Drift:
        by_tag = _squared_errors(self.encoder, inputs, rows).mean(axis=0) / self.usual_errors
        return Drift(float(np.sqrt(by_tag.mean())), by_tag / by_tag.sum())

    def to_state(self) -> State:
        return {"encoder": self.encoder.to_state(), "usual_errors": self.usual_errors}

    @classmethod
    def from_state(cls, state: State, schema: TableSchema) -> Self:
        return cls(Encoder.from_state(state["encoder"], schema), state["usual_errors"])


def _squared_errors(encoder: Encoder, inputs: np.ndarray, rows: np.ndarray) -> np.ndarray:
    errors = np.empty((len(rows), inputs.shape[1]), dtype=np.float32)
    for start in range(0, len(rows), ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        errors[part] = encoder.reconstruction_error(encoder.to_unit_range(inputs[rows[part]])) ** 2
    return errors
