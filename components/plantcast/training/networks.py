"""Training one network. All networks of a dataset share its features and base forecasts."""

import threading
import time
from typing import NamedTuple

import numpy as np
import torch

from ..config import Architecture, Recipe
from ..data.windows import Windows
from ..forecaster.model import PointModel
from ..models.dropout import Dropout
from ..models.encoder import Encoder
from ..models.network import AnchoredNetwork, Network, Widths, build_network, network_columns
from .base import FittedBase
from .dataset import Dataset
from .learner import Batches, Curve, Pruner, learn, masked_loss
from .linear_path import typical_error


class Trained(NamedTuple):
    model: PointModel
    recipe: Recipe
    seed: int
    curve: Curve
    seconds: float


class Workshop:
    """`base` is needed for anchored networks, and `encoder` for those that read its features."""

    def __init__(self, dataset: Dataset, encoder: Encoder | None, base: FittedBase | None, accelerator: str) -> None:
        self.dataset, self.encoder, self.base, self.accelerator = dataset, encoder, base, accelerator
        self.widths = Widths.of(dataset.layout, encoder.shape.sizes[-1] if encoder else 0)
        self.judge = dataset.judge if dataset.split.validation else None
        self._validation_base = None
        if base and self.judge:
            self._validation_base = base.base.predict(dataset.data, self.judge.origins).values
        self._columns: dict[str, np.ndarray] = {}
        self._lock = threading.Lock()

    def base_score(self) -> float | None:
        if self.judge is None or self._validation_base is None:
            return None
        return self.judge.score(self._validation_base)

    def train(
        self,
        architecture: Architecture,
        recipe: Recipe,
        seed: int,
        prune: Pruner | None = None,
        gain: torch.Tensor | None = None,
    ) -> Trained:
        """Without a validation period it runs all the recipe's epochs, and takes `gain` as given."""
        started, dataset = time.perf_counter(), self.dataset
        generator = torch.Generator().manual_seed(seed)
        network = build_network(architecture, self.widths)
        network.reset(generator)
        base = self.base if architecture.anchored else None
        origins = base.origins if base else dataset.origins(dataset.split.train)
        windows = self._windows(architecture, origins, base.forecasts if base else None)
        if isinstance(network, AnchoredNetwork):
            _set_scales(network, windows)

        dropout = Dropout(architecture.dropout, generator)
        curve = learn(
            network,
            lambda batch: masked_loss(network.errors(batch, dropout), recipe.loss),
            Batches(windows.__getitem__, len(windows), recipe, seed),
            recipe,
            self.accelerator,
            self._validate if self.judge else None,
            prune,
        )
        if gain is not None:
            network.get_parameter("gain").copy_(gain)
        return Trained(self.model_with(network), recipe, seed, curve, time.perf_counter() - started)

    def model_with(self, network: Network) -> PointModel:
        base = self.base.base if self.base and network.architecture.anchored else None
        encoder = self.encoder if network.architecture.features == "encoder" else None
        return PointModel(self.dataset.preprocessor, network, base, encoder)

    def _validate(self, network: Network) -> float:
        judge, base = self.dataset.judge, self._validation_base
        windows = self._windows(network.architecture, judge.origins, base)
        if base is None or not isinstance(network, AnchoredNetwork):
            return judge.score(network.predict(windows))
        network.gain.fill_(1)
        correction = network.predict(windows) - base
        gains = judge.gains(base, correction)
        network.gain.copy_(torch.from_numpy(gains))
        return judge.score(base + gains * correction)

    def _windows(self, architecture: Architecture, origins: np.ndarray, base: np.ndarray | None) -> Windows:
        features, data = architecture.features, self.dataset.data
        with self._lock:
            if features not in self._columns:
                self._columns[features] = network_columns(data, self.encoder if features == "encoder" else None)
        return Windows(data, self._columns[features], origins, architecture.history, base)


def _set_scales(network: AnchoredNetwork, windows: Windows) -> None:
    layout, origins = windows.data.layout, windows.origins
    count = len(layout.targets)
    followed = windows.columns[:, np.r_[:count, layout.planned_columns]]
    changes = followed[origins + (layout.horizon + 1) // 2] - followed[origins]
    network.change_scale.copy_(torch.from_numpy(np.sqrt(np.square(changes.clip(-6, 6)).mean(axis=0)).clip(min=0.02)))
    errors = windows.data.labels_after(origins)[..., :count] - windows.base
    sizes = [typical_error(target) for target in errors.transpose(2, 0, 1)]
    network.error_scale.copy_(torch.from_numpy(np.column_stack(sizes)))
