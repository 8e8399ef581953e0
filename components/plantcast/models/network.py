"""A forecasting network, which makes one causal pass over the history and then the horizon, and its windows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from ..config import Architecture
from ..data.preprocessing import ModelInputs
from ..data.schema import TableSchema
from ..utils.state import State
from .backend import NUMPY, Array, Backend, Weights
from .encoder import Encoder
from .families import family
from .layers import Layer, Shapes, affine_shapes

MAX_INPUT = 6.0
_WINDOWS_AT_ONCE = 128

Forward = Callable[[np.ndarray], np.ndarray]


class Batch(NamedTuple):
    past: np.ndarray  # [windows, history, columns], up to and with the origin
    plan: np.ndarray  # [windows, horizon, planned]
    base: np.ndarray  # [windows, horizon, targets]: the base forecast, where there is one
    labels: np.ndarray  # [windows, horizon, outputs], NaN where nothing was measured
    day_shares: np.ndarray  # [windows, history + horizon]: the time of day, from 0 to 1


class Windows:
    """`columns` is [rows, outputs + planned + context]; `base` has one forecast an origin."""

    def __init__(
        self, data: ModelInputs, columns: np.ndarray, origins: np.ndarray, history: int, base: np.ndarray | None
    ) -> None:
        self.data, self.columns, self.origins, self.base = data, columns, origins, base
        self._lags = np.arange(1 - history, 1)
        self._steps = data.schema.lead_steps

    def __len__(self) -> int:
        return len(self.origins)

    def __getitem__(self, chosen: np.ndarray | slice) -> Batch:
        origins = self.origins[chosen]
        # A history that starts before the table repeats its first row.
        past = self.columns.take(origins[:, None] + self._lags, axis=0, mode="clip")
        plan = self.columns[origins[:, None] + self._steps, self.data.schema.planned_columns]
        for column in self.data.withheld:
            plan[..., column - self.data.schema.planned_columns.start] = past[:, -1:, column]
        base = np.empty(0, dtype=np.float32) if self.base is None else self.base[chosen]
        day, rows = self.data.schema.grid.steps_a_day or 1, origins[:, None] + np.r_[self._lags, self._steps]
        return Batch(past, plan, base, self.data.labels_after(origins), (self.data.step_numbers[0] + rows) % day / day)


class Widths(NamedTuple):
    targets: int
    outputs: int
    planned: int
    observed: int
    code: int
    horizon: int

    @classmethod
    def of(cls, schema: TableSchema, code: int) -> "Widths":
        sizes = map(len, (schema.targets, schema.outputs, schema.planned, schema.observed))
        return cls(*sizes, code, schema.steps)  # type: ignore[call-arg]


def network_columns(data: ModelInputs, network: "Network", encode: Forward | None = None) -> np.ndarray:
    """[rows, outputs + planned + context]: the context is the observed tags, the encoder's features, or nothing."""
    named = data.inputs[:, : data.schema.planned_columns.stop]
    if network.encoder:
        return np.ascontiguousarray(np.hstack([named, network.encoder.features(data.inputs, encode)]))
    return np.ascontiguousarray(data.inputs if network.architecture.features == "raw" else named)


@dataclass(frozen=True)
class Network:
    """The papers' form: it reads levels, which are zero over the horizon unless planned, and forecasts levels."""

    architecture: Architecture
    widths: Widths
    encoder: Encoder | None = None
    weights: Weights = field(default_factory=dict)  # empty until it is trained

    @cached_property
    def layers(self) -> list[Layer]:
        return family(self.architecture.family).layers(self.architecture, self.sizes[0])

    @property
    def sizes(self) -> tuple[int, int]:
        """The number of inputs and of outputs at each step."""
        return self._columns - self._skipped, self.widths.outputs

    @property
    def n_parameters(self) -> int:
        return sum(map(math.prod, self.shapes().values()))

    def shapes(self) -> Shapes:
        shapes = [layer.shapes(f"layers.{index}") for index, layer in enumerate(self.layers)]
        return reduce(or_, shapes) | affine_shapes("head", self.sizes[1], self.architecture.units[-1])

    def sequences(self, batch: Batch) -> np.ndarray:
        """What the first layer reads: [windows, history + horizon, inputs]."""
        future = np.zeros((*batch.plan.shape[:2], batch.past.shape[2]), np.float32)
        future[..., self._planned] = batch.plan
        return np.concatenate([batch.past, future], axis=1)[..., self._skipped :].clip(-MAX_INPUT, MAX_INPUT)

    def forward(self, sequence: Array, backend: Backend = NUMPY, weights: Weights | None = None) -> Array:
        """Sequences -> [windows, horizon, outputs]. Training passes its own backend and weights."""
        weights = weights or self.weights
        for index, layer in enumerate(self.layers):
            sequence = layer.apply(backend, weights, f"layers.{index}", sequence)
            sequence = backend.dropout(sequence[:, -self.widths.horizon :] if layer is self.layers[-1] else sequence)
        return backend.affine(weights, "head", sequence)

    @np.errstate(all="ignore")  # callers look for overflow in the result
    def predict(self, windows: Windows, forward: Forward | None = None) -> np.ndarray:
        """Scaled forecasts [windows, horizon, targets]. While it trains, `forward` runs it in torch."""
        batches = (windows[start : start + _WINDOWS_AT_ONCE] for start in range(0, len(windows), _WINDOWS_AT_ONCE))
        outputs = [(forward or self.forward)(self.sequences(batch)) for batch in batches]
        return np.concatenate(outputs)[..., : self.widths.targets]

    def to_state(self) -> State:
        encoder = self.encoder and self.encoder.to_state()
        return {"architecture": self.architecture.model_dump(), "encoder": encoder, "weights": self.weights}

    @property
    def _planned(self) -> slice:
        return slice(self.widths.outputs, self.widths.outputs + self.widths.planned)

    @property
    def _columns(self) -> int:
        context = {"raw": self.widths.observed, "named": 0}.get(self.architecture.features, self.widths.code)
        return self._planned.stop + context

    @property
    def _skipped(self) -> int:
        """The salt paper's network sees its outputs only through the encoder."""
        return self.widths.outputs if self.architecture.is_encoded else 0
