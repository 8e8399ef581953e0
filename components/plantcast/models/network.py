"""A forecasting network, which makes one causal pass over the history and then the horizon, and its windows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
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

_MAX_INPUT = 6.0
_MAX_CORRECTION = 10.0
_WINDOWS_AT_ONCE = 128

Forward = Callable[[np.ndarray], np.ndarray]


class Batch(NamedTuple):
    past: np.ndarray  # [windows, history, columns], up to and with the origin
    plan: np.ndarray  # [windows, horizon, planned]
    base: np.ndarray  # [windows, horizon, targets]: the forecast that an anchored network corrects
    labels: np.ndarray  # [windows, horizon, outputs], NaN where nothing was measured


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
        return Batch(past, plan, base, self.data.labels_after(origins))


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


def network_columns(data: ModelInputs, encoder: Encoder | None, encode: Forward | None = None) -> np.ndarray:
    """[rows, outputs + planned + context]: the context is the observed tags, or the encoder's features."""
    if encoder is None:
        return np.ascontiguousarray(data.inputs)
    named = data.inputs[:, : data.schema.planned_columns.stop]
    return np.ascontiguousarray(np.hstack([named, encoder.features(data.inputs, encode)]))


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
        return np.concatenate([batch.past, future], axis=1)[..., self._skipped :].clip(-_MAX_INPUT, _MAX_INPUT)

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

    @classmethod
    def from_state(cls, state: State, schema: TableSchema) -> "Network":
        encoder = state["encoder"] and Encoder.from_state(state["encoder"], schema)
        widths = Widths.of(schema, encoder.shape.sizes[-1] if encoder else 0)
        network = replace(
            build_network(Architecture(**state["architecture"]), widths, encoder), weights=state["weights"]
        )
        if {name: array.shape for name, array in network.weights.items()} != network.shapes():
            raise ValueError("the network's weights do not match its architecture")
        if isinstance(network, ResidualCorrector):
            return replace(network, **{key: state[key] for key in ("change_scale", "error_scale", "correction_weight")})
        return network

    @property
    def _planned(self) -> slice:
        return slice(self.widths.outputs, self.widths.outputs + self.widths.planned)

    @property
    def _columns(self) -> int:
        return self._planned.stop + (
            self.widths.code if self.architecture.features == "encoder" else self.widths.observed
        )

    @property
    def _skipped(self) -> int:
        """The salt paper's network sees its outputs only through the encoder."""
        return self.widths.outputs if self.architecture.features == "encoder" else 0


@dataclass(frozen=True)
class ResidualCorrector(Network):
    """An anchored network: it reads changes from the origin beside the levels, and corrects the base forecast."""

    change_scale: np.ndarray | float = 1.0  # [targets + planned]: an ordinary change over half a horizon
    error_scale: np.ndarray | float = 1.0  # [horizon, targets]: the base forecast's ordinary error
    correction_weight: np.ndarray | float = 1.0  # [targets]: how much of the correction is used

    @property
    def sizes(self) -> tuple[int, int]:
        return self.widths.targets + self.widths.planned + self._columns + 1, self.widths.targets

    @property
    def n_parameters(self) -> int:
        return super().n_parameters + self.widths.targets

    def sequences(self, batch: Batch) -> np.ndarray:
        targets, (count, history, _) = self.widths.targets, batch.past.shape
        followed = targets + self.widths.planned
        sequence = np.zeros((count, history + self.widths.horizon, self.sizes[0]), np.float32)
        changes, levels = sequence[..., :followed], sequence[..., followed:-1]
        levels[:, :history], levels[:, history:] = batch.past, batch.past[:, -1:]
        levels[:, history:, :targets], levels[:, history:, self._planned] = batch.base, batch.plan
        moving = np.concatenate([levels[..., :targets], levels[..., self._planned]], axis=2)
        changes[:] = (moving - moving[:, history - 1 : history]) / self.change_scale
        sequence[:, history:, -1] = 1  # marks the horizon
        return sequence.clip(-_MAX_INPUT, _MAX_INPUT, out=sequence)

    def predict(self, windows: Windows, forward: Forward | None = None) -> np.ndarray:
        correction = np.nan_to_num(super().predict(windows, forward)).clip(-_MAX_CORRECTION, _MAX_CORRECTION)
        return windows.base + self.error_scale * (self.correction_weight * correction)

    def to_state(self) -> State:
        scales = {"change_scale": self.change_scale, "error_scale": self.error_scale}
        return super().to_state() | scales | {"correction_weight": self.correction_weight}


def build_network(architecture: Architecture, widths: Widths, encoder: Encoder | None = None) -> Network:
    """An untrained network. It keeps `encoder` only if it reads its features."""
    kind = ResidualCorrector if architecture.anchored else Network
    return kind(architecture, widths, encoder if architecture.features == "encoder" else None)
