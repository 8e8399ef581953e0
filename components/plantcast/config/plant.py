"""A plant and its areas."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from ..errors import ConfigError
from ..utils.names import suggest
from .operations import Monitoring, Promotion, Retention, Schedule
from .records import AreaRecords
from .section import Section, Share
from .training import Architecture, AutoencoderSettings, BaseSettings, Cleaning, Recipe, Search, SplitShares


def _check_name(name: str) -> str:
    if not name.strip(". ") or len(name) > 100 or not name.isprintable() or set(name) & set("/\\:@'\""):
        raise ValueError("a name goes into MLflow: use 1 to 100 characters, and none of / \\ : @ ' \"")
    return name


Name = Annotated[str, AfterValidator(_check_name)]


class Area(AreaRecords):
    expectations: Path | None = None
    interval: Share = 0.8
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    accelerator: Literal["auto", "cpu"] = "auto"
    split: SplitShares = SplitShares()
    cleaning: Cleaning = Cleaning()
    autoencoder: AutoencoderSettings = AutoencoderSettings()
    base: BaseSettings = BaseSettings()
    search: Search = Search()
    recipe: Recipe = Recipe()
    preset: str | None = None
    network: Architecture | None = None
    schedule: Schedule = Schedule()
    promotion: Promotion = Promotion()
    retention: Retention = Retention()
    monitoring: Monitoring = Monitoring()


class Plant(Section):
    plant: Name
    areas: Annotated[dict[Name, Area], Field(min_length=1)]

    @model_validator(mode="after")
    def _check_areas(self) -> Self:
        writers: dict[Path, str] = {}
        for name, area in self.areas.items():
            if not area.source:
                raise ValueError(f"areas.{name}.source is required: name the area's data file or database")
            if (out := area.schedule.out) and writers.setdefault(out, name) != name:
                raise ValueError(
                    f"{writers[out]} and {name} would replace each other's forecast in {out}; "
                    "give each area its own `schedule.out`"
                )
        return self

    def area(self, name: str) -> Area:
        if name not in self.areas:
            raise ConfigError(f"The plant file has no area '{name}'. {suggest(name, self.areas)}")
        return self.areas[name]
