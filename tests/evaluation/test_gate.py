import numpy as np
import pandas as pd
import pytest

from plantcast.evaluation.gate import compare, compare_to_baselines
from plants import fit, tank
from production import PINNED

HOUR = pd.Timedelta("1h")


def scored(origins=300, horizon=6, seed=0, **sizes):
    """Each tag's (own, rival's) error size. Errors follow the measured time, so neighbouring origins share them."""
    random, parts = np.random.default_rng(seed), []
    origin, step = np.indices((origins, horizon)).reshape(2, -1)
    times = pd.date_range("2024-01-01", periods=origins, freq=HOUR)
    for tag, (own, rival) in sizes.items():
        errors = pd.DataFrame(random.normal(size=(origins + 2 * horizon, 2))).rolling(horizon).mean().to_numpy()
        errors = errors[horizon + origin + step]
        columns = {"forecast": own * errors[:, 0], "persistence": rival * errors[:, 1]}
        parts.append(pd.DataFrame({"origin": times[origin], "step": step + 1, "tag": tag, "actual": 0.0, **columns}))
    return pd.concat(parts, ignore_index=True)


def test_a_clearly_better_model_passes():
    verdict = compare(scored(a=(1, 2), b=(1, 2)), "persistence", HOUR)
    assert verdict.passed
    assert verdict.relative_mae == pytest.approx({"a": 0.5, "b": 0.5}, abs=0.15)


def test_an_equal_model_seldom_passes():
    passes = [compare(scored(60, seed=seed, a=(1, 1)), "persistence", HOUR).passed for seed in range(100)]
    assert sum(passes) <= 11  # a 5% test exceeds this once in 200 tries


def test_one_clearly_worse_target_refuses_a_model_that_is_better_overall():
    verdict = compare(scored(a=(1, 10), b=(2, 1)), "persistence", HOUR)
    assert not verdict.passed
    assert verdict.reason.startswith("b is clearly worse")


def test_too_few_origins_says_how_many_records_are_missing():
    verdict = compare(scored(14, a=(1, 10)), "persistence", HOUR)
    assert (verdict.passed, verdict.undecided) == (False, True)
    assert "10 more records" in verdict.reason
    assert not compare(scored(24, a=(1, 10)), "persistence", HOUR).undecided


def test_an_unmeasured_target_cannot_pass():
    table = scored(a=(1, 10), b=(1, 10))
    table.loc[table["tag"] == "b", "actual"] = np.nan
    assert compare(table, "persistence", HOUR)[:2] == (False, "b was not measured in that period")


def test_a_target_that_the_champion_lacks_is_judged_against_persistence_alone():
    table = scored(a=(1, 3), b=(1, 3))
    verdicts = compare_to_baselines(table.assign(champion=table["persistence"].where(table["tag"] == "a")), HOUR)
    assert {rival: list(each.relative_mae) for rival, each in verdicts.items() if each.passed} == {
        "persistence": ["a", "b"],
        "champion": ["a"],
    }


def test_a_model_of_a_random_walk_is_refused():
    records = tank(700).assign(level=np.random.default_rng(0).normal(size=700).cumsum())
    verdict = compare(fit(records, targets=["level"], **PINNED)[1], "persistence", HOUR)
    assert (verdict.passed, verdict.undecided) == (False, False)
