"""Error measures. A `scored` table has a forecast table's columns, plus `step`, `actual` and the baselines.

Every score is in plant units, on measured values only.
"""

import numpy as np
import pandas as pd

# Columns that hold a forecast, and what each one is.
FORECASTS = {
    "forecast": "model",
    "champion": "champion",
    "no_plan": "model, no plan",
    "controls_held": "model, controls held",
    "base": "base forecast alone",
    "ridge": "ridge",
    "persistence": "persistence",
}


def errors_by(scored: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """MAE, RMSE and MAE relative to persistence, for each forecast column (`source`) and each group of `keys`."""
    parts = {}
    for source in (name for name in FORECASTS if name in scored):
        rows = scored.dropna(subset=["actual", source, "persistence"])
        errors = rows[source] - rows["actual"]
        sizes = pd.DataFrame(
            {"mae": errors.abs(), "rmse": errors**2, "naive": (rows["persistence"] - rows["actual"]).abs()}
        )
        groups = sizes.groupby([rows[key] for key in keys], sort=False)
        means = groups.mean()
        parts[source] = means[["mae"]].assign(
            rmse=np.sqrt(means["rmse"]),
            relative_mae=means["mae"] / means["naive"].where(means["naive"] > 0),
            measured=groups.size(),
        )
    return pd.concat(parts, names=["source"])


def overall_relative_mae(by_target: pd.DataFrame) -> dict[str, float]:
    """The geometric mean over targets for each source: 1 is no better than persistence."""
    logs = np.log(by_target["relative_mae"].clip(lower=1e-12))
    return dict(np.exp(logs.groupby("source", sort=False).mean()))


def coverage(scored: pd.DataFrame) -> pd.Series:
    """The share of each target's measurements that lie inside the interval."""
    rows = scored.dropna(subset=["actual", "lower"])
    return rows["actual"].between(rows["lower"], rows["upper"]).groupby(rows["tag"], sort=False).mean()


def measurements_in(scored: pd.DataFrame) -> pd.DataFrame:
    """A row for each time and a column for each target."""
    return scored.drop_duplicates(["time", "tag"]).pivot(index="time", columns="tag", values="actual")


def headline_scores(test_forecasts: pd.DataFrame) -> dict[str, float]:
    relative = overall_relative_mae(errors_by(test_forecasts, ["tag"]))
    scores = {"test_relative_mae": relative.pop("forecast"), "test_coverage": coverage(test_forecasts).mean()}
    scores |= {f"test_relative_mae_{source}": value for source, value in relative.items() if source != "persistence"}
    return {name: float(value) for name, value in scores.items()}
