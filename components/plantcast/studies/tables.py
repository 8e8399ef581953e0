"""A study's results as tables. A spread is the sample standard deviation over seeds."""

import pandas as pd

from .comparison import PERIODS, Result

_KEYS = ("candidate", "seed", "note")


def figures_of(result: Result) -> dict[str, float]:
    """One fit's numbers. Each period's is its MAE relative to persistence."""
    figures, (trained, extractor, _) = dict(result.scores.overall if result.scores else {}), result.parts
    if trained:
        curve = trained.curve
        figures |= {
            "parameters": trained.model.n_parameters,
            "epochs": len(curve.train),
            "best_epoch": curve.best_epoch,
        }
    if extractor:
        figures |= {
            "encoder_parameters": extractor.encoder.n_parameters,
            "live_code_units": extractor.live_units(),
            "reconstruction_rmse": extractor.curve.best,
        }
    return figures


def note_on(result: Result) -> str:
    return "diverged" if result.scores is None else "outside the budget" if result.violation else ""


def by_run(results: list[Result]) -> pd.DataFrame:
    rows = [
        {"candidate": each.name, "seed": each.repeat, **figures_of(each), "note": note_on(each)} for each in results
    ]
    table = pd.DataFrame(rows).astype({"seed": "Int64"})
    return table[[*table.columns.drop("note"), "note"]]


def summary(results: list[Result]) -> pd.DataFrame:
    """A row a candidate, with means over the seeds that did not diverge."""
    runs = by_run(results)
    groups = runs.groupby("candidate", sort=False)
    table = groups[runs.columns.drop(list(_KEYS))].mean()
    table.insert(len(PERIODS), "test_spread", groups["test"].std())
    return table.assign(note=groups["note"].agg(_combined_note)).reset_index()


def by_target(results: list[Result]) -> pd.DataFrame:
    """A row for each target and candidate: MAE and RMSE in plant units, each with its spread."""
    scores = [each.scores.by_target.assign(candidate=each.name) for each in results if each.scores]
    groups = pd.concat(scores).groupby(["target", "candidate"], sort=False)
    return groups.mean().join(groups.std().add_suffix("_spread")).loc[scores[0].index].reset_index()


def importances(results: list[Result]) -> pd.DataFrame:
    """Each input's share of a forest's splits' gain, the largest first. Empty where there is no forest."""
    parts = [each.parts.importance.assign(candidate=each.name) for each in results if each.parts.importance is not None]
    if not parts:
        return pd.DataFrame()
    groups = pd.concat(parts).groupby(["candidate", "target", "input"], sort=False)["importance"]
    return groups.agg(importance="mean", spread="std").reset_index().sort_values("importance", ascending=False)


def best_on_validation(results: list[Result]) -> str:
    """The test period picks nothing."""
    return str(summary(results).set_index("candidate")["validation"].idxmin())


def _combined_note(notes: pd.Series) -> str:
    diverged = notes == "diverged"
    counted = f"{diverged.sum()} of {len(notes)} diverged" if diverged.any() else ""
    return "; ".join(filter(None, [*notes[~diverged].unique(), counted]))
