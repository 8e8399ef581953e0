"""`study`."""

from typing import Annotated

import typer
from typer import Argument, Option

from plantcast.studies.names import DEFAULT_SAMPLES, DEFAULT_SEEDS, MAX_SIZE, StudyName

from ..terminal import say
from .options import Areas, PlantFile, Until


def study(
    name: Annotated[StudyName, Argument(metavar="NAME", help=f"One of: {', '.join(StudyName)}.")],
    plant_file: PlantFile,
    areas: Areas = None,
    until: Until = None,
    seeds: Annotated[int, Option(min=1, help="How often to fit each candidate.")] = DEFAULT_SEEDS,
    epochs: Annotated[int | None, Option(min=1, help="A cap on the papers' epochs, pretraining included.")] = None,
    samples: Annotated[int, Option(min=1, help="The most windows in an epoch.")] = DEFAULT_SAMPLES,
    sizes: Annotated[
        list[int] | None,
        Option("--size", min=1, max=MAX_SIZE, help="A width or kernel size to try; may be repeated."),
    ] = None,
    filters: Annotated[
        int | None, Option(min=1, max=MAX_SIZE, help="A convolution's filters, in place of the paper's 50.")
    ] = None,
) -> None:
    """Run one of the papers' comparisons on each area, beside persistence and ridge. Registers nothing."""
    from plantcast.app.areas import open_areas
    from plantcast.studies.options import Options

    from ..runtime import run_flow

    options = Options(seeds=seeds, epochs=epochs, samples=samples, sizes=tuple(sizes or ()), filters=filters)
    options.check(name)
    chosen = open_areas(plant_file, areas)
    names = [area.name for area in chosen]
    say(f"Study {name} on {chosen[0].plant.plant}: {', '.join(names)}")
    state, _ = run_flow("studies", "study", name, str(plant_file.absolute()), names, until, options)
    if not state.is_completed():
        raise typer.Exit(1)
    say("`plantcast ui` shows the runs, with the full tables and the plots.", "dim")


COMMANDS = (study,)
