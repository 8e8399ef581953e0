"""The areas of a plant file, each with its registered model, and running a job over several of them."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import pandas as pd

from ..config import Area, Plant
from ..config.loader import load_plant
from ..data.grid import Grid
from ..data.writing import check_output
from ..errors import ConfigError
from ..utils.failures import explain
from ..utils.files import user_path
from ..utils.names import listing
from .ownership import check_owner

if TYPE_CHECKING:
    from ..registry.store import Store
    from ..registry.versions import RegisteredModel

Result = TypeVar("Result")
Notify = Callable[[str, "PlantArea", dict[str, Any]], None]  # takes an event's name, its area and its payload

logger = logging.getLogger(__name__)

_SOFT_SENSOR_STEPS = 48  # stand for its horizon, where that paces retraining and retention


@dataclass(frozen=True)
class PlantArea:
    """MLflow is imported and opened only when it is first needed, so that a mistake is reported at once."""

    plant_file: Path
    plant: Plant
    name: str
    store: Callable[[], "Store"]

    @property
    def config(self) -> Area:
        return self.plant.area(self.name)

    @property
    def model_name(self) -> str:
        return f"{self.plant.plant}-{self.name}"

    @cached_property
    def registered(self) -> "RegisteredModel":
        from ..registry.versions import RegisteredModel

        model = RegisteredModel(self.store(), self.model_name)
        check_owner(model, self.plant_file, self.plant.plant, self.name, self.config)
        return model

    @property
    def horizon_length(self) -> pd.Timedelta:
        return (self.config.horizon or _SOFT_SENSOR_STEPS) * Grid(self.config.step, pd.Timestamp(0)).length

    def check_outputs(self, outputs: Sequence[Path | None], inputs: Sequence[Path | None] = ()) -> None:
        """None of `outputs` may overwrite the plant's own files, one of `inputs`, or another output."""
        for path in (written := list(filter(None, outputs))):
            check_output(path, [self.plant_file, *inputs, *(each.source for each in self.plant.areas.values())])
        if len({path.resolve() for path in written}) < len(written):
            raise ConfigError("`out=` and `plot=` name the same file.")


def open_areas(
    plant_file: str | Path, names: Iterable[str] | None = None, trials: int | None = None
) -> list[PlantArea]:
    """All areas, unless some are named."""
    plant, store = load_plant(path := user_path(plant_file), trials), cache(_open_store)
    chosen = {name: plant.area(name) for name in names or plant.areas}
    return [PlantArea(path.absolute(), plant, name, store) for name in chosen]


def open_area(plant_file: str | Path, name: str | None = None, trials: int | None = None) -> PlantArea:
    """The name may be left out if the plant has only one area."""
    if len(areas := open_areas(plant_file, [name] if name else None, trials)) > 1:
        raise ConfigError(f"Choose an area with `area=`: {listing(each.name for each in areas)}.")
    return areas[0]


class Failure(NamedTuple):
    message: str


def for_each_area(
    work: Callable[[PlantArea], Result], areas: Sequence[PlantArea], map_areas: Callable[..., Iterable[Any]] = map
) -> dict[str, Result | Failure]:
    """An area that fails is logged, and does not stop the others."""

    def attempt(area: PlantArea) -> Result | Failure:
        try:
            return work(area)
        except Exception as error:
            logger.error("%s failed: %s", area.name, message := explain(error))
            return Failure(message)

    return dict(zip((area.name for area in areas), map_areas(attempt, areas), strict=True))


def _open_store() -> "Store":
    from ..registry.store import Store

    return Store()
