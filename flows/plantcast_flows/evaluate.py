"""The comparison with rivals, as a flow. It logs to MLflow, and registers nothing."""

from prefect import flow
from prefect.states import Completed, Failed, State

from plantcast.app.areas import Failure, for_each_area, open_areas
from plantcast.app.evaluating import evaluate_area
from plantcast.comparison.options import Options
from plantcast.comparison.results import Evaluation
from plantcast.comparison.rivals import open_rivals

from .reporting import publish
from .train import open_runner


@flow(name="plantcast-evaluate", persist_result=False)
def evaluate(
    plant_file: str,
    areas: list[str] | None = None,
    until: str | None = None,
    trials: int | None = None,
    rivals: list[str] | None = None,
    options: Options | None = None,
) -> State[dict[str, Evaluation]]:
    """The evaluation of each area. One that fails does not stop the others, but fails the flow."""
    chosen, opened = open_areas(plant_file, areas, trials), open_rivals(rivals or ())
    with open_runner() as runner:
        results = for_each_area(lambda area: evaluate_area(area, until, options or Options(), opened, runner), chosen)
    done = {name: each for name, each in results.items() if not isinstance(each, Failure)}
    columns = ["model", "relative_mae", "coverage", "p_value", "verdict"]
    rows = [[name, *row] for name, each in done.items() for row in each.table[columns].itertuples(index=False)]
    publish("evaluation", chosen, ["Area", "Model", "Error", "Coverage", "p", "Verdict"], rows)
    if failed := [name for name in results if name not in done]:
        return Failed(message=f"These areas failed: {', '.join(failed)}", data=done)
    return Completed(data=done)
