"""Training one network. All networks of a dataset share its features and its base forecast."""

import math
import threading
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from ..config import Architecture, Area, Recipe
from ..data.splits import stratified_sample
from ..forecaster.point_model import PointModel
from ..forecaster.responses import Responses, response_parameters
from ..models.anchored_network import AnchoredNetwork
from ..models.encoder import Encoder
from ..models.linear.features import typical_error
from ..models.network import Forward, Network, Widths, Windows, network_columns
from ..models.networks import build_network, network_from_state
from ..nn.backend import TORCH, TorchBackend
from ..nn.parameters import Parameters
from ..utils.state import State
from .dataset import Dataset
from .encoders import encoder_for
from .learner import Batches, LearningCurve, Pruner, geometric_loss, learn, masked_loss
from .pretraining import encode_in_torch
from .selection import Base, fit_base
from .variants import Choices, FittedVariant, ensemble_budget, fit_other_variants

_BLEND_WEIGHTS = np.array([0, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 1], np.float32)
_SCALING_ORIGINS = 2000
_SOFT_SENSOR_LAG = 8  # the steps over which its inputs' changes are scaled


class TrainedNetwork(NamedTuple):
    model: PointModel
    seed: int
    epochs: int  # that it was given
    curve: LearningCurve  # of the network alone
    score: float  # on validation, of its blend with the base forecast
    seconds: float
    others: Sequence[PointModel] = ()  # the forecaster's other variants

    @property
    def network(self) -> Network:
        assert self.model.network
        return self.model.network

    @property
    def variants(self) -> list[PointModel]:
        return [self.model, *self.others]

    def to_state(self) -> State:
        numbers = {"seed": self.seed, "epochs": self.epochs, "score": self.score, "seconds": self.seconds}
        return {"network": self.network.to_state(), "curve": asdict(self.curve), **numbers}


