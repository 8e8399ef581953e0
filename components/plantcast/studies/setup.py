"""What a study's candidates share, and the one way in which its networks are trained."""

from typing import Any

from ..config import Architecture, Area, Recipe
from ..config.presets import CONVOLUTION_PATIENCE_FACTOR
from ..models.encoder import Encoder
from ..models.families import family
from ..training.dataset import Dataset
from ..training.learner import Pruner
from ..training.trainer import NetworkTrainer
from .comparison import Parts, Predictor
from .options import Options


class StudySetup:
    """`area` has a preset's network and recipe. With an `encoder`, networks read its features in place of the tags."""

    def __init__(self, dataset: Dataset, area: Area, options: Options, encoder: Encoder | None = None) -> None:
        self.dataset, self.area, self.options = dataset, area, options
        self._trainer = NetworkTrainer(dataset, encoder, None, area.accelerator)

    def reading(self, encoder: Encoder) -> "StudySetup":
        return StudySetup(self.dataset, self.area, self.options, encoder)

    def train(self, seed: int, prune: Pruner, **changes: Any) -> tuple[Predictor, Parts]:
        """The preset's network, with `changes` to its keys."""
        keys = self.area.model_dump()["network"] | {"features": "encoder" if self._trainer.encoder else "raw"}
        architecture = Architecture(**keys | changes)
        trained = self._trainer.train(architecture, self.recipe(architecture.family), seed, prune)
        return lambda origins: trained.model.predict(self.dataset.data, origins).values, Parts(trained)

    def recipe(self, family_name: str) -> Recipe:
        recipe, factor = self.area.recipe, CONVOLUTION_PATIENCE_FACTOR if family(family_name).convolutional else 1
        schedule = self.options.schedule(recipe.epochs * factor, len(self.dataset.origins(self.dataset.split.train)))
        return recipe.model_copy(update=schedule | {"patience": recipe.patience * factor})
