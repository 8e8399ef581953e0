"""The one Lightning module: it trains any model on any loss, and keeps the best validated weights."""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from lightning_fabric.plugins.environments import LightningEnvironment
from pytorch_lightning import LightningModule, Trainer
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from ..config import Recipe
from ..errors import TrainingError
from ..nn.soap import Soap

_AVERAGING_DECAY = 0.95
_WEIGHT_DECAY = 0.05
_LOSS_FLOOR = 0.005
_LONGEST_GRADIENT = 1.0
_WARM_UP_SHARE = 0.1  # of one cycle, after which the learning rate falls to zero

Validator = Callable[[Any], float]
Pruner = Callable[[int, float], bool]


@dataclass
class LearningCurve:
    """One value an epoch. The last epoch is the one kept, unless training stops early on validation."""

    train: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)
    pruned: bool = False
    stops_early: bool = True

    @property
    def best(self) -> float:
        return self.validation[self.best_epoch - 1]

    @property
    def best_epoch(self) -> int:
        """Counted from one."""
        is_chosen = self.validation and self.stops_early
        return self.validation.index(min(self.validation)) + 1 if is_chosen else len(self.train)


class Batches:
    """Each epoch's batches, drawn from shuffled passes over `count` samples."""

    def __init__(self, take: Callable[[np.ndarray], Any], count: int, recipe: Recipe, seed: int) -> None:
        self.take, self.count, self.batch = take, count, recipe.batch
        self.per_epoch = recipe.samples_per_epoch or count
        self.random = np.random.default_rng(seed)
        self.waiting = np.empty(0, dtype=int)

    def __len__(self) -> int:
        return math.ceil(self.per_epoch / self.batch)

    def __iter__(self) -> Iterator[Any]:
        while len(self.waiting) < self.per_epoch:
            self.waiting = np.concatenate([self.waiting, self.random.permutation(self.count)])
        chosen, self.waiting = np.split(self.waiting, [self.per_epoch])
        for start in range(0, self.per_epoch, self.batch):
            yield self.take(chosen[start : start + self.batch])


def masked_loss(errors: Tensor, kind: str) -> Tensor:
    """The mean absolute or root mean square of the errors that are not NaN."""
    count = (errors == errors).sum().clamp(min=1)
    errors = errors.nan_to_num(0.0, math.inf, -math.inf)
    return errors.abs().sum() / count if kind == "mae" else (errors.square().sum() / count + 1e-12).sqrt()


def geometric_loss(errors: Tensor, kind: str) -> Tensor:
    """The logarithm of the targets' geometric mean loss, so that each counts by its relative error, as in the score."""
    counts = (errors == errors).sum((0, 1)).clamp(min=1)
    errors = errors.nan_to_num(0.0, math.inf, -math.inf)
    # The floor keeps a target that stood still in this batch from taking the whole gradient.
    if kind == "mae":
        return (errors.abs().sum((0, 1)) / counts + _LOSS_FLOOR).log().mean()
    return (errors.square().sum((0, 1)) / counts + _LOSS_FLOOR**2).log().mean() / 2


class Learner(LightningModule):
    def __init__(
        self,
        model: nn.Module,
        loss: Callable[[Any], Tensor],
        recipe: Recipe,
        validate: Validator | None,
        prune: Pruner | None,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.model, self.recipe = model, recipe
        self.averaged_model = copy.deepcopy(model) if recipe.average_weights else model
        self._loss, self._validate, self._prune = loss, validate, prune
        self.curve = LearningCurve(stops_early=recipe.patience is not None)
        self.kept: dict[str, Tensor] | None = None
        self._losses: list[Tensor] = []

    def configure_optimizers(self) -> torch.optim.Optimizer:
        self._weights = [each for each in self.model.parameters() if each.requires_grad]
        self._averages = [each for each in self.averaged_model.parameters() if each.requires_grad]
        rate = self.recipe.rate
        if self.recipe.optimizer == "rmsprop":
            # Keras's constants; it adds its 1e-7 under the root, and torch outside.
            return torch.optim.RMSprop(self._weights, rate, alpha=0.9, eps=math.sqrt(1e-7))
        if self.recipe.optimizer == "soap":
            return Soap(self._weights, rate, _WEIGHT_DECAY)
        return torch.optim.AdamW(self._weights, rate, weight_decay=_WEIGHT_DECAY, fused=True)

    def training_step(self, batch: Any) -> None:
        # Stepping by hand skips Lightning's closure and hooks, a tenth of a small network's step.
        optimizer = self.trainer.optimizers[0]
        if self.recipe.patience is None:
            total = self.recipe.epochs * self.trainer.num_training_batches
            done = self.current_epoch * self.trainer.num_training_batches + len(self._losses)
            share = min((done + 1) / total / _WARM_UP_SHARE, (1 - done / total) / (1 - _WARM_UP_SHARE), 1)
            optimizer.param_groups[0]["lr"] = share * self.recipe.rate
        loss = self._loss(batch)
        loss.backward()
        if self.recipe.optimizer != "rmsprop":
            nn.utils.clip_grad_norm_(self._weights, _LONGEST_GRADIENT, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        if self.recipe.average_weights:
            get_ema_multi_avg_fn(_AVERAGING_DECAY)(self._averages, self._weights, None)
        self._losses.append(loss.detach())

    def on_train_epoch_end(self) -> None:
        curve = self.curve
        loss, self._losses = torch.stack(self._losses).mean().item(), []
        with torch.no_grad():
            score = self._validate(self.averaged_model) if self._validate else loss
        if not (math.isfinite(score) and all(each.isfinite().all() for each in self._weights)):
            self.trainer.should_stop = True
            return
        curve.train.append(loss)
        if self._validate:
            curve.validation.append(score)
        epoch = len(curve.train)
        if curve.best_epoch == epoch:
            self.kept = copy.deepcopy(self.averaged_model.state_dict())
        curve.pruned = self._prune is not None and self._prune(epoch, curve.best)
        self.trainer.should_stop = curve.pruned or epoch - curve.best_epoch >= (self.recipe.patience or 1)


def learn(
    model: nn.Module,
    loss: Callable[[Any], Tensor],
    batches: Batches,
    recipe: Recipe,
    accelerator: str,
    validate: Validator | None = None,
    prune: Pruner | None = None,
) -> LearningCurve:
    """Train `model` in place, and leave it on the CPU with the weights of its best epoch."""
    learner = Learner(model, loss, recipe, validate, prune)
    trainer = Trainer(
        accelerator="cuda" if accelerator == "auto" and torch.cuda.is_available() else "cpu",
        devices=1,
        max_epochs=recipe.epochs,
        barebones=True,
        plugins=[LightningEnvironment()],  # a Slurm job's variables must not start distributed training
    )
    try:
        trainer.fit(learner, batches)
    except SystemExit as error:  # Lightning turns Ctrl-C into an exit, which would end a user's interpreter
        raise error.__context__ or error from None
    if learner.kept is None:
        raise TrainingError(
            "Training diverged in its first epoch. Lower `recipe.learning_rate`, or use a bounded cell."
        )
    model.cpu().load_state_dict(learner.kept)
    return learner.curve
