"""`train`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import typer

from plantcast.home import check_free_space

from ..environment import silence_libraries
from ..orchestrator import check_api, leased_flows, orchestrated, started_task_runs, wait_for_history
from ..terminal import say, show_table
from .options import Areas, PlantFile, Trials, Until, chosen_areas


@contextmanager
def flow_runtime(when_stopped: str = "Stopped.") -> Iterator[None]:
    """Both stores are reachable inside, and Prefect has the whole history after."""
    check_free_space()
    with _interruptible(when_stopped), orchestrated():
        from plantcast.registry.store import Store

        Store()
        from .. import stages  # noqa: F401  (the slow imports, while an embedded Prefect starts)

        silence_libraries()
        check_api()
        with leased_flows():
            try:
                yield
            except BaseException:
                with suppress(Exception):  # Prefect may be what failed
                    wait_for_history(started_task_runs)
                raise
            wait_for_history(started_task_runs)


@contextmanager
def _interruptible(message: str) -> Iterator[None]:
    try:
        yield
    except (Exception, GeneratorExit):
        raise
    except BaseException:  # Lightning turns Ctrl-C into SystemExit, and Prefect has its own class for SIGTERM
        say(message, "yellow", error=True)
        raise typer.Exit(130) from None


def train(plant_file: PlantFile, areas: Areas = None, until: Until = None, trials: Trials = None) -> None:
    """Validate, search, evaluate and register a challenger for each area."""
    if not run_training(plant_file, areas, until, trials):
        raise typer.Exit(1)


def run_training(plant_file: Path, areas: list[str] | None, until: str | None, trials: int | None) -> bool:
    """Whether every area came through."""
    from plantcast.plant_file import load_plant

    plant = load_plant(plant_file, trials)
    names = chosen_areas(plant, areas)
    say(f"Training {plant.plant}: {', '.join(names)}")
    with flow_runtime("Stopped. The same command goes on from the trials that had finished."):
        from ..train import Outcome
        from ..train import train as train_flow

        state = train_flow(str(plant_file.absolute()), names, until, trials, return_state=True)
        outcomes: list[Outcome] | BaseException = state.result(raise_on_failure=False)  # type: ignore[assignment]
    if isinstance(outcomes, BaseException):
        raise outcomes

    keys = ("test_relative_mae", "test_relative_mae_ridge", "test_coverage")
    show_table(
        ["Area", "Network", "Parameters", "Test error", "Ridge", "Coverage", "Result"],
        [
            [
                each.area,
                each.family,
                each.parameters,
                *map(each.scores.get, keys),
                "failed" if each.error else each.note or f"version {each.version}",
            ]
            for each in outcomes
        ],
    )
    say("Errors are the MAE relative to persistence; below 1 is better. `plantcast ui` shows the runs.", "dim")
    return not any(each.error for each in outcomes)


COMMANDS = (train,)
