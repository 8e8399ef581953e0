import numpy as np
import pytest

from plantcast.simulation.gibbsite import simulate_gibbsite

OUTPUTS = ["F5", "F10", "F20", "F30", "F45", "F50", "F63", "F100", "F125", "F150", "AC"]


@pytest.fixture(scope="module")
def areas():
    return simulate_gibbsite()


def test_shape(areas):
    seed_tags = {"area3": ["Qs3", "Qs6"], "area6": ["Qs6"], "area10": ["Qs3", "Qs6"]}
    assert list(areas) == list(seed_tags)
    for name, frame in areas.items():
        assert list(frame) == ["Q", "T1", "Tn", "Cs", "A", "C", "S", *seed_tags[name], *OUTPUTS]
        assert frame.index.name == "date"
        assert list(frame.index[[0, -1]].strftime("%F")) == ["2011-01-01", "2020-12-31"]
        assert frame.min().min() >= 0
        assert frame[OUTPUTS].max().max() <= 100


def test_the_seed_decides_the_records():
    first, again, other = (simulate_gibbsite(seed, days=30)["area3"] for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


def test_the_swing_is_irregular_and_takes_about_four_months(areas):
    for frame in areas.values():
        f45 = frame["F45"]
        correlation = {days: f45.autocorr(days) for days in range(80, 170, 5)}
        period = max(correlation, key=correlation.get)
        assert 105 <= period <= 135
        assert 0.2 < correlation[period] < 0.85
        assert 10 < f45.quantile(0.9) - f45.quantile(0.1) < 20


def test_operators_hold_their_steps_and_answer_f45(areas):
    frame = areas["area6"]
    assert 0.02 < (frame["T1"].diff().abs() > 0.5).mean() < 0.1
    assert frame["T1"].corr(frame["F45"].shift(15)) > 0.1


def test_only_area6_gains_capacity(areas):
    for name, growth in {"area3": 1.0, "area6": 1.25, "area10": 1.0}.items():
        change = int(0.92 * len(areas[name]))
        ratio = areas[name][change:].median() / areas[name][:change].median()
        assert ratio["Q"] == pytest.approx(growth, abs=0.06)
        assert ratio["AC"] == pytest.approx(1, abs=0.03)


def test_outliers_and_gaps(areas):
    frame = areas["area3"]
    residual = frame["F45"] - frame["F45"].rolling(7, center=True, min_periods=3).median()
    assert 0.005 < (residual.abs() > 3).mean() < 0.02
    shutdown = np.flatnonzero(frame.isna().all(axis=1))
    assert 7 <= len(shutdown) <= 14
    assert (np.diff(shutdown) == 1).all()
    assert 0.02 < (frame[OUTPUTS].isna().all(axis=1) & frame["Q"].notna()).mean() < 0.06
