"""Training one network. All networks of a dataset share its features and base forecasts."""

import threading
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from ..config import Architecture, Area, Recipe
from ..forecaster.point_model import PointModel
from ..forecaster.responses import Responses, response_parameters
from ..models.encoder import Encoder
from ..models.ensemble import FittedEnsemble, fit_ensemble
from ..models.linear.features import typical_error
from ..models.network import Network, ResidualCorrector, Widths, Windows, build_network, network_columns
from ..nn.backend import TORCH, TorchBackend
from ..nn.parameters import Parameters
from ..utils.state import State
from .dataset import Dataset
from .learner import Batches, LearningCurve, Pruner, learn, masked_loss
from .pretraining import encode_in_torch
from .variants import ensemble_budget, fit_other_variants

_SOFT_SENSOR_LAG = 8  # the steps over which its inputs' changes are scaled


class TrainedNetwork(NamedTuple):
    model: PointModel
    seed: int
    curve: LearningCurve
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
        network = self.network.to_state()
        return {"network": network, "seed": self.seed, "curve": asdict(self.curve), "seconds": self.seconds}


class NetworkTrainer:
    """`base` is needed for anchored networks, and `encoder` for those that read its features."""

    def __init__(
        self,
        dataset: Dataset,
        encoder: Encoder | None,
        base: FittedEnsemble | None,
        accelerator: str,
        others: Sequence[PointModel] = (),
    ) -> None:
        self.others = others
        self.dataset, self.encoder, self.base, self.accelerator = dataset, encoder, base, accelerator
        self.widths = Widths.of(dataset.schema, encoder.shape.sizes[-1] if encoder else 0)
        self._validation_base, self.base_score = None, None
        if base and dataset.split.validation:
            self._validation_base = base.ensemble.predict(dataset.data, dataset.scorer.origins).values
            self.base_score = dataset.scorer.score(self._validation_base)
        self._columns: dict[str, np.ndarray] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple:
        """For Dask: the lock cannot be pickled."""
        return NetworkTrainer, (self.dataset, self.encoder, self.base, self.accelerator, self.others)

    @property
    def other_parameters(self) -> int:
        """Of the whole forecaster but its network."""
        own = self.base.ensemble.n_parameters if self.base else 0
        return own + sum(each.n_parameters for each in self.others) + response_parameters(self.dataset.schema)

    def train(
        self, architecture: Architecture, recipe: Recipe, seed: int, prune: Pruner | None = None
    ) -> TrainedNetwork:
        """Without a validation period it runs all the recipe's epochs."""
        started, dataset, generator = time.perf_counter(), self.dataset, torch.Generator().manual_seed(seed)
        network = build_network(architecture, self.widths, self.encoder)
        base = self.base if architecture.anchored else None
        origins = base.origins if base else dataset.origins(dataset.split.train)
        windows = self._windows(network, origins, base.out_of_fold if base else None)
        parameters, backend = Parameters(network.shapes(), generator), TorchBackend(generator, architecture.dropout)
        if isinstance(network, ResidualCorrector):
            network = _with_scales(network, windows)
            torch.nn.init.zeros_(parameters.named()["head.weight"])  # training starts from the base forecast
        by_epoch = []

        def take(chosen: np.ndarray) -> tuple[torch.Tensor, ...]:
            batch = windows[chosen]
            return tuple(map(torch.from_numpy, (network.sequences(batch), batch.base, batch.labels)))

        def loss(batch: tuple[torch.Tensor, ...]) -> torch.Tensor:
            sequence, base, labels = batch
            outputs = network.forward(sequence, backend, parameters.named())
            if not isinstance(network, ResidualCorrector):
                return masked_loss(outputs - labels, recipe.loss)
            scale = torch.as_tensor(network.error_scale, device=base.device)
            errors = base + scale * outputs - labels[..., : self.widths.targets]
            return masked_loss(errors / scale.mean(0), recipe.loss)

        def validate(current: Parameters) -> float:
            def forward(sequence: np.ndarray) -> np.ndarray:
                return network.forward(current.tensor(sequence), TORCH, current.named()).numpy(force=True)

            forecasts, base = (network.predict(self._validation_windows(network), forward), self._validation_base)
            if base is None or not isinstance(network, ResidualCorrector):
                return dataset.scorer.score(forecasts)
            by_epoch.append(
                replace(network, correction_weight=dataset.scorer.correction_weights(base, forecasts - base))
            )
            return dataset.scorer.score(base + by_epoch[-1].correction_weight * (forecasts - base))

        batches = Batches(take, len(windows), recipe, seed)
        curve = learn(
            parameters, loss, batches, recipe, self.accelerator, validate if dataset.split.validation else None, prune
        )
        best = replace(by_epoch[curve.best_epoch - 1] if by_epoch else network, weights=parameters.export())
        return TrainedNetwork(self._model_with(best), seed, curve, time.perf_counter() - started, self.others)

    def score(self, network: Network) -> float:
        return self.dataset.scorer.score(network.predict(self._validation_windows(network)))

    def restore(self, state: State) -> TrainedNetwork:
        model = self._model_with(Network.from_state(state["network"], self.dataset.schema))
        return TrainedNetwork(model, state["seed"], LearningCurve(**state["curve"]), state["seconds"], self.others)

    def _model_with(self, network: Network) -> PointModel:
        ensemble = self.base.ensemble if self.base and network.architecture.anchored else None
        return PointModel(self.dataset.preprocessor, ensemble, network, self.dataset.given)

    def _validation_windows(self, network: Network) -> Windows:
        return self._windows(network, self.dataset.scorer.origins, self._validation_base)

    def _windows(self, network: Network, origins: np.ndarray, base: np.ndarray | None) -> Windows:
        features, data = network.architecture.features, self.dataset.data
        with self._lock:
            if features not in self._columns:
                encode = partial(encode_in_torch, network.encoder) if network.encoder else None
                self._columns[features] = network_columns(data, network.encoder, encode)
        return Windows(data, self._columns[features], origins, network.architecture.history, base)


def open_trainer(
    dataset: Dataset, area: Area, encoder: Encoder | None, responses: Responses | None = None
) -> NetworkTrainer:
    """Fits the other variants, and the ensemble if the area's networks are anchored on its base forecast."""
    if responses is None and dataset.given != dataset.schema.planned:
        responses = dataset.identify().responses
    widths = Widths.of(dataset.schema, encoder.shape.sizes[-1] if encoder else 0)
    budget = ensemble_budget(dataset.schema, build_network(area.network, widths).n_parameters if area.network else 0)
    others, base = fit_other_variants(dataset, area.base, budget, responses), None
    if area.network.anchored if area.network else area.search.sampler != "paper":
        budget -= sum(model.n_parameters for model in others)
        base = fit_ensemble(dataset.data, dataset.origins(dataset.split.train), area.base, budget)
    return NetworkTrainer(dataset, encoder, base, area.accelerator, others)


def _with_scales(network: ResidualCorrector, windows: Windows) -> ResidualCorrector:
    schema, origins, count = windows.data.schema, windows.origins, network.widths.targets
    followed = windows.columns[:, np.r_[:count, schema.planned_columns]]
    changes = followed[(origins + ((schema.horizon + 1) // 2 or -_SOFT_SENSOR_LAG)).clip(0)] - followed[origins]
    errors = windows.data.labels_after(origins)[..., :count] - windows.base
    return replace(
        network,
        change_scale=np.sqrt(np.square(changes.clip(-6, 6)).mean(axis=0)).clip(min=0.02),
        error_scale=np.column_stack([typical_error(target) for target in errors.transpose(2, 0, 1)]),
    )
