"""What a study's candidates share, and the one way in which its networks are trained."""

from typing import Any

from ..config import Architecture, Area
from ..models.encoder import Encoder
from ..models.families import family
from ..presets import CONVOLUTION_PATIENCE_FACTOR
from ..training.dataset import Dataset
from ..training.learner import Pruner
from ..training.networks import Workshop
from .comparison import Parts, Predictor
from .options import Options


class Bench:
    """`area` has a preset's network and recipe. With an `encoder`, networks read its features in place of the tags."""

    def __init__(self, dataset: Dataset, area: Area, options: Options, encoder: Encoder | None = None) -> None:
        self.dataset, self.area, self.options = dataset, area, options
        self._workshop = Workshop(dataset, encoder, None, area.accelerator)

    def reading(self, encoder: Encoder) -> "Bench":
        return Bench(self.dataset, self.area, self.options, encoder)

    def train(self, seed: int, prune: Pruner, **changes: Any) -> tuple[Predictor, Parts]:
        """The preset's network, with `changes` to its keys."""
        dataset, recipe = self.dataset, self.area.recipe
        keys = self.area.model_dump()["network"] | {"features": "encoder" if self._workshop.encoder else "raw"}
        architecture = Architecture(**keys | changes)
        factor = CONVOLUTION_PATIENCE_FACTOR if family(architecture.family).convolutional else 1
        schedule = self.options.schedule(recipe.epochs * factor, len(dataset.origins(dataset.split.train)))
        recipe = recipe.model_copy(update=schedule | {"patience": recipe.patience * factor})
        trained = self._workshop.train(architecture, recipe, seed, prune)
        return lambda origins: trained.model.predict(dataset.data, origins).values, Parts(trained)
