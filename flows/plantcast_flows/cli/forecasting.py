"""The commands that ask a model: `forecast`, `backtest`, `report`, `responses`, `what-if` and `recommend`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from plantcast import app
from plantcast.errors import ConfigError

from ..terminal import say, show_table
from .options import At, OneArea, Out, PlantFile, Which

if TYPE_CHECKING:
    from plantcast.control.what_if import Comparison

_PICTURES = (".png", ".svg", ".pdf")
PLOT_HELP = f"The plot to write: {', '.join(_PICTURES)}."
Extrapolate = Annotated[bool, Option("--extrapolate", help="Allow a plan far outside the trained range.")]


def forecast(
    plant_file: PlantFile,
    out: Out,
    area: OneArea = None,
    model: Which = "champion",
    at: At = None,
    plan: Annotated[Path | None, Option(help="The time, and a column for each control and known tag.")] = None,
    hold: Annotated[bool, Option("--hold", help="Tags that are not planned keep their last values.")] = False,
    extrapolate: Extrapolate = False,
) -> None:
    """Write one forecast, with its interval. With no plan, it is for the plant as it is usually run."""
    opened = open_model(plant_file, area, model, [out], [plan])
    _write(opened.forecast(plan, at=at, hold=hold, extrapolate=extrapolate), opened, out)


def backtest(
    plant_file: PlantFile,
    out: Out,
    area: OneArea = None,
    model: Which = "champion",
    origins: Annotated[Path | None, Option(help="One time a line. By default, the records since the fit.")] = None,
    allow_fitted: Annotated[bool, Option("--allow-fitted", help="Allow origins in the training data.")] = False,
    no_plan: Annotated[bool, Option("--no-plan", help="Give the forecasts nothing after their origins.")] = False,
) -> None:
    """Write forecasts from many origins, with the recorded controls as the plan, and print their scores."""
    opened = open_model(plant_file, area, model, [out], [origins])
    _write(result := opened.backtest(origins, allow_fitted=allow_fitted, no_plan=no_plan), opened, out)
    if len(scores := result.scores):
        show_table(["Target", "MAE", "RMSE", "MAE / persistence's", "Measured", "Coverage"], scores.itertuples())
    else:
        say("Nothing has been measured after these origins, so there are no scores.")


def open_model(
    plant_file: Path, name: str | None, which: str, outputs: Sequence[Path | None], inputs: Sequence[Path | None] = ()
) -> "app.model.Model":
    """The outputs are checked before the slow imports."""
    (area := app.areas.open_area(plant_file, name)).check_outputs(outputs, inputs)
    return app.registered.open_version(area, which)


def _write(result: "app.model.Forecast", opened: "app.model.Model", out: Path) -> None:
    from plantcast.data.writing import write_csv

    write_csv(result.table, out)
    for note in result.notes:
        say(note, "yellow")
    origins = result.table["origin"].unique()
    several = f"{len(origins):,} forecasts from {origins[0]} to {origins[-1]}"
    which = f"the forecast from {origins[0]}" if len(origins) == 1 else several
    say(f"Wrote {which} to {out} ({opened}).")


def report(
    plant_file: PlantFile,
    area: OneArea = None,
    model: Which = "champion",
    at: At = None,
    out: Annotated[Path, Option(help="The HTML file to write.")] = Path("report.html"),
) -> None:
    """Write an area's report: one HTML page that needs no network."""
    opened = open_model(plant_file, area, model, [out])
    from plantcast.utils.files import replacing

    page = opened.report(at=at)
    with replacing(out) as path:
        path.write_text(page, encoding="utf-8")
    say(f"Wrote the report of {opened} to {out}.")


def responses(
    plant_file: PlantFile,
    area: OneArea = None,
    model: Which = "champion",
    out: Annotated[Path | None, Option(help="A CSV file for the table.")] = None,
    curves: Annotated[Path | None, Option(help="A CSV file for each response and its band, by step.")] = None,
    plot: Annotated[Path, Option(help=PLOT_HELP)] = Path("responses.png"),
) -> None:
    """Show what a step of one unit in each control does to each target, and whether that can be trusted."""
    check_picture(plot)
    opened = open_model(plant_file, area, model, [out, curves, plot])
    from plantcast.data.writing import write_csv, write_figure

    found = opened.responses()
    write_figure(found.plot(), plot)
    for table, path in ((found.table, out), (found.curves, curves)):
        if path:
            write_csv(table, path)
    shown = found.table.drop(columns="reason").replace(
        {key: {True: "yes", False: "no"} for key in ("feedback", "trusted")}
    )
    times = {key: shown[key].map("{:g}".format, na_action="ignore") for key in ("dead_time", "settling_time")}
    headers = ["Control", "Target", "Gain", "Lower", "Upper", "Dead time", "Settling time", "Feedback", "Trusted"]
    show_table(headers, shown.assign(**times).itertuples(index=False))
    for note in found.notes:
        say(note, "yellow")
    say(f"Wrote {', '.join(str(path) for path in (plot, out, curves) if path)} ({opened}).")


