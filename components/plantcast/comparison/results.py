"""The scores of a comparison, its test of the differences, and its plot."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..data.schema import TableSchema
from ..evaluation.gate import MIN_BLOCKS, block_errors, p_value_of_gain
from ..evaluation.scores import coverage, errors_by
from ..utils.names import listing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

OURS = "plantcast"
_SIGNIFICANT = 0.05


@dataclass(frozen=True)
class Evaluation:
    """`forecasts` has every model's scored forecasts, in plant units, on the same origins."""

    forecasts: pd.DataFrame
    schema: TableSchema
    seconds: dict[str, float]  # of training and forecasting
    withheld: list[str]  # the planned tags whose future no model was given, in some fold or all

    def __repr__(self) -> str:
        return "\n".join([self.table.round(3).to_string(index=False), *self.notes])

    @cached_property
    def by_target(self) -> pd.DataFrame:
        """`model`, `tag`, `mae`, `rmse`, `relative_mae`, `measured` and `coverage`."""
        parts = {name: _errors(rows, ["tag"]).assign(coverage=coverage(rows)) for name, rows in self._by_model.items()}
        return pd.concat(parts, names=["model"]).reset_index()

    @cached_property
    def by_step(self) -> pd.DataFrame:
        """`model`, `step` and `skill`: one less the MAE relative to persistence."""
        parts = {
            name: 1 - _geometric_mean(_errors(rows, ["step", "tag"]), "step") for name, rows in self._by_model.items()
        }
        return pd.concat(parts, names=["model"]).reset_index(name="skill")

    @cached_property
    def by_fold(self) -> pd.DataFrame:
        """`model`, `fold` and `relative_mae`."""
        parts = {name: _geometric_mean(_errors(rows, ["fold", "tag"]), "fold") for name, rows in self._by_model.items()}
        return pd.concat(parts, names=["model"]).reset_index()

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each model, the best first. `p_value` is that of its difference from Plantcast."""
        errors = _geometric_mean(self.by_target, "model").sort_values(kind="stable")
        table = errors.to_frame().assign(coverage=self.by_target.groupby("model")["coverage"].mean())
        table["against_plantcast"] = errors / errors[OURS]
        tests = [self._test(name) if name != OURS else (np.nan, "") for name in table.index]
        table[["p_value", "verdict"]] = pd.DataFrame(tests, table.index)
        return table.assign(seconds=pd.Series(self.seconds)).fillna({"seconds": 0.0}).reset_index()

    @property
    def notes(self) -> list[str]:
        origins = self.forecasts["origin"]
        notes = [
            f"{origins.nunique():,} origins from {origins.min()} to {origins.max()}. "
            "Errors are the MAE relative to persistence."
        ]
        if self.withheld:
            notes.append(f"No model was given the future of {listing(self.withheld)}.")
        if unscored := [tag for tag in self.schema.targets if tag not in self._scored_tags]:
            notes.append(f"Not in the scores, as it was not measured or never moved: {listing(unscored)}.")
        return notes

    def plot(self) -> "Figure":
        """Skill by step, and the error in each fold."""
        from matplotlib.ticker import MaxNLocator

        from ..evaluation.plots import escape_math, panels

        titles = ["Skill by step (higher is better)", "MAE relative to persistence, by fold (lower is better)"]
        figure, (by_step, by_fold) = panels(titles, "Rolling-origin comparison", columns=2, size=(5.5, 4))
        colours = {name: f"C{place}" for place, name in enumerate(self._by_model)} | {"persistence": "grey"}
        names, lines = self.table["model"].tolist(), []
        for name in names:
            steps, folds = (table[table["model"] == name] for table in (self.by_step, self.by_fold))
            style: dict[str, Any] = {"color": colours[name], "linewidth": 2.4 if name == OURS else 1.3}
            by_step.plot(steps["step"], steps["skill"], marker="." if len(steps) < 13 else "", **style)
            lines += by_fold.plot(folds["fold"], folds["relative_mae"], marker="o", **style)
        # A rival that is far off must not flatten the others.
        by_step.set(xlabel=f"steps of {self.schema.step} ahead", ylim=(max(by_step.get_ylim()[0], -1), 1))
        by_fold.set(xlabel="fold", ylim=(0, by_fold.get_ylim()[1]))
        for panel in (by_step, by_fold):
            panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        figure.legend(lines, map(escape_math, names), loc="outside lower center", ncols=min(len(names), 6))
        return figure

    @cached_property
    def _by_model(self) -> dict[str, pd.DataFrame]:
        return {str(name): rows for name, rows in self.forecasts.groupby("model", sort=False)}

    @cached_property
    def _scored_tags(self) -> set[str]:
        return set(self.by_target.dropna(subset="relative_mae")["tag"])

    def _test(self, name: str) -> tuple[float, str]:
        """Diebold and Mariano's test, two-sided, on the gate's blocks of origins."""
        both = self._by_model[OURS].assign(rival=self._by_model[name]["forecast"].to_numpy())
        blocks = block_errors(both[both["tag"].isin(self._scored_tags)], "rival", self.schema.grid.length)
        if len(blocks.own) < MIN_BLOCKS:
            return np.nan, "too few origins to tell"
        gains = blocks.gains.mean(axis=1).to_numpy()
        p_value = 2 * min(p_value_of_gain(gains), p_value_of_gain(-gains), 0.5)
        if p_value >= _SIGNIFICANT:
            return p_value, "no clear difference"
        return p_value, "Plantcast is better" if gains.mean() > 0 else "Plantcast is worse"


def _errors(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    return errors_by(rows, keys).loc["forecast"]


def _geometric_mean(errors: pd.DataFrame, key: str) -> pd.Series:
    logs = errors.assign(relative_mae=np.log(errors["relative_mae"].clip(lower=1e-12)))
    return np.exp(logs.groupby(key)["relative_mae"].mean())
