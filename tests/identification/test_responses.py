import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import loops
from loops import HORIZON, identified, make, response_error
from plantcast.identification.signals import lag_edges, lag_sums


@pytest.mark.parametrize("plant", loops.CASES, ids=lambda plant: plant.__name__)
def test_a_response_is_true_or_refused(plant):
    case = make(plant)
    found = identified(case)
    assert found.stats.feedback == case.feedback
    if case.identifiable:
        assert found.stats.unidentifiable_reason is None
        assert response_error(found.curve, case.response) < 0.2
    else:
        assert "Run a step test" in found.stats.warning("u")
        assert not found.curve.any()


@pytest.mark.parametrize(
    ("plant", "reason"),
    [
        (loops.fixed_law, "fixed law, in answer to y"),
        (loops.pure_feedforward, "fixed law, in answer to feed"),
        (loops.fixed_ratio, "fixed ratio to v"),
        (loops.within_one_step, "within one step"),
        (loops.never_moved, "barely moved"),
    ],
)
def test_a_refusal_gives_its_reason(plant, reason):
    assert reason in identified(make(plant, seed=1)).stats.unidentifiable_reason


def test_the_suggested_step_test_cures_a_fixed_law():
    text = identified(make(loops.fixed_law)).stats.step_test
    size = float(text.split("by about ")[1].split(",")[0])
    assert "8 times" in text and f"holding each for {HORIZON} steps" in text

    pi, start = loops.Pi(0.4, 6), 6000 - 9 * HORIZON

    def law(t, u, y):
        return pi(-y[t]) if t < start else u[start - 1] + size * (-1) ** ((t - start) // HORIZON)

    case = loops.one_loop(np.random.default_rng(0), 6000, law)
    assert response_error(identified(case).curve, case.response) < 0.2


def test_bands_hold_the_true_gain_about_as_often_as_they_claim():
    cases = [make(plant, seed, 2000) for plant in (loops.operator, loops.set_points) for seed in range(10)]
    held = [(found := identified(case)).lower[-1] <= case.response[-1] <= found.upper[-1] for case in cases]
    assert found.upper[-1] - found.lower[-1] < 1
    assert np.mean(held) >= 0.75


def test_the_plant_file_overrules_the_test_for_feedback():
    assert identified(make(loops.designed), tags={"u": {"feedback": True}}).stats.feedback
    assert not identified(make(loops.operator), tags={"u": {"feedback": False}}).stats.feedback


def test_a_long_history_keeps_the_few_moves_that_it_has():
    moves = np.zeros(30_000)
    moves[9000:9600] = loops.steps(np.random.default_rng(0), 600, 20, 1.0)
    case = loops.one_loop(np.random.default_rng(1), len(moves), lambda t, u, y: moves[t])
    assert response_error(identified(case).curve, case.response) < 0.2


@given(st.integers(0, 1), st.integers(1, 90), st.floats(1, 3), st.integers(0, 100))
def test_the_bins_of_lags_cover_each_lag_once(first, last, growth, seed):
    series, rows = np.random.default_rng(seed).normal(size=60), np.arange(60)
    expected = series[(rows[:, None] - np.arange(first, last + 1)).clip(0)].sum(axis=1)
    np.testing.assert_allclose(lag_sums(series, rows, lag_edges(first, last, growth)).sum(axis=1), expected, atol=1e-9)
