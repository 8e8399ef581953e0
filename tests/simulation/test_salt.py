import tracemalloc

import numpy as np
import pandas as pd
import pytest

from plantcast.simulation.salt import TARGETS, simulate_salt

MINUTES = 20_000


@pytest.fixture(scope="module")
def records():
    return simulate_salt(minutes=MINUTES)


def test_shape(records):
    assert records.dtypes.astype(str).value_counts().to_dict() == {"float32": 589, "category": 6}
    assert records.columns.is_unique
    assert (records.index.name, len(records)) == ("time", MINUTES)
    assert (np.diff(records.index) == pd.Timedelta(minutes=1)).all()
    assert (len(TARGETS), TARGETS[0], TARGETS[-1]) == (12, "EV11_solid_ratio", "EV14_leg_flow")
    assert (records[list(TARGETS)].std() > 0.3).all()


def test_the_seed_decides_the_records():
    first, again, other = (simulate_salt(seed, minutes=50) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


def test_the_table_is_never_held_twice(records):
    tracemalloc.start()
    try:
        simulate_salt(minutes=MINUTES)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.5 * records.memory_usage().sum()


def test_the_boiler_leads_the_first_effect_and_a_utility_does_not(records):
    changes = records[["EV11_steam_pressure", "boiler_pressure", "chiller_current"]].diff(10)
    ahead = changes["EV11_steam_pressure"].shift
    correlation = {lead: changes["boiler_pressure"].corr(ahead(-lead)) for lead in range(0, 60, 2)}
    lead = max(correlation, key=correlation.get)
    assert 10 <= lead <= 30
    assert correlation[lead] > 0.4
    assert abs(changes["chiller_current"].corr(ahead(-lead))) < 0.1


def test_gaps_spikes_constants_and_freezes(records):
    numeric = records.select_dtypes("number")
    assert 0 < numeric.isna().mean().mean() < 0.005
    assert 0 < (numeric["boiler_pressure"].diff().abs() > 12).mean() < 0.005
    assert 5 < (numeric.max() == numeric.min()).sum() < 30
    unchanged = numeric.filter(like="_backup").diff() == 0
    assert 0 < (unchanged.rolling(120).sum() == 120).any().sum() < 10