class NetworkTrainer:
    """`base` is needed for anchored networks, and `encoder` for those that read features."""

    def __init__(
        self,
        dataset: Dataset,
        encoder: Encoder | None,
        base: Base | None,
        area: Area,
        others: Sequence[FittedVariant] = (),
    ) -> None:
        self.dataset, self.encoder, self.base, self.area, self._variants = dataset, encoder, base, area, others
        self.others = [each.model for each in others]
        self.widths = Widths.of(dataset.schema, encoder.shape.sizes[-1] if encoder else 0)
        self.base_score = dataset.scorer.score(base.forecasts) if base and base.forecasts is not None else None
        self._inputs: dict[str, tuple[Encoder | None, np.ndarray]] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple:
        """For Dask: the lock cannot be pickled."""
        return NetworkTrainer, (self.dataset, self.encoder, self.base, self.area, self._variants)

    @property
    def other_parameters(self) -> int:
        """Of the whole forecaster but its network."""
        own = self.base.ensemble.n_parameters if self.base else 0
        return own + sum(each.n_parameters for each in self.others) + response_parameters(self.dataset.schema)

    @property
    def choices(self) -> Choices:
        own = {self.dataset.given: self.base.choices} if self.base else {}
        return own | {each.model.given: each.choices for each in self._variants}

    def train(
        self, architecture: Architecture, recipe: Recipe, seed: int, prune: Pruner | None = None
    ) -> TrainedNetwork:
        """Without a validation period it runs all the recipe's epochs."""
        started, dataset, generator = time.perf_counter(), self.dataset, torch.Generator().manual_seed(seed)
        network = build_network(architecture, self.widths, self._read_by(architecture)[0])
        windows = self._windows(architecture, dataset.origins(dataset.split.train))
        parameters, backend = Parameters(network.shapes(), generator), TorchBackend(generator, architecture.dropout)
        if isinstance(network, AnchoredNetwork):
            network = _with_scales(network, windows)
            torch.nn.init.zeros_(parameters.named()["head.weight"])  # training starts from persistence

        def take(chosen: np.ndarray) -> tuple[torch.Tensor, ...]:
            labels, count = (batch := windows[chosen]).labels, self.widths.targets
            if isinstance(network, AnchoredNetwork):
                labels = (labels[..., :count] - batch.past[:, -1:, :count]) / network.output_scale
            return torch.from_numpy(network.sequences(batch)), torch.from_numpy(labels)

        def loss(batch: tuple[torch.Tensor, ...]) -> torch.Tensor:
            errors = network.forward(batch[0], backend, parameters.named()) - batch[1]
            return geometric_loss(errors, recipe.loss) if architecture.anchored else masked_loss(errors, recipe.loss)

        def validate(current: Parameters) -> float:
            def forward(sequence: np.ndarray) -> np.ndarray:
                return network.forward(current.tensor(sequence), TORCH, current.named()).numpy(force=True)

            return dataset.scorer.score(self._alone(network, forward))

        batches, validator = Batches(take, len(windows), recipe, seed), validate if dataset.split.validation else None
        curve = learn(parameters, loss, batches, recipe, self.area.accelerator, validator, prune)
        trained, score = replace(network, weights=parameters.export()), curve.best if validator else math.nan
        if validator and isinstance(trained, AnchoredNetwork):
            trained, score = self._blended(trained)
        seconds = time.perf_counter() - started
        return TrainedNetwork(self._model_with(trained), seed, recipe.epochs, curve, score, seconds, self.others)

    def with_shrunk_weights(self, trained: TrainedNetwork) -> tuple[TrainedNetwork, float]:
        """And its score then. Trial and weight were chosen on one validation period, so a small gain is partly luck."""
        if not isinstance(network := trained.network, AnchoredNetwork):
            return trained, trained.score
        scorer, base, alone = self.dataset.scorer, self._base_forecasts, self._alone(network)
        left = scorer.score_by_target(base + network.blend_weights * (alone - base)) / scorer.score_by_target(base)
        # A soft sensor's validation has only a few dozen samples, where a small gain is all luck.
        shrinkage = np.interp(left, *([0.8, 0.98], [1, 0]) if self.dataset.schema.horizon else ([0.6, 0.8], [1, 0]))
        network = replace(network, blend_weights=(network.blend_weights * shrinkage).astype(np.float32))
        return trained._replace(model=self._model_with(network)), scorer.score(
            base + network.blend_weights * (alone - base)
        )

    def restore(self, state: State) -> TrainedNetwork:
        model, curve = (
            self._model_with(network_from_state(state["network"], self.dataset.schema)),
            LearningCurve(**state["curve"]),
        )
        return TrainedNetwork(
            model, state["seed"], state["epochs"], curve, state["score"], state["seconds"], self.others
        )

    @property
    def _base_forecasts(self) -> np.ndarray:
        assert self.base
        assert self.base.forecasts is not None
        return self.base.forecasts

    def _blended(self, network: AnchoredNetwork) -> tuple[AnchoredNetwork, float]:
        base, scorer = self._base_forecasts, self.dataset.scorer
        difference = self._alone(network) - base
        weights = _BLEND_WEIGHTS[scorer.best_of([base + weight * difference for weight in _BLEND_WEIGHTS])]
        return replace(network, blend_weights=weights), scorer.score(base + weights * difference)

    def _alone(self, network: Network, forward: Forward | None = None) -> np.ndarray:
        """Its forecasts from the validation origins."""
        predict = network.predict_alone if isinstance(network, AnchoredNetwork) else network.predict
        return predict(self._windows(network.architecture, self.dataset.scorer.origins), forward)

    def _model_with(self, network: Network) -> PointModel:
        ensemble = self.base.ensemble if self.base and network.architecture.anchored else None
        return PointModel(self.dataset.preprocessor, ensemble, network, self.dataset.given)

    def _windows(self, architecture: Architecture, origins: np.ndarray) -> Windows:
        return Windows(self.dataset.data, self._read_by(architecture)[1], origins, architecture.history, None)

    def _read_by(self, architecture: Architecture) -> tuple[Encoder | None, np.ndarray]:
        """Its encoder and its columns, which are made when a network first wants them."""
        with self._lock:
            if (features := architecture.features) not in self._inputs:
                encoder = self.encoder and encoder_for(features, self.encoder, self.dataset, self.area)
                network = build_network(architecture, self.widths, encoder)
                encode = partial(encode_in_torch, encoder) if encoder else None
                self._inputs[features] = network.encoder, network_columns(self.dataset.data, network, encode)
        return self._inputs[features]


def open_trainer(
    dataset: Dataset,
    area: Area,
    encoder: Encoder | None,
    responses: Responses | None = None,
    choices: Choices | None = None,
) -> NetworkTrainer:
    """Fits the other variants, and the base forecast if the area's networks are anchored."""
    if responses is None and dataset.given != dataset.schema.planned:
        responses = dataset.identify().responses
    widths, choices = Widths.of(dataset.schema, encoder.shape.sizes[-1] if encoder else 0), choices or {}
    budget = ensemble_budget(dataset.schema, build_network(area.network, widths).n_parameters if area.network else 0)
    others, base = fit_other_variants(dataset, area.base, budget, responses, choices), None
    if area.network.anchored if area.network else area.search.sampler != "paper":
        budget -= sum(each.model.n_parameters for each in others)
        base = fit_base(dataset, dataset.data, area.base, budget, choices.get(dataset.given))
    return NetworkTrainer(dataset, encoder, base, area, others)


def _with_scales(network: AnchoredNetwork, windows: Windows) -> AnchoredNetwork:
    schema, origins, count = (
        windows.data.schema,
        stratified_sample(windows.origins, _SCALING_ORIGINS),
        network.widths.targets,
    )
    now = windows.columns[origins]
    changes = windows.columns[(origins + ((schema.horizon + 1) // 2 or -_SOFT_SENSOR_LAG)).clip(0)] - now
    errors = windows.data.labels_after(origins)[..., :count] - now[:, None, :count]
    return replace(
        network,
        change_scale=np.sqrt(np.square(changes.clip(-6, 6)).mean(axis=0)).clip(min=0.02),
        output_scale=typical_error(errors.reshape(-1, count)),
    )
