import threading

import numpy as np
import pytest

from plantcast.errors import TrainingError
from plantcast.studies import tables
from plantcast.studies.comparison import Candidate, Parts, compare
from plants import tank


@pytest.fixture(scope="module")
def dataset(open_study):
    return open_study("width", tank(300)).dataset


def off_by(dataset, name, *errors):
    """Each fit forecasts the measurements plus the next of `errors`, or diverges on None."""
    waiting = iter(errors)

    def fit(seed, prune):
        if (error := next(waiting)) is None:
            raise TrainingError("diverged")
        return lambda origins: dataset.actual_after(origins) + error, Parts()

    return Candidate(name, fit)


def test_tables_hold_the_mean_and_spread_in_plant_units_beside_the_baselines(dataset):
    heard = []
    results = compare(dataset, [off_by(dataset, "biased", 1, 2, 3)], 0, 3, heard.append)
    rows = tables.by_target(results).set_index(["candidate", "target"])
    assert rows.loc["biased", ["train_mae", "test_mae", "test_rmse"]].to_numpy() == pytest.approx(2)
    assert rows.loc["biased", "test_mae_spread"].to_numpy() == pytest.approx(1)
    summary = tables.summary(results).set_index("candidate")
    assert list(summary.index) == ["biased", "persistence", "ridge"]
    assert summary.at["persistence", "test"] == pytest.approx(1)
    assert summary.at["ridge", "test"] < 0.5
    assert summary.at["biased", "test"] == pytest.approx(2 / np.sqrt(rows.loc["persistence", "test_mae"].prod()))
    assert len(heard) == 5


def test_a_diverged_seed_is_noted_and_left_out_of_the_means(dataset):
    candidates = [off_by(dataset, "shaky", 1, None), off_by(dataset, "lost", None, None)]
    results = compare(dataset, candidates, 0, 2, lambda _: None)
    assert list(tables.summary(results)["note"]) == ["1 of 2 diverged", "2 of 2 diverged", "", ""]
    assert tables.by_target(results).query("candidate == 'shaky'")["test_mae"].to_numpy() == pytest.approx(1)
    with pytest.raises(TrainingError, match="Every candidate diverged"):
        compare(dataset, [off_by(dataset, "lost", None)], 0, 1, lambda _: None)


def test_the_best_candidate_is_picked_on_validation(dataset):
    def exact_only_in(period):
        def predict(origins):
            return dataset.actual_after(origins) + ~np.isin(origins + 1, getattr(dataset.split, period))[:, None, None]

        return Candidate(period, lambda *_: (predict, Parts()))

    results = compare(dataset, [exact_only_in("test"), exact_only_in("validation")], 0, 1, lambda _: None)
    assert tables.best_on_validation(results) == "validation"


def test_an_interrupt_stops_the_running_fits(dataset):
    def endless(seed, prune):
        for _ in range(2000):
            if prune(1, 1.0):
                break
            threading.Event().wait(0.005)
        else:
            ran_out.append(seed)
        return dataset.actual_after, Parts()

    def interrupt(result):
        if result.repeat:
            raise KeyboardInterrupt

    ran_out = []
    with pytest.raises(KeyboardInterrupt):
        compare(dataset, [off_by(dataset, "quick", 1), Candidate("endless", endless)], 0, 1, interrupt)
    assert ran_out == []