def what_if(
    plant_file: PlantFile,
    area: OneArea = None,
    model: Which = "champion",
    at: At = None,
    changes: Annotated[
        list[str] | None,
        Option("--set", metavar="CHANGE", help="One plan: T1=+2, Q=-5%, T1=68@10 or T1=+2,Q=-5%. May be repeated."),
    ] = None,
    files: Annotated[list[Path] | None, Option("--plan", help="A plan file. May be repeated.")] = None,
    plot: Annotated[Path, Option(help=PLOT_HELP)] = Path("what-if.png"),
    out: Annotated[Path | None, Option(help="A CSV file for each plan's forecast.")] = None,
    extrapolate: Extrapolate = False,
) -> None:
    """Compare the forecasts of several plans with that of holding the controls."""
    check_picture(plot)
    opened = open_model(plant_file, area, model, [plot, out], files or [])
    from plantcast.data.writing import write_csv, write_figure

    comparison = opened.what_if([*(changes or []), *(files or [])], at=at, extrapolate=extrapolate)
    write_figure(comparison.plot(), plot)
    if out:
        write_csv(comparison.forecasts, out)
    _show(comparison)
    say(f"Wrote {plot}{f' and {out}' if out else ''} ({opened}).")


def recommend(
    plant_file: PlantFile,
    goals: Annotated[
        list[str], Option("--goal", metavar="GOAL", help="F45=22, F45=20..24 or 'AC<=0.35'. May be repeated.")
    ],
    out: Annotated[Path, Option(help="The CSV file for the plan.")],
    area: OneArea = None,
    model: Which = "champion",
    at: At = None,
    weights: Annotated[list[str] | None, Option("--weight", metavar="TAG=N", help="A goal counts N times.")] = None,
    limits: Annotated[list[str] | None, Option("--limit", metavar="TAG=LOW..HIGH", help="A control's limits.")] = None,
    rates: Annotated[list[str] | None, Option("--rate", metavar="TAG=N", help="Its largest move in a step.")] = None,
    controls: Annotated[list[str] | None, Option("--control", metavar="TAG", help="Move only these.")] = None,
    move_cost: Annotated[float, Option(help="Higher gives fewer and smaller moves.")] = 0.05,
    max_off_spec: Annotated[
        float | None, Option(metavar="CHANCE", help="The most chance of going off spec, such as 0.05.")
    ] = None,
    extrapolate: Annotated[bool, Option("--extrapolate", help="Let controls leave their trained range.")] = False,
    known: Annotated[Path | None, Option(help="A plan file for the known tags, which otherwise run as usual.")] = None,
    plot: Annotated[Path | None, Option(help=PLOT_HELP)] = None,
) -> None:
    """Write the control plan that best meets the goals, and show its forecast beside that of holding the controls."""
    check_picture(plot)
    opened = open_model(plant_file, area, model, [out, plot], [known])
    from plantcast.data.writing import write_csv, write_figure

    options: dict[str, Any] = {"weights": weights, "limits": limits, "rates": rates, "controls": controls}
    options |= {"move_cost": move_cost, "max_off_spec": max_off_spec, "extrapolate": extrapolate}
    result = opened.recommend(goals, known=known, at=at, **options)
    write_csv(result.plan.reset_index(allow_duplicates=True), out)
    if plot:
        write_figure(result.plot(), plot)
    present = result.comparison.context.hold_plan[0]
    show_table(
        ["Control", "Now", "Next step", "Lowest", "Highest", "Last step"],
        [
            (tag, float(now), values.iloc[0], values.min(), values.max(), values.iloc[-1])
            for (tag, values), now in zip(result.plan.items(), present, strict=False)
        ],
    )
    _show(result.comparison)
    for tag, goal in result.goals.items():
        verdict, colour = ("meets", "green") if result.met[tag] else ("misses", "yellow")
        chance = f"The chance that a measurement {'comes very close to it' if goal.low == goal.high else 'meets it'} is"
        say(f"The forecast {verdict} the goal for {tag} ({goal}). {chance} {result.chance[tag]:.0%}.", colour)
    for tag, share in result.off_spec.items():
        say(f"The chance that {tag} goes off spec within the horizon is {share:.0%}.")
    say(f"Wrote {out}{f' and {plot}' if plot else ''} ({opened}).")


def check_picture(path: Path | None) -> None:
    if path and path.suffix.lower() not in _PICTURES:
        raise ConfigError(f"--plot takes a file that ends in one of {', '.join(_PICTURES)}, not {path}.")


def _show(comparison: "Comparison") -> None:
    columns = ["tag", "plan", "mean", "mean_change", "end", "end_change", "lower", "upper"]
    headers = ["Target", "Plan", "Mean", "Against hold", "Last step", "Against hold", "Lower", "Upper"]
    say(f"Forecasts from {comparison.context.origin} to {comparison.context.times[-1]}:")
    show_table(headers, comparison.summary()[columns].itertuples(index=False))
    for note in comparison.notes:
        say(note, "yellow")


COMMANDS = (forecast, backtest, report, responses, what_if, recommend)
