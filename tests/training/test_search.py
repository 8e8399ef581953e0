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
from plantcast.training.search import Reports, find_best_trial, in_threads
from plants import LIGHT, forecast, make_area, make_table, saved_and_loaded, tank, train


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
        return find_best_trial(trainer, make_area(**keys), None, launch, Reports(lambda _: None, trials.append)), trials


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
    assert winner.number == min(trials, key=lambda each: each.rank).number


def test_only_the_best_trials_train_longer_and_each_is_recorded_once(trainer):
    def launch(spec):
        trained = spec._replace(recipe=make_area().recipe).train(trainer)
        score = trainer.base_score * (0.9 - 0.1 * spec.number) / (1 + spec.rung)
        return lambda: trained._replace(score=score, epochs=spec.recipe.epochs)

    runs, records, area = [], [], make_area(search={"trials": 4}, recipe={"epochs": 32})
    best = find_best_trial(trainer, area, None, launch, Reports(runs.append, records.append))
    assert [(each.number, each.trained.epochs) for each in runs] == [
        (0, 2),
        (1, 2),
        (2, 2),
        (3, 2),
        (3, 8),
        (2, 8),
        (3, 32),
    ]
    assert sorted((each.number, each.rung) for each in records) == [(0, 0), (1, 0), (2, 1), (3, 2)]
    assert best.number == 3


def saturating_tank(rows=1500):
    """Its outflow goes with the root of its level, and it overflows."""
    valve, level = np.repeat(np.random.default_rng(0).uniform(0, 100, rows // 12), 12), np.ones(rows)
    for row in range(1, rows):
        level[row] = np.clip(level[row - 1] + 0.0002 * valve[row - 1] ** 2 - 0.3 * level[row - 1] ** 0.5, 0.01, 8)
    return tank(rows).assign(valve=valve, level=level)[["level", "valve"]]


def test_a_network_takes_the_weight_on_a_nonlinear_plant():
    keys = LIGHT | {"recipe": {"epochs": 6}, "network": {"units": [28], "history": 8}, "horizon": 12}
    model = train(saturating_tank(), **keys)
    assert model.summary.metrics["network_weight"] >= 0.8
    assert model.scores["test_relative_mae"] < 0.6 * model.scores["test_relative_mae_base"]


def test_a_network_that_adds_nothing_gets_no_weight_and_is_still_counted():
    model = train(tank(), **LIGHT, search={"trials": 1})
    assert model.summary.metrics["network_weight"] == 0
    assert model.scores["test_relative_mae"] == model.scores["test_relative_mae_base"]
    assert model.summary.metrics["parameters"] > model.forecaster.network.n_parameters >= 3000


@pytest.mark.parametrize("features", ["named", "predictive", "pca"])
def test_each_kind_of_input_is_refitted_and_stored(features, tmp_path):
    model = train(records := tank(400), **LIGHT, search={"trials": 1, "features": features})
    model.forecaster.network.blend_weights[:] = 1
    loaded = saved_and_loaded(model.forecaster, tmp_path)
    assert (loaded.network.architecture.features, bool(loaded.network.encoder)) == (features, features != "named")
    assert forecast(loaded, records).table.equals(forecast(model.forecaster, records).table)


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
    assert validation_score(trainer, trained.model) == pytest.approx(trained.score, rel=1e-4)
    assert trained.curve.best == min(trained.curve.validation)
    if anchored:
        assert trainer.dataset.scorer.score(trainer._alone(trained.network)) == pytest.approx(
            trained.curve.best, rel=1e-4
        )


def test_a_pruned_trial_stops(trainer):
    trained = trainer.train(
        Architecture(units=(8,), history=8), Recipe(samples_per_epoch=64), 0, lambda epoch, _: epoch == 2
    )
    assert (trained.curve.pruned, len(trained.curve.validation)) == (True, 2)


def test_the_autoencoder_learns_and_its_code_does_not_collapse(trainer):
    pretrained = fit_autoencoder(trainer.dataset, make_area(autoencoder={"epochs": 10, "samples_per_epoch": 4096}))
    assert pretrained.curve.best < 0.6 * pretrained.curve.validation[0]
    assert pretrained.live_units() == pretrained.encoder.shape.sizes[-1]
