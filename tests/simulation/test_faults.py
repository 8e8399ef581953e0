import numpy as np
import pytest

from plantcast.simulation.signals import Faults, measure

RAMP = np.arange(50_000.0)


def read(faults, noise=0.0, **options):
    return measure(RAMP, np.random.default_rng(0), faults, noise, decimals=2, **options)


def test_a_perfect_instrument_reads_the_truth_within_its_limits():
    assert np.array_equal(read(Faults(), limits=(10, 20)), RAMP.clip(10, 20))


def test_outliers_stand_clear_of_the_noise():
    error = np.abs(read(Faults(outlier_rate=0.01), noise=1.0) - RAMP)
    assert (error > 5).mean() == pytest.approx(0.01, rel=0.2)
    assert error[error < 5].mean() == pytest.approx(0.8, rel=0.05)


def test_gaps_come_in_runs():
    missing = np.isnan(read(Faults(gap_rate=0.004, gap_length=10)))
    assert missing.mean() == pytest.approx(0.04, rel=0.3)
    assert missing[1:][missing[:-1]].mean() > 0.8


def test_a_frozen_instrument_repeats_its_last_reading():
    readings = read(Faults(freeze_rate=0.001, freeze_length=50))
    stale = np.flatnonzero(readings != RAMP)
    assert len(stale) > 1000
    assert np.array_equal(readings[stale], readings[stale - 1])
