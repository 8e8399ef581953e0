import numpy as np
import pandas as pd
import pytest

from plantcast.data.grid import Grid


@pytest.mark.parametrize("step", ["1D", "1W"])
@pytest.mark.parametrize(
    ("zone", "first"),
    [("America/Santiago", "2022-01-02"), ("Europe/Berlin", "2022-01-02 02:30"), ("UTC", "2022-01-02")],
)
def test_a_calendar_grid_passes_over_an_hour_that_the_clocks_skip_or_repeat(step, zone, first):
    wall = pd.date_range(first, "2024-01-01", freq=step, unit="us")
    times = wall.tz_localize(zone, ambiguous=True, nonexistent="NaT").dropna()
    grid, records = Grid.through(step, times), pd.DataFrame({"x": np.arange(len(times), dtype=float)}, times)
    table = grid.place(records)
    assert table.index.date.tolist() == wall.date.tolist()
    assert table["x"].dropna().tolist() == records["x"].tolist()
    assert [grid.after(time, 1)[0] for time in table.index[:-1]] == table.index[1:].tolist()
    assert all(grid.floor(time) == grid.ceil(time) == time for time in table.index)
