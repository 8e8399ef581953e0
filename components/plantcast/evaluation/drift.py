"""Drift: how much worse the autoencoder rebuilds recent records than those it was fitted on."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from ..forecaster.model import DriftReference
from ..models.autoencoder import Autoencoder

DRIFT_ROWS = 30  # a score is the mean over this many records
_USUAL_QUANTILE = 0.99
_LEAST_ERROR = 1e-4  # a tag that is rebuilt almost exactly must not outweigh all others
_ROWS_AT_ONCE = 4096


class Drift(NamedTuple):
    score: float  # 1 is the top of the fitted records' usual range
    shares: np.ndarray  # [columns]: each tag's part of the squared score


def drift_reference(autoencoder: Autoencoder, inputs: np.ndarray, recorded: np.ndarray) -> DriftReference:
    """`inputs` is [rows, columns] as models read it; `recorded` is false through a shutdown."""
    errors = _squared_errors(autoencoder, inputs, np.flatnonzero(recorded))
    by_tag = errors.mean(axis=0, dtype=float) + _LEAST_ERROR
    by_row = errors @ (1 / (by_tag * len(by_tag))).astype(errors.dtype)
    top = pd.Series(by_row).rolling(min(DRIFT_ROWS, len(by_row))).mean().quantile(_USUAL_QUANTILE)
    return DriftReference(autoencoder, by_tag * max(top, 1.0))


def measure_drift(reference: DriftReference, inputs: np.ndarray, rows: np.ndarray) -> Drift:
    by_tag = _squared_errors(reference.autoencoder, inputs, rows).mean(axis=0) / reference.usual_errors
    return Drift(float(np.sqrt(by_tag.mean())), by_tag / by_tag.sum())


@torch.no_grad()
def _squared_errors(autoencoder: Autoencoder, inputs: np.ndarray, rows: np.ndarray) -> np.ndarray:
    errors = np.empty((len(rows), inputs.shape[1]), dtype=np.float32)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        errors[part] = autoencoder(torch.from_numpy(np.ascontiguousarray(inputs[rows[part]]))).square().numpy()
    return errors
