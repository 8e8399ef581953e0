"""Arguments that several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from plantcast.errors import ConfigError

if TYPE_CHECKING:
    from plantcast.api import AreaModel
    from plantcast.config import Plant

PlantFile = Annotated[Path, Argument(metavar="PLANT", help="The plant file.")]
Areas = Annotated[list[str] | None, Option("--area", help="Only this area; may be repeated.")]
OneArea = Annotated[str | None, Option("--area", help="The area; may be left out if the plant has only one.")]
Model = Annotated[str, Option(help="champion, challenger or a version number.")]
Out = Annotated[Path, Option(help="The CSV file to write.")]
Trials = Annotated[int | None, Option(min=1, help="How many candidates to train for each area.")]
At = Annotated[str | None, Option(metavar="TIME", help="Read records up to this time, not to the last.")]
Until = Annotated[str | None, Option(metavar="TIME", help="Leave out this time and all after it.")]


def chosen_areas(plant: "Plant", names: list[str] | None) -> list[str]:
    for name in names or []:
        plant.area(name)
    return list(dict.fromkeys(names or plant.areas))


def open_area(
    plant_file: Path, name: str | None, model: str, outputs: Sequence[Path | None], inputs: Sequence[Path | None] = ()
) -> "AreaModel":
    """The outputs are checked before the slow imports."""
    from plantcast.data.writing import check_output
    from plantcast.plant_file import load_plant

    plant = load_plant(plant_file)
    name, written = plant.one_area(name), [path for path in outputs if path]
    for path in written:
        check_output(path, [plant_file, *inputs, *(each.source for each in plant.areas.values())])
    if len({path.resolve() for path in written}) < len(written):
        raise ConfigError("--out and --plot name the same file.")
    from plantcast.api import AreaModel
    from plantcast.threads import use_one_core_per_job

    use_one_core_per_job()
    return AreaModel(plant, name, model)
