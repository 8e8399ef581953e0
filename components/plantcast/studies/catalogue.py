"""The studies. A new one is a function that lists its candidates, a `StudyName`, and a line in `STUDIES`."""

from collections.abc import Callable
from typing import NamedTuple

from ..config import Architecture, Area, Cleaning, Recipe
from ..config.presets import PRESETS
from ..training.dataset import Dataset
from .comparison import Candidate, StudySetup
from .extractors import extractors
from .names import StudyName
from .networks import architectures, kernels, widths
from .options import Options
from .tabular import forests

_MAX_RAW_TAGS = 64
_GIBBSITE, _SALT = "gibbsite-area6", "salt-ae-lstm"


class Study(NamedTuple):
    """`swept` names the size that its candidates differ in."""

    candidates: Callable[[StudySetup], list[Candidate]]
    preset: str
    swept: str = ""
    encodes_wide_tables: bool = False
    surveys_tags: bool = False

    def settings(self, area: Area) -> Area:
        """The area with the paper's cleaning, recipe and network, which reads at least a horizon of history."""
        preset = PRESETS[self.preset]
        network = preset["network"] | {"history": max(preset["network"]["history"], area.horizon)}
        keys = {"cleaning": Cleaning(**preset["cleaning"]), "recipe": Recipe(**preset["recipe"])}
        return area.model_copy(update=keys | {"network": Architecture(**network), "preset": self.preset})

    def needs_encoder(self, dataset: Dataset) -> bool:
        """On hundreds of raw tags, the first layer would dwarf the differences that are studied."""
        return self.encodes_wide_tables and len(dataset.schema.columns) > _MAX_RAW_TAGS


STUDIES = {
    StudyName.features: Study(forests, _GIBBSITE, surveys_tags=True),
    StudyName.architectures: Study(architectures, _GIBBSITE, encodes_wide_tables=True),
    StudyName.width: Study(widths, _GIBBSITE, "units in each layer", encodes_wide_tables=True),
    StudyName.kernel: Study(kernels, _GIBBSITE, "kernel size", encodes_wide_tables=True),
    StudyName.extractors: Study(extractors, _SALT),
}


def with_paper_pretraining(area: Area, options: Options) -> Area:
    """The salt paper's epochs, under the caps. Sizes stay the area's, which follow the table's width."""
    paper = PRESETS[_SALT]["autoencoder"]
    schedule = options.schedule(paper["epochs"], options.samples) | {"patience": paper["patience"]}
    return area.model_copy(update={"autoencoder": area.autoencoder.model_copy(update=schedule)})
