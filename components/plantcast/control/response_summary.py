"""The identified step responses as engineers read them: in plant units, with gain, dead time and settling time."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from ..data.schema import TableSchema
from ..errors import ConfigError
from ..forecaster.forecaster import Forecaster
from ..forecaster.responses import BAND, Responses
from ..utils.names import listing
from .what_if import check_plannable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SETTLED = 0.05  # of the gain


class ResponseSummary(NamedTuple):
    """For one unit more of a control, at its mean level, from step 1 on. What cannot be trusted is NaN."""

    schema: TableSchema
    table: pd.DataFrame  # a row for each control and target; times are in steps
    curves: pd.DataFrame  # a row for each control, target and step
    notes: list[str]

    def plot(self) -> "Figure":
        from .plots import plot_responses  # Matplotlib is slow to import

        return plot_responses(self.curves, self.schema)


def identified_responses(forecaster: Forecaster) -> Responses:
    check_plannable(forecaster.schema)
    if not forecaster.schema.controls:
        raise ConfigError("This model has no controls. List some under `controls`, and train.")
    forecaster.require_responses()
    assert forecaster.responses
    return forecaster.responses


def summarise_responses(forecaster: Forecaster) -> ResponseSummary:
    schema, responses = forecaster.schema, identified_responses(forecaster)
    spread, length = forecaster.model.preprocessor.statistics.spread, responses.lags[-1] + 1
    bands = responses.by_step(np.stack([responses.curves, responses.lower, responses.upper]), length)
    rows, curves, notes = [], [], list(responses.contradictions)
    for control, (tag, stats) in enumerate(forecaster.controls.items()):
        trusted = stats.unidentifiable_reason is None
        notes += [] if trusted else [stats.warning(tag)]
        for target, name in enumerate(schema.targets):
            per_unit = spread[target] / (spread[schema.planned_columns][control] or 1) if trusted else np.nan
            curve, lower, upper = bands[:, control, target] * per_unit
            keys, times = {"control": tag, "target": name}, _times(curve, lower, upper)
            gains = {"gain": curve[-1], "gain_lower": lower[-1], "gain_upper": upper[-1]}
            verdict = {"feedback": stats.feedback, "trusted": trusted, "reason": stats.unidentifiable_reason or ""}
            rows.append(keys | gains | dict(zip(("dead_time", "settling_time"), times, strict=True)) | verdict)
            curves.append(
                pd.DataFrame(keys | {"step": np.arange(length) + 1, "response": curve, "lower": lower, "upper": upper})
            )
    closed = [tag for tag, stats in forecaster.controls.items() if stats.feedback and stats.unidentifiable_reason]
    if closed and len(closed) < len(schema.controls):
        notes.append(f"A fixed law on {listing(closed)} stays at work when another control moves, and shapes its gain.")
    table = pd.DataFrame(rows)
    if (table["dead_time"].notna() & table["settling_time"].isna()).any():
        notes.append(
            f"A response with no settling time may still be moving; its gain is the change after {length - 1} steps."
        )
    if logged := listing(np.compress(schema.logged[: len(schema.targets)], schema.targets)):
        notes.append(f"The responses of {logged} are in the natural logarithm: 0.1 is about 10% more.")
    notes.append(f"Bands are {BAND:.0%}. Times are in steps of {schema.step}.")
    return ResponseSummary(schema, table, pd.concat(curves, ignore_index=True), notes)


def _times(curve: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> tuple[float, float]:
    """The dead time and the settling time. A response that its band cannot tell from none has neither."""
    sizes, half = np.abs(curve), (upper - lower) / 2
    if not (clear := (sizes > 1.5 * half) & (sizes > 0.1 * sizes.max())).any():
        return np.nan, np.nan
    # The tangent where the response first stands out is followed back to zero.
    first = int(clear.argmax())
    slope = np.abs(np.diff(curve[max(first - 1, 0) : first + 2])).max()
    dead_time = max(first - sizes[first] / (slope + 1e-300), 0)
    unsettled = np.abs(curve - curve[-1]) > max(_SETTLED * sizes[-1], min(half[-1], 0.2 * sizes.max()))
    settling_time = len(curve) - unsettled[::-1].argmax() if unsettled.any() else 0
    return round(dead_time, 1), settling_time if settling_time < 0.7 * len(curve) else np.nan
