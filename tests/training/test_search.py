import optuna
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from plantcast.config import Architecture, Recipe
from plantcast.errors import ConfigError, TrainingError
from plantcast.models.budget import budget_breach
from plantcast.models.network import Widths
from plantcast.models.weights import count_weights
from plantcast.training import space
from plantcast.training.fitting import find_winner, open_workshop
from plantcast.training.preparation import preprocess
from plantcast.training.pretraining import pretrain
from plants import Trials, make_area, make_table, tank


@pytest.fixture(scope="module")
def workshop():
    area = make_area()
    dataset = preprocess(make_table(tank()), area)
    return open_workshop(dataset, area, pretrain(dataset, area).encoder)


def run_search(workshop, **keys):
    trials = Trials()
    return find_winner(workshop, make_area(**keys), "test", None, trials), trials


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
        assert budget_breach(space.network_parameters(candidates.suggest(study.ask()), widths), base) is None


def test_a_table_that_no_network_fits_is_refused():
    with pytest.raises(ConfigError, match="Split the area"):
        space.Space(make_area(), Widths(1, 1, 900, 0, 50, 24))


def test_a_candidate_outside_the_budget_is_never_trained(workshop, monkeypatch):
    monkeypatch.setattr(space.Space, "suggest", lambda *_: Architecture(units=(60, 60), history=8))
    trials = Trials()
    with pytest.raises(TrainingError, match="outside the budget"):
        find_winner(workshop, make_area(), "test", None, trials)
    assert trials == []


def test_the_search_trains_the_asked_trials_and_every_family_and_keeps_the_best(workshop):
    winner, trials = run_search(workshop, search={"trials": 7})
    assert len(trials) == 7
    assert {each.architecture.family for each in trials} == {"lstm", "cnn-lstm", "tcn-lstm"}
    assert all(count_weights(each.trained.model.network) >= 3000 for each in trials)
    assert all(each.trained.model.parameters <= 20_000 for each in trials)
    assert winner.trained.curve.best == min(each.trained.curve.best for each in trials)


@pytest.mark.parametrize(("error_left", "share"), [(0.95, 0.5), (0.7, 0.75), (0.3, 1.0)])
def test_the_winner_keeps_its_whole_correction_only_after_a_large_win(workshop, error_left, share):
    def launch(candidate):
        trained = candidate.train(workshop)
        trained.model.network.gain.copy_(torch.tensor([1.0, 0.5]))
        trained.curve.validation[:] = [error_left * workshop.base_score()]
        return lambda: trained

    winner = find_winner(workshop, make_area(search={"trials": 1}), "test", None, Trials(), launch)
    assert winner.trained.model.network.gain.tolist() == pytest.approx([share, share / 2])


def test_a_seed_gives_one_model_on_any_number_of_cores(workshop, monkeypatch):
    def outcome(cores, seed):
        monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(cores)), raising=False)
        winner, trials = run_search(workshop, seed=seed, search={"trials": 7})
        weights = torch.cat([each.ravel() for each in winner.trained.model.network.parameters()])
        return [(each.architecture, each.trained.curve) for each in trials], weights.tolist()

    assert outcome(1, seed=1) == outcome(4, seed=1) != outcome(4, seed=2)


@pytest.mark.parametrize("anchored", [True, False])
def test_the_kept_weights_are_the_best_epochs_not_the_last(workshop, anchored):
    recipe = Recipe(epochs=200, patience=2, learning_rate=0.05, samples_per_epoch=128, average_weights=anchored)
    trained = workshop.train(Architecture(units=(12,), history=8, anchored=anchored), recipe, seed=0)
    dataset, judge = workshop.dataset, workshop.dataset.judge
    statistics = dataset.preprocessor.statistics
    scaled = (trained.model.predict(dataset.data, judge.origins).values - statistics.center[:2]) / statistics.spread[:2]
    assert len(trained.curve.validation) == trained.curve.best_epoch + 2
    assert judge.score(scaled) == pytest.approx(trained.curve.best, rel=1e-4)


def test_a_pruned_trial_stops(workshop):
    trained = workshop.train(
        Architecture(units=(8,), history=8), Recipe(samples_per_epoch=64), 0, lambda epoch, _: epoch == 2
    )
    assert (trained.curve.pruned, len(trained.curve.validation)) == (True, 2)


def test_the_autoencoder_learns_and_its_code_does_not_collapse(workshop):
    pretrained = pretrain(workshop.dataset, make_area(autoencoder={"epochs": 10, "samples_per_epoch": 4096}))
    assert pretrained.curve.best < 0.6 * pretrained.curve.validation[0]
    assert pretrained.live_units() == pretrained.encoder.shape.sizes[-1]
