"""Records whose time was mistyped, and lies far ahead of the others or of the clock."""

import numpy as np
import pandas as pd

from .grid import Grid

_MOST = 3  # records; more than that are taken for a restart
_ZONE_MARGIN = pd.Timedelta("15h")  # times without a zone may be this far ahead of UTC


def stray_rows(times: pd.DatetimeIndex, grid: Grid, horizon: int) -> slice:
    """Which of the last sorted `times` are stray."""
    if len(times) < 20:
        return slice(0)
    steps = np.diff(times[-200:].asi8) / (grid.length / pd.Timedelta(1, times.unit))
    usual = max(steps[:-_MOST].max(), 1)
    for count in range(_MOST, 0, -1):
        gap, first = steps[-count], times[-count]
        if gap > 3 * usual and (
            gap > max(4 * horizon, 100) or times[-count - 1] <= pd.Timestamp.now(first.tz) + _ZONE_MARGIN < first
        ):
            return slice(len(times) - count, None)
    return slice(0)


def without_strays(records: pd.DataFrame, grid: Grid, horizon: int) -> tuple[pd.DataFrame, list[str]]:
    """The other records, and a note."""
    if not len(strays := records.index[stray_rows(records.index, grid, horizon)]):
        return records, []
    kept = records.iloc[: -len(strays)]
    return kept, [
        f"Passed over {len(strays)} record(s) from {strays[0]}, far ahead of {kept.index[-1]}. Check that date."
    ]
