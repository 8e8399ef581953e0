"""`evaluate`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from plantcast import app
from plantcast.comparison.defaults import ALWAYS, DEFAULT_FOLDS, DEFAULT_ORIGINS, DEFAULT_SHARE

from ..terminal import say, show_table
from .forecasting import PLOT_HELP, check_picture
from .options import Areas, PlantFile, Trials, Until

_RIVAL_HELP = f"Beside {', '.join(ALWAYS)}: lightgbm, chronos-2, chronos-2=FOLDER or FILE.py:FUNCTION. May be repeated."


def evaluate(
    plant_file: PlantFile,
    areas: Areas = None,
    rivals: Annotated[list[str] | None, Option("--rival", help=_RIVAL_HELP)] = None,
    folds: Annotated[int, Option(help="How often every model is trained anew.")] = DEFAULT_FOLDS,
    share: Annotated[float, Option(help="The last share of the records, which the folds hold.")] = DEFAULT_SHARE,
    origins: Annotated[int, Option(help="How many forecasts each model makes.")] = DEFAULT_ORIGINS,
    no_plan: Annotated[bool, Option("--no-plan", help="Give the forecasts nothing after their origins.")] = False,
    until: Until = None,
    trials: Trials = None,
    out: Annotated[Path | None, Option(help="A CSV file for the table.")] = None,
    plot: Annotated[Path, Option(help=f"{PLOT_HELP} Of several areas, each adds its name.")] = Path("evaluation.png"),
) -> None:
    """Compare Plantcast with rivals on each area's records, by rolling origins with refits. Registers nothing."""
    check_picture(plot)
    chosen = app.areas.open_areas(plant_file, areas, trials)
    plots = {each.name: plot.with_stem(f"{plot.stem}-{each.name}") if chosen[1:] else plot for each in chosen}
    chosen[0].check_outputs([out, *plots.values()])
    import pandas as pd

    from plantcast.comparison.options import Options
    from plantcast.config.section import validated
    from plantcast.data.writing import write_csv, write_figure

    from ..runtime import run_flow

    options = validated(Options, {"folds": folds, "share": share, "origins": origins, "no_plan": no_plan})
    say(f"Evaluating {chosen[0].plant.plant}: {', '.join(plots)}")
    state, results = run_flow(
        "evaluate", "evaluate", str(plant_file.absolute()), list(plots), until, trials, rivals, options
    )
    for name, evaluation in results.items():
        table = evaluation.table.assign(
            seconds=evaluation.table["seconds"].round().astype(int), p_value=evaluation.table["p_value"].map(_p_text)
        )
        show_table(
            [name, "Error", "Coverage", "Against Plantcast", "p", "Verdict", "Seconds"], table.itertuples(index=False)
        )
        for note in evaluation.notes:
            say(note, "dim")
        write_figure(evaluation.plot(), plots[name])
    if results:
        if out:
            write_csv(
                pd.concat({name: each.table for name, each in results.items()}, names=["area"]).reset_index(0), out
            )
        written = ", ".join(str(path) for path in (*map(plots.get, results), out) if path)
        say(f"Wrote {written}. `plantcast ui` shows the runs.")
    if not state.is_completed():
        raise typer.Exit(1)


def _p_text(value: float) -> str | float:
    return "<0.001" if value < 0.001 else f"{value:.3f}" if value == value else value


COMMANDS = (evaluate,)
