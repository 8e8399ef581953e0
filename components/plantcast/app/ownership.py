"""Which plant file a registered model belongs to, so that two files with the same names never share one."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import yaml

from ..config import Area
from ..config.loader import load_plant
from ..config.records import Source
from ..errors import ConfigError, ForeignModelError, PlantcastError
from ..utils.names import match_names

if TYPE_CHECKING:
    from ..registry.versions import RegisteredModel

OWNER_TAG = "plant_file"
_NEARBY_FILES = 50


def check_owner(model: "RegisteredModel", plant_file: Path, plant: str, name: str, area: Area) -> None:
    """A model follows a plant file that was moved, and serves any other that reads the same plant's records."""
    recorded = model.tags().get(OWNER_TAG)
    for path in [Path(recorded)] if recorded else _near_trained_source(model, area):
        if not path.is_file() or path.samefile(plant_file):
            continue
        try:
            other = load_plant(path)
        except ConfigError:
            continue
        if other.plant == plant and name in other.areas and not _has_same_records(other.areas[name], area):
            raise ForeignModelError(
                f"{plant_file} has no model: {model.name} belongs to {path}, with the same names and other records. "
                "Give this file another name under `plant`, or remove that file if this one replaces it."
            )


def _has_same_records(one: Area, other: Area) -> bool:
    """Two exports of one plant agree on most of a target's values at the times that they share."""
    if _places(one.sources) == _places(other.sources):
        return True
    from ..data.sources import read_source  # slow to import

    try:
        tables = [read_source(area).values for area in (one, other)]
    except PlantcastError:
        return False
    if not all(found := [match_names(one.targets[:1], table.columns) for table in tables]):
        return False
    first, second = (
        table[name].dropna().tz_localize(None).groupby(level=0).last()
        for table, names in zip(tables, found, strict=True)
        for name in names.values()
    )
    first, second = first.align(second, join="inner")
    return first.nunique() > 1 and np.isclose(first, second, rtol=1e-5).mean() > 0.5


def _places(sources: tuple[Source, ...]) -> set[tuple[object, ...]]:
    return {
        (each.path and each.path.resolve(), each.url_env, each.url_secret, each.table, each.query) for each in sources
    }


def _near_trained_source(model: "RegisteredModel", area: Area) -> Iterator[Path]:
    """Format 1 recorded only the source of a model, so its plant file is looked for beside that."""
    from ..registry.runs import read_artifact

    version = next(iter(model.versions().values()), None)
    if not version or not (settings := read_artifact(model.store, version.run_id, "config.yaml")):
        return
    try:
        trained = Area.model_validate(yaml.safe_load(settings)).sources
    except ValueError:
        return
    if _places(trained) != _places(area.sources):
        for folder in (folder for source in trained if source.path for folder in source.path.parents[:2]):
            yield from islice(folder.glob("*.y*ml"), _NEARBY_FILES)
