from dataclasses import replace

import numpy as np
import optuna
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plantcast.config import Architecture, Recipe
from plantcast.errors import ConfigError, TrainingError
from plantcast.models.budget import budget_violation
from plantcast.models.network import Widths
from plantcast.training import space
from plantcast.training.pipeline import open_trainer
from plantcast.training.preprocessing import choose_cleaning
from plantcast.training.pretraining import fit_autoencoder
from plantcast.training.search import find_best_trial, in_threads
from plants import make_area, make_table, tank


@pytest.fixture(scope="module")
def trainer():
    area = make_area()
    dataset = choose_cleaning(make_table(tank()), area)
    return open_trainer(dataset, area, fit_autoencoder(dataset, area).encoder)


def validation_score(trainer, model):
    dataset, statistics = trainer.dataset, trainer.dataset.preprocessor.statistics
    values = model.predict(dataset.data, dataset.scorer.origins).values
    return dataset.scorer.score((values - statistics.center[:2]) / statistics.spread[:2])


def run_search(trainer, trials=None, **keys):
    trials = [] if trials is None else trials
    with in_threads(trainer) as launch:
        return find_best_trial(trainer, make_area(**keys), None, launch, trials.append), trials


@settings(max_examples=15)
@given(
    st.integers(1, 12),
    st.integers(0, 40),
    st.sampled_from([0, 10, 600, 3000]),
    st.integers(0, 12_000),
    st.sampled_from(["tpe", "paper"]),
)
def test_every_candidate_is_inside_the_budget(targets, planned, observed, base, sampler):
    widths = Widths(targets, targets, planned, observed, 50, 24)
    candidates = space.Space(make_area(search={"sampler": sampler}), widths, base)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(targets))
    for _ in range(6):
        assert budget_violation(space.network_parameters(candidates.suggest(study.ask()), widths), base) is None


def test_a_table_that_no_network_fits_is_refused():
    with pytest.raises(ConfigError, match="Split the area"):
        space.Space(make_area(), Widths(1, 1, 900, 0, 50, 24))


def test_a_candidate_outside_the_budget_is_never_trained(trainer, monkeypatch):
    monkeypatch.setattr(space.Space, "suggest", lambda *_: Architecture(units=(60, 60), history=8))
    trials = []
    with pytest.raises(TrainingError, match="outside the budget"):
        run_search(trainer, trials)
    assert trials == []


def test_the_search_trains_the_asked_trials_and_every_family_and_keeps_the_best(trainer):
    winner, trials = run_search(trainer, search={"trials": 7})
    assert len(trials) == 7
    assert {each.architecture.family for each in trials} == {"lstm", "cnn-lstm", "tcn-lstm"}
    assert all(each.trained.model.network.n_parameters >= 3000 for each in trials)
    assert all(each.trained.model.n_parameters <= 20_000 for each in trials)
    assert winner.trained.curve.best == min(each.trained.curve.best for each in trials)


@pytest.mark.parametrize(("error_left", "share"), [(0.95, 0.5), (0.7, 0.75), (0.3, 1.0)])
def test_the_winner_keeps_its_whole_correction_only_after_a_large_win(trainer, error_left, share):
    def launch(spec):
        trained = spec.train(trainer)
        network = replace(trained.model.network, correction_weight=np.array([1.0, 0.5]))
        trained.curve.validation[:] = [error_left * trainer.base_score]
        return lambda: trained._replace(model=replace(trained.model, network=network))

    best = find_best_trial(trainer, make_area(search={"trials": 1}), None, launch, print)
    assert best.trained.model.network.correction_weight.tolist() == pytest.approx([share, share / 2])
    assert best.score == pytest.approx(validation_score(trainer, best.trained.model), rel=1e-4)


def test_a_seed_gives_one_model_on_any_number_of_cores(trainer, monkeypatch):
    def outcome(cores, seed):
        monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(cores)), raising=False)
        winner, trials = run_search(trainer, seed=seed, search={"trials": 7})
        weights = np.concatenate([each.ravel() for each in winner.trained.model.network.weights.values()])
        return [(each.architecture, each.trained.curve) for each in trials], weights.tolist()

    assert outcome(1, seed=1) == outcome(4, seed=1) != outcome(4, seed=2)


@pytest.mark.parametrize("anchored", [True, False])
def test_the_kept_weights_are_the_best_epochs_not_the_last(trainer, anchored):
    recipe = Recipe(epochs=200, patience=2, learning_rate=0.05, samples_per_epoch=128, average_weights=anchored)
    trained = trainer.train(Architecture(units=(12,), history=8, anchored=anchored), recipe, seed=0)
    assert len(trained.curve.validation) == trained.curve.best_epoch + 2
    assert validation_score(trainer, trained.model) == pytest.approx(trained.curve.best, rel=1e-4)


def test_a_pruned_trial_stops(trainer):
    trained = trainer.train(
        Architecture(units=(8,), history=8), Recipe(samples_per_epoch=64), 0, lambda epoch, _: epoch == 2
    )
    assert (trained.curve.pruned, len(trained.curve.validation)) == (True, 2)


def test_the_autoencoder_learns_and_its_code_does_not_collapse(trainer):
    pretrained = fit_autoencoder(trainer.dataset, make_area(autoencoder={"epochs": 10, "samples_per_epoch": 4096}))
    assert pretrained.curve.best < 0.6 * pretrained.curve.validation[0]
    assert pretrained.live_units() == pretrained.encoder.shape.sizes[-1]
