from typing import get_args

import numpy as np
import pandas as pd
import pytest

from plantcast.errors import ConfigError
from plantcast.studies import tables
from plantcast.studies.belief_network import fit_belief_network
from plantcast.studies.catalogue import STUDIES
from plantcast.studies.names import StudyName
from plantcast.studies.options import Options
from plantcast.studies.tabular import fit_svm
from plantcast.studies.tag_analysis import MAX_SHOWN, analyse_tags
from plantcast.training.pca import fit_pca
from plantcast.training.pretraining import fit_autoencoder
from plants import make_area, tank

SMALL = {"width": {"sizes": (4,)}, "kernel": {"sizes": (2,), "filters": 4}, "architectures": {"filters": 4}}


def wide(tags=80, rows=300):
    """The tank, beside many tags that mix two hidden signals."""
    random, records = np.random.default_rng(1), tank(rows)
    mixed = random.normal(size=(rows, 2)) @ random.normal(size=(2, tags)) + random.normal(0, 0.01, (rows, tags))
    return records.join(pd.DataFrame(mixed, records.index).add_prefix("tag"))


@pytest.mark.parametrize("name", get_args(StudyName))
def test_every_study_runs_on_one_tag_and_no_controls(open_study, run_study, name):
    area = make_area(targets=["purity"], controls=[])
    summary = tables.summary(run_study(name, open_study(name, tank(200)[["purity"]], area, **SMALL.get(name, {}))))
    assert list(summary["candidate"][-2:]) == ["persistence", "ridge"]
    assert np.isfinite(summary[["train", "validation", "test"]].to_numpy()).all()


@pytest.mark.parametrize("name", ["features", "extractors"])
def test_the_test_period_shapes_no_fit(open_study, run_study, name):
    records = tank(200)
    changed = records.astype(float)
    changed.iloc[open_study(name, records).dataset.split.test.start :] *= 1.1
    first, second = (tables.summary(run_study(name, open_study(name, each))) for each in (records, changed))
    scores = ["train", "validation"]
    assert second[scores].to_numpy() == pytest.approx(first[scores].to_numpy(), rel=1e-5)
    assert (first["test"] != second["test"]).sum() >= len(first) - 1  # persistence is 1 in both


def test_widths_are_the_papers_and_say_when_they_leave_the_budget(open_study, run_study):
    summary = tables.summary(run_study("width", open_study("width", tank(200))))[:-2]
    counts = [
        4 * units * (5 + units + 1) + 4 * units * (2 * units + 1) + 2 * (units + 1) for units in range(10, 51, 10)
    ]
    assert list(summary["parameters"]) == counts
    assert list(summary["note"] == "outside the budget") == [True, False, False, True, True]


def test_networks_take_the_papers_recipe_under_the_caps(open_study):
    setup = open_study("kernel", tank(200), epochs=None, samples=10_000)
    plain, convolutional = (setup.recipe(family) for family in ("lstm", "cnn-lstm"))
    assert (plain.optimizer, plain.epochs, plain.patience) == ("rmsprop", 200, 20)
    assert (convolutional.epochs, convolutional.patience) == (2000, 200)
    assert plain.samples_per_epoch == len(setup.dataset.origins(setup.dataset.split.train))
    assert Options(epochs=5, samples=7).schedule(200, 100) == {"epochs": 5, "samples_per_epoch": 7}


def test_an_option_of_another_study_is_refused():
    with pytest.raises(ConfigError, match="`size=` is for the studies width and kernel"):
        Options(sizes=(3,)).check("features")


def test_a_wide_table_is_read_through_the_encoder(open_study, run_study):
    setup = open_study("width", wide(), sizes=(4,))
    assert STUDIES["width"].needs_encoder(setup.dataset)
    assert not STUDIES["width"].needs_encoder(open_study("width", tank(200)).dataset)
    encoder = fit_autoencoder(setup.dataset, setup.area).encoder
    inputs = encoder.shape.sizes[-1] + 1  # the code and the valve
    summary = tables.summary(run_study("width", setup.reading(encoder)))
    assert summary.at[0, "parameters"] == 16 * (inputs + 5) + 16 * 9 + 10


def test_the_forest_finds_the_planned_control(open_study, run_study):
    importances = tables.importances(run_study("features", open_study("features", tank(400))))
    level = importances.query("candidate == 'forest on tags' and target == 'level'").set_index("input")["importance"]
    assert level.sum() == pytest.approx(1)
    assert level.idxmax() in ("valve", "valve, planned")
    assert level["pumps"] < 0.02


def test_principal_components_are_uncorrelated_and_keep_what_varies(open_study):
    dataset = open_study("extractors", wide()).dataset
    one, enough = fit_pca(dataset, 1), fit_pca(dataset, 7)
    features = enough.encoder.features(dataset.data.inputs[: dataset.split.train.stop])
    assert np.corrcoef(features.T) == pytest.approx(np.eye(7), abs=1e-3)
    assert enough.curve.train[0] < one.curve.train[0] / 3


def test_the_belief_network_learns_to_reconstruct(open_study):
    short, long = (open_study("extractors", wide(), epochs=epochs, samples=1024) for epochs in (1, 60))
    untrained, trained = (fit_belief_network(setup.dataset, setup.area) for setup in (short, long))
    assert trained.curve.best < 0.8 * untrained.curve.best
    assert trained.live_units() == trained.encoder.shape.sizes[-1]


def test_the_svm_beats_persistence_on_a_target_that_is_seldom_measured(open_study):
    records = tank(600)
    records.loc[np.arange(600) % 8 > 0, "purity"] = np.nan
    dataset = open_study("extractors", records).dataset
    origins = dataset.origins(dataset.split.test)
    actual, forecast = dataset.actual_after(origins), fit_svm(dataset, dataset.data.inputs, 0)(origins)
    error, naive = (np.nanmean(abs(each - actual), (0, 1)) for each in (forecast, dataset.persistence[origins, None]))
    assert (error < naive).all()


def test_the_survey_shows_a_spike_before_cleaning_only_and_keeps_to_the_training_period(open_study):
    records = tank(300).assign(idle=1.0)
    records.iloc[[100, 290], records.columns.get_loc("feed")] += [6, 9]
    dataset = open_study("features", records).dataset
    found = analyse_tags(dataset)
    assert found.before["feed"].idxmax() == records.index[100]
    assert found.after["feed"].max() < found.before["feed"].max() / 2
    assert "idle" not in found.correlations


def test_the_survey_of_a_wide_table_shows_the_targets_and_what_moves_with_them(open_study):
    found = analyse_tags(open_study("features", wide()).dataset)
    assert len(found.after.columns) == MAX_SHOWN
    assert {"level", "purity", "valve"} <= set(found.after.columns)
    assert found.correlations.shape == (85, 85)
