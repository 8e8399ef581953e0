"""What validation checks: a few measures of the table and of each tag.

Great Expectations takes over a minute on 589 tags directly, and about a second on their profile.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..flatlines import Flatlines
from ..table import AreaTable

TABLE = "The table"
_SPIKE_WIDTHS = 10  # how far outside a tag's usual range a value counts as wild


@dataclass
class Profile:
    """`details` says, for a subject and a measure, where in time to look or what to do."""

    table: pd.DataFrame
    tags: pd.DataFrame
    details: dict[tuple[str, str], str] = field(default_factory=dict)


def profile_table(table: AreaTable) -> Profile:
    schema, times = table.schema, table.values.index
    details: dict[tuple[str, str], str] = {}
    recorded = np.zeros(len(times), dtype=bool)
    rows = {}
    for tag, (low, high) in zip(schema.columns, schema.limits, strict=True):
        values = table.values[tag].to_numpy()
        recorded |= ~np.isnan(values)
        rows[tag], places = _measure_tag(values, low, high)
        rows[tag]["present"] = int(tag not in table.absent)
        details |= {(tag, measure): _span(times, at) for measure, at in places.items()}
        details[tag, "present"] = table.absent.get(tag, "")
    tags = pd.DataFrame.from_dict(rows, orient="index")
    tags["longest_gap_horizons"] = tags["longest_gap_steps"] / (schema.horizon or np.inf)

    gap_steps, gap = _longest_gap(np.flatnonzero(recorded), len(times))
    whole = _span(times, np.arange(len(times)))
    measures = {
        "records": (recorded.sum(), whole),
        "horizons": (recorded.sum() / schema.steps, whole),
        "coverage": (recorded.mean() if len(times) else 0.0, whole),
        "longest_gap_steps": (gap_steps, _span(times, gap)),
        "repeated_times": (len(table.repeated_times), _span(table.repeated_times, slice(None))),
        "conflicting_times": (len(table.conflicting_times), _span(table.conflicting_times, slice(None))),
    }
    details |= {(TABLE, name): where for name, (_, where) in measures.items()}
    summary = pd.DataFrame({name: [value] for name, (value, _) in measures.items()}, index=[TABLE])
    return Profile(summary, tags, details)


def _measure_tag(values: np.ndarray, low: float, high: float) -> tuple[dict[str, float], dict[str, np.ndarray]]:
    """A tag's measures, and the rows that each one points at."""
    outside = np.flatnonzero((values < low) | (values > high))
    rows = np.flatnonzero((values >= low) & (values <= high))
    valid = values[rows]
    gap_steps, gap = _longest_gap(rows, len(values))

    flatlines = Flatlines.of(valid)
    longest = int(flatlines.lengths.argmax())
    frozen = rows[flatlines.starts[longest] :][: flatlines.lengths[longest]]

    usual = np.quantile(valid, [0.01, 0.99], method="nearest") if len(valid) else np.zeros(2)
    margin = _SPIKE_WIDTHS * (usual[1] - usual[0])
    wild = rows[(valid < usual[0] - margin) | (valid > usual[1] + margin)]

    whole = np.array([0, len(values) - 1])
    measures = {
        "measurements": (len(rows), whole),
        "coverage": (len(rows) / max(len(values), 1), gap if len(gap) else whole),
        "outside_limits": (len(outside), outside),
        "outside_limits_share": (len(outside) / max(len(outside) + len(rows), 1), outside),
        "changes": (len(flatlines.starts) - 1, whole),
        "longest_gap_steps": (gap_steps, gap),
        "longest_gap_horizons": (0, gap),
        "frozen_share": (len(frozen) / max(len(rows), 1), frozen),
        "missed_changes": (flatlines.missed_changes(longest), frozen),
        "wild_values": (len(wild), wild),
    }
    return {name: value for name, (value, _) in measures.items()}, {
        name: at[[0, -1]] if len(at) else at for name, (_, at) in measures.items()
    }


def _longest_gap(rows: np.ndarray, length: int) -> tuple[int, np.ndarray]:
    """The length of the longest period without any of `rows`, and its first and last row."""
    edges = np.concatenate([[-1], rows, [length]])
    widest = np.diff(edges).argmax()
    first, last = edges[widest] + 1, edges[widest + 1] - 1
    return int(last - first + 1), np.array([first, last] if first <= last else [], dtype=int)


def _span(times: pd.DatetimeIndex, rows: np.ndarray | slice) -> str:
    if not len(times) or not len(chosen := times[rows]):
        return ""
    return f"At {chosen[0]}." if chosen[0] == chosen[-1] else f"From {chosen[0]} to {chosen[-1]}."
