"""The studies. A new one is a function that lists its candidates, a `StudyName`, and a line in `STUDIES`."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ..config import Architecture, Area, Cleaning, Recipe
from ..config.presets import PRESETS
from ..training.dataset import Dataset
from .comparison import Candidate, StudySetup
from .extractors import extractors
from .options import Options
from .tabular import forests

_CELL = "tanh"  # Keras's default: the paper names no cell for these comparisons
_MLP_UNITS, _LSTM_UNITS, _UNITS_AFTER_CONVOLUTION, _FILTERS = 32, 30, 10, 50
_WIDTHS = (10, 20, 30, 40, 50)
_KERNELS = (3, 7, 14, 21, 28, 36)
_BEST_KERNELS = {"cnn-lstm": 14, "tcn-lstm": 28}
_MAX_RAW_TAGS = 64
_GIBBSITE, _SALT = "gibbsite-area6", "salt-ae-lstm"


def architectures(setup: StudySetup) -> list[Candidate]:
    return [
        *(_mlp(setup, layers) for layers in (1, 2, 3)),
        _lstm(setup, _LSTM_UNITS),
        *(_convolutional(setup, family, kernel) for family, kernel in _BEST_KERNELS.items()),
    ]


def widths(setup: StudySetup) -> list[Candidate]:
    sizes = sorted(set(setup.options.sizes or _WIDTHS))
    return [_lstm(setup, units)._replace(series="LSTM", size=units) for units in sizes]


def kernels(setup: StudySetup) -> list[Candidate]:
    return [
        _convolutional(setup, family, kernel)._replace(series=family.upper(), size=kernel)
        for family in _BEST_KERNELS
        for kernel in sorted(set(setup.options.sizes or _KERNELS))
    ]


def _mlp(setup: StudySetup, layers: int) -> Candidate:
    # It works on each step alone, so a longer history would cost time and change nothing.
    fit = partial(setup.train, family="mlp", units=[_MLP_UNITS] * layers, cells="relu", history=1)
    return Candidate(f"MLP {layers}x{_MLP_UNITS}", fit)


def _lstm(setup: StudySetup, units: int) -> Candidate:
    return Candidate(f"LSTM 2x{units}", partial(setup.train, units=[units] * 2, cells=_CELL))


def _convolutional(setup: StudySetup, family: str, kernel: int) -> Candidate:
    units, filters = [_UNITS_AFTER_CONVOLUTION] * 2, setup.options.filters or _FILTERS
    fit = partial(setup.train, family=family, units=units, cells=_CELL, filters=filters, kernel=kernel)
    return Candidate(f"{family.upper()} kernel {kernel}", fit)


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
    "features": Study(forests, _GIBBSITE, surveys_tags=True),
    "architectures": Study(architectures, _GIBBSITE, encodes_wide_tables=True),
    "width": Study(widths, _GIBBSITE, "units in each layer", encodes_wide_tables=True),
    "kernel": Study(kernels, _GIBBSITE, "kernel size", encodes_wide_tables=True),
    "extractors": Study(extractors, _SALT),
}


def with_paper_pretraining(area: Area, options: Options) -> Area:
    """The salt paper's epochs, under the caps. Sizes stay the area's, which follow the table's width."""
    paper = PRESETS[_SALT]["autoencoder"]
    schedule = options.schedule(paper["epochs"], options.samples) | {"patience": paper["patience"]}
    return area.model_copy(update={"autoencoder": area.autoencoder.model_copy(update=schedule)})
