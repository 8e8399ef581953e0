"""The components that make a point forecast, given the future of one set of planned tags."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..data.preprocessing import ModelInputs, Preprocessor
from ..errors import ModelError
from ..models.anchored_network import AnchoredNetwork
from ..models.budget import budget_violation
from ..models.ensemble import Ensemble
from ..models.network import Network, Windows, network_columns
from ..utils.threads import single_threaded
from .intervals import PointForecast
from .responses import Responses, response_parameters


@dataclass(frozen=True)
class PointModel:
    """It has a base forecast, a network that is not anchored, or a base forecast blended with a network."""

    preprocessor: Preprocessor
    ensemble: Ensemble | None
    network: Network | None
    given: tuple[str, ...]  # the planned tags whose future it reads
    responses: Responses | None = None  # through which some of them act, in place of the ensemble

    @property
    def n_parameters(self) -> int:
        return sum(part.n_parameters for part in (self.network, self.ensemble) if part)

    @cached_property
    def history(self) -> int:
        """How many rows up to an origin it reads. It works with fewer."""
        schema = self.preprocessor.schema
        rows = max(
            self.network.architecture.history if self.network else 0, self.ensemble.history if self.ensemble else 0
        )
        return rows + 2 * int(schema.delays.max()) + schema.horizon * bool(self._applied)

    def shares(self) -> np.ndarray:
        """[columns]: the largest share of a target's linear terms that each one makes; 1 without an ensemble."""
        shares = np.full(len(self.preprocessor.schema.columns), float(self.ensemble is None))
        targets = self.ensemble.targets if self.ensemble else []
        for linear in filter(None, (each.linear for each in targets)):
            past, ahead = linear.features.history_terms[:, 0], linear.features.horizon_terms[:, 0]
            columns = np.r_[np.resize(past, len(linear.weights) - len(ahead)), ahead]
            sizes = np.bincount(columns, linear.weights**2 * linear.gram.diagonal(), len(shares))
            shares = np.maximum(shares, sizes / max(sizes.sum(), 1e-30))
        for sensor, _ in filter(None, (each.sensor for each in targets)):
            sizes = np.square(sensor.weights.cumsum(axis=1)).mean(axis=1) + 0.01 * sensor.relevance**2
            shares[sensor.columns] = np.maximum(shares[sensor.columns], sizes / max(sizes.sum(), 1e-30))
        if isinstance(network := self.network, AnchoredNetwork) and network.architecture.features != "named":
            shares = np.maximum(shares, network.blend_weights.max() / len(shares))  # it reads them all
        return shares

    def direct_inputs(self, data: ModelInputs) -> tuple[ModelInputs, np.ndarray | None]:
        """What the ensemble and the network read, and the effects [rows, targets] that were taken out of it."""
        applied = self._applied
        data = data.given_only([tag for tag in self.given if not (applied and tag in applied.applied)])
        if not applied:
            return data, None
        effects = applied.effects(data)
        return applied.without_effects(data, effects), effects

    @single_threaded()
    def predict(self, data: ModelInputs, origins: np.ndarray) -> PointForecast:
        direct, effects = self.direct_inputs(data)
        base, error_scale = None, np.ones((len(origins), len(data.schema.targets)))
        if self.ensemble:
            base, error_scale = self.ensemble.predict(direct, origins)
        values = _network_forecast(self.network, direct, origins, base) if self.network else base
        added = 0 if effects is None else effects[origins[:, None] + data.schema.lead_steps]
        assert values is not None
        if not np.isfinite(values := self.preprocessor.to_plant_units(values + added)).all():
            raise ModelError("The network overflowed on these records. Train again with a bounded cell, such as tanh.")
        spread = self.preprocessor.statistics.spread[: values.shape[2]]
        return PointForecast(
            values,
            self.preprocessor.to_plant_units(data.inputs[origins]),
            error_scale,
            self._applied.deviations(data, origins) * spread if self._applied else np.zeros_like(values),
            values if base is None else self.preprocessor.to_plant_units(base + added),
        )

    def predict_holding(self, data: ModelInputs, origins: np.ndarray, tags: Collection[str]) -> PointForecast:
        """With `tags` held at each origin's values, which takes one forecast at a time."""
        horizon, columns = data.schema.horizon, [data.schema.columns.index(tag) for tag in tags]

        def forecast_from(origin: int) -> PointForecast:
            first = max(origin + 1 - self.history, 0)
            inputs = data.inputs[first : origin + horizon + 1].copy(order="F")
            inputs[-horizon:, columns] = inputs[-horizon - 1, columns]
            window = replace(data.since(first), inputs=inputs, labels=data.labels[first : origin + horizon + 1])
            return self.predict(window, np.array([origin - first]))

        return PointForecast.joined(list(map(forecast_from, origins))) if tags else self.predict(data, origins)

    @cached_property
    def _applied(self) -> Responses | None:
        tags = tuple(tag for tag in self.responses.applied if tag in self.given) if self.responses else ()
        return replace(self.responses, applied=tags) if self.responses and tags else None


def count_parameters(models: Sequence[PointModel]) -> int:
    """Of a forecaster with these variants, its responses included."""
    return sum(model.n_parameters for model in models) + response_parameters(models[0].preprocessor.schema)


def outside_budget(models: Sequence[PointModel]) -> str | None:
    """Why a forecaster with these variants could not be registered, if it could not."""
    network = sum(model.network.n_parameters for model in models if model.network)
    return budget_violation(network, count_parameters(models) - network)


def _network_forecast(network: Network, data: ModelInputs, origins: np.ndarray, base: np.ndarray | None) -> np.ndarray:
    """The network reads far fewer rows than the ensemble, and only those are encoded."""
    if base is not None and isinstance(network, AnchoredNetwork) and not network.blend_weights.any():
        return base
    history = network.architecture.history
    data = data.since(first := max(int(origins.min()) - history + 1, 0))
    return network.predict(Windows(data, network_columns(data, network), origins - first, history, base))
