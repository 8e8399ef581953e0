import numpy as np
import pandas as pd
import pytest

from plantcast.config import BaseSettings
from plantcast.errors import DataError
from plantcast.evaluation.scores import coverage, errors_by, overall_relative_mae
from plantcast.models.ensemble_fitting import fit_ensemble
from plantcast.training.preprocessing import choose_cleaning
from plants import backtest, fit, forecast, make_area, make_table, tank, train

ONE_TRIAL = {"search": {"trials": 1}}


def relative(scored):
    return overall_relative_mae(errors_by(scored, ["tag"]))


def test_the_model_beats_persistence_and_its_interval_covers(fitted):
    _, scored = fitted
    scores = relative(scored)
    assert scores["persistence"] == pytest.approx(1)
    assert scores["forecast"] < 0.4
    assert scores["ridge"] < 0.4 < scores["controls_held"]
    assert coverage(scored).between(0.6, 0.95).all()


def test_nothing_before_the_refit_reads_the_test_period():
    def winner(records):
        summary = train(records, search={"trials": 2, "features": "encoder"}).summary
        return summary.curves, records.index.get_loc(summary.params["test_from"])

    records = tank().astype(float)
    curve, test_start = winner(records)
    records.iloc[test_start:] *= 1.5
    assert winner(records) == (curve, test_start)


def test_a_long_gap_in_validation_gives_finite_scores_on_what_was_measured():
    records = tank().astype(float)
    records.iloc[600:780, records.columns.get_loc("purity")] = np.nan
    records.iloc[660:700] = np.nan
    forecaster, scored = fit(records, **ONE_TRIAL)
    assert relative(scored)["forecast"] < 0.6
    assert np.isfinite(forecast(forecaster, records).table[["lower", "upper"]]).all(axis=None)


def test_a_spike_in_zeros_and_a_constant_tag_leave_the_model_sane():
    records = tank().assign(idle=0.0, steady=7.0)
    records.iloc[200, records.columns.get_loc("idle")] = 1e5
    forecaster, scored = fit(records, **ONE_TRIAL)
    assert relative(scored)["forecast"] < 0.4
    assert all(np.isfinite(weights).all() for weights in forecaster.model.network.weights.values())


def test_an_area_without_controls_trains():
    forecaster, scored = fit(tank(), controls=[], **ONE_TRIAL)
    assert relative(scored)["forecast"] < 0.9
    assert forecast(forecaster, tank(), at=tank().index[-1]).notes == []


def test_no_backtest_reads_a_lab_result_before_it_arrives():
    records = tank()
    forecaster, _ = fit(records[:700], tags={"purity": {"delay": "2D"}}, **ONE_TRIAL)
    origin, purity = records.index[[800]], records.columns.get_loc("purity")
    early, arrived = records.copy(), records.copy()
    early.iloc[753:, purity] += 3
    arrived.iloc[750:, purity] += 3
    table = backtest(forecaster, records, origin).table
    pd.testing.assert_frame_equal(backtest(forecaster, early, origin).table, table, check_exact=True)
    assert not backtest(forecaster, arrived, origin).table.equals(table)


def test_a_target_out_of_service_in_training_is_named():
    records = tank()
    records.iloc[:640, 1] = np.nan
    with pytest.raises(DataError, match=r"purity is seldom measured.* from 2024-01-01"):
        choose_cleaning(make_table(records), make_area())


def test_validation_turns_outlier_removal_on_for_spiky_records_only():
    records = tank(1500)
    spiky = records.assign(purity=records["purity"] + 30 * (np.random.default_rng(0).random(1500) < 0.02))
    area = make_area(targets=["purity"])
    chosen = [
        choose_cleaning(make_table(each, area), area).preprocessor.cleaning.outlier_z for each in (records, spiky)
    ]
    assert chosen[0] == "off" != chosen[1]


def base_error(records, **settings):
    area = make_area(targets=["level"], cleaning={"outlier_z": "off", "smoothing": 1})
    dataset = choose_cleaning(make_table(records, area), area)
    base = fit_ensemble(dataset.data, dataset.origins(dataset.split.train), BaseSettings(**settings))
    origins = dataset.sampled_origins(dataset.split.test)
    forecasts = base.predict(dataset.data, origins)
    return np.abs(forecasts.values - dataset.data.labels_after(origins)).mean(), forecasts.error_scale.mean()


def test_adaptation_follows_a_gain_that_changed_after_training():
    records = tank(8000)
    records.iloc[5650:, 0] *= 1.4
    fixed, error_scale = base_error(records, adaptation=0, analogues=False)
    assert base_error(records, analogues=False)[0] < 0.8 * fixed
    assert error_scale > 3  # so the interval widens


def test_the_gaussian_process_catches_a_nonlinear_response():
    records = tank(1500)
    records["level"] = 20 * np.sin(records["valve"] / 8) + 0.2 * records["feed"]
    assert base_error(records)[0] < 0.3 * base_error(records, analogues=False)[0]
    dataset = choose_cleaning(make_table(records, area := make_area(targets=["level"])), area)
    assert dataset.identify().controls["valve"].unidentifiable_reason is None


def test_without_its_parts_the_base_holds_the_present_level():
    dataset = choose_cleaning(make_table(tank()), make_area())
    origins = dataset.origins(dataset.split.train)
    fitted = fit_ensemble(dataset.data, origins, BaseSettings(linear=False, analogues=False))
    assert fitted.n_parameters == 0
    assert (fitted.predict(dataset.data, origins).values == dataset.data.inputs[origins, None, :2]).all()


def test_a_leading_tag_is_found_among_hundreds():
    random, records = np.random.default_rng(1), tank(1500)
    others = pd.DataFrame(random.normal(size=(1500, 300)).cumsum(axis=0), records.index).add_prefix("tag")
    records["level"] = others["tag217"].shift(6).bfill()
    assert base_error(records.join(others))[0] < 0.8 * base_error(records)[0]
