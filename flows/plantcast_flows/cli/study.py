"""`study`."""

from typing import Annotated

import typer
from typer import Argument, Option

from plantcast.studies.names import DEFAULT_SAMPLES, DEFAULT_SEEDS, LARGEST_SIZE, StudyName

from ..terminal import say
from .options import Areas, PlantFile, Until, chosen_areas
from .training import flow_runtime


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
        Option("--size", min=1, max=LARGEST_SIZE, help="A width or kernel size to try; may be repeated."),
    ] = None,
    filters: Annotated[
        int | None, Option(min=1, max=LARGEST_SIZE, help="A convolution's filters, in place of the paper's 50.")
    ] = None,
) -> None:
    """Run one of the papers' comparisons on each area, beside persistence and ridge. Registers nothing."""
    from plantcast.plant_file import load_plant
    from plantcast.studies.options import Options

    options = Options(seeds=seeds, epochs=epochs, samples=samples, sizes=tuple(sizes or ()), filters=filters)
    options.check(name)
    plant = load_plant(plant_file)
    names = chosen_areas(plant, areas)
    say(f"Study {name} on {plant.plant}: {', '.join(names)}")
    with flow_runtime():
        from ..studies import study as study_flow

        state = study_flow(name, str(plant_file.absolute()), names, until, options, return_state=True)
        runs: object = state.result(raise_on_failure=False)
    if isinstance(runs, BaseException):
        raise runs
    if not state.is_completed():
        raise typer.Exit(1)
    say("`plantcast ui` shows the runs, with the full tables and the plots.", "dim")


COMMANDS = (study,)
