"""Arguments that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from plantcast.errors import ConfigError
from plantcast.names import listing

if TYPE_CHECKING:
    from plantcast.config import Plant

PlantFile = Annotated[Path, Argument(metavar="PLANT", help="The plant file.")]
Areas = Annotated[list[str] | None, Option("--area", help="Only this area; may be repeated.")]
OneArea = Annotated[str | None, Option("--area", help="The area; may be left out if the plant has only one.")]
Model = Annotated[str, Option(help="champion, challenger or a version number.")]
Out = Annotated[Path, Option(help="The CSV file to write.")]
Trials = Annotated[int | None, Option(min=1, help="How many candidates to train for each area.")]
Until = Annotated[str | None, Option(metavar="TIME", help="Leave out this time and all after it.")]


def chosen_areas(plant: "Plant", names: list[str] | None) -> list[str]:
    for name in names or []:
        plant.area(name)
    return list(dict.fromkeys(names or plant.areas))


def chosen_area(plant: "Plant", name: str | None) -> str:
    names = chosen_areas(plant, [name] if name else None)
    if len(names) > 1:
        raise ConfigError(f"Choose an area with --area: {listing(names)}.")
    return names[0]
