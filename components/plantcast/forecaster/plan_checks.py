"""Whether a forecast can be trusted for a plan, and the notes on what it assumes of the plan."""

import numpy as np
import pandas as pd

from ..data.schema import TableSchema
from ..errors import DataError, ModelError
from ..utils.names import listing
from .forecaster import Forecaster

_NOTED, _NEAR, _FAR, _ABSURD = 0.02, 0.5, 2.0, 1e6  # in widths of the trained range


def given_tags(schema: TableSchema, plan: np.ndarray) -> list[str]:
    return [tag for tag, value in zip(schema.planned, plan[0], strict=True) if not np.isnan(value)]


class PlanChecks:
    """`present` is the last good value of each planned tag in `history`."""

    def __init__(self, forecaster: Forecaster, history: pd.DataFrame, present: np.ndarray) -> None:
        self.forecaster, self.schema, self.history, self.present = forecaster, forecaster.schema, history, present

    def check_range(self, plan: np.ndarray, name: str, extrapolate: bool) -> list[str]:
        """Notes on the tags that it takes outside their trained range. Far outside, it must be allowed to."""
        notes, sensors = [], self.forecaster.guard.sensors[self.schema.planned_columns]
        ranges = sensors[["low", "high"]].tolist()
        for tag, distance, (low, high) in zip(self.schema.planned, self._distances(plan), ranges, strict=True):
            outside = f"outside the {low:g} to {high:g} that the model was trained on."
            if distance > (_ABSURD if extrapolate else _FAR):
                raise DataError(
                    f"In {name}, {tag} is far {outside} Check its unit"
                    + (", or pass `extrapolate=True`." if distance <= _ABSURD else ".")
                )
            notes += [f"In {name}, {tag} is {outside}"] * bool(distance > _NOTED)
        return notes

    def extrapolates(self, plan: np.ndarray) -> bool:
        return bool(self._distances(plan).max(initial=0) > _NEAR)

    def _distances(self, plan: np.ndarray) -> np.ndarray:
        """[planned]: how far it takes each tag beyond the trained range and its present value, in widths."""
        sensors, present = self.forecaster.guard.sensors[self.schema.planned_columns], self.present
        beyond = np.fmax(np.minimum(sensors["low"], present) - plan, plan - np.maximum(sensors["high"], present))
        widths = sensors["high"] - sensors["low"]
        return np.fmax.reduce(beyond, initial=0) / np.where(widths > 0, widths, 0.1 * np.abs(present) + 1e-9)

    def notes_on_left_out(self, plan: np.ndarray, hold: bool = False) -> list[str]:
        """On what becomes of the tags that it leaves out."""
        given = given_tags(self.schema, plan)
        skipped = given + self.run_as_usual * hold
        if not (left_out := [tag for tag in self.schema.planned if tag not in skipped]):
            return []
        opening = "These are not in the plan, so they" if given else "No plan was given, so these"
        is_held = hold or left_out[0] in self.forecaster.variant(given).model.given
        return [
            f"{opening} {'hold their last values' if is_held else 'are taken to run as usual'}: {listing(left_out)}."
        ]

    def notes_on_unidentifiable(self, plan: np.ndarray) -> list[str]:
        given = given_tags(self.schema, plan)
        return [
            f"The records cannot show the effect of {tag}, so it is taken to run as usual, whatever the plan."
            for tag in self.run_as_usual
            if tag in given
        ]

    @property
    def run_as_usual(self) -> list[str]:
        """The controls that no plan can set, or even hold."""
        return [tag for tag, each in self.forecaster.controls.items() if each.unidentifiable_reason and each.feedback]

    def refusal(self, control: str) -> str | None:
        """Why no forecast can say what a move of this control does, if none can."""
        stats, loop = self.forecaster.controls[control], self.schema.loop_of(control)
        if stats.unidentifiable_reason:
            return stats.warning(control)
        if not (loop and loop.mode and loop.set_point == control):
            return None
        in_manual = self.history[loop.mode].dropna().iloc[-1:].isin(loop.manual_values).any()
        return f"{loop.mode} shows its loop in manual, where {control} has no effect." if in_manual else None

    def check_usual(self, plan: np.ndarray) -> None:
        changes = dict(zip(self.schema.planned, (plan - self.present).T, strict=True))
        for tag, stats in self.forecaster.controls.items():
            usual = stats.usual_changes
            departs = any(each.is_exceeded(changes) for each in usual) if usual else np.nan_to_num(changes[tag]).any()
            if departs and (refusal := self.refusal(tag)):
                raise ModelError(f"The plan departs from the usual operation of {tag}. {refusal}")
