"""`horizon: 0`, on a simulated column whose purity a lab measures every 8 steps and reports 3 steps later."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from plantcast.app.model import load
from plantcast.errors import ConfigError
from plants import make_area, make_table, train

FITTED, EVERY, DELAY = 2400, 8, 3
KEYS = {"targets": ["purity"], "controls": ["reflux"], "horizon": 0, "search": {"trials": 1}}
TAGS = {"purity": {"delay": f"{DELAY}h", "spec": [89, None]}}
ORIGINS = slice(FITTED, None, 3)


def column(rows=3200):
    """The records, and the true purity, which lags behind two tags and drifts."""
    random = np.random.default_rng(0)
    reflux, tray, other, drift = (
        lfilter([0.3], [1, -pole], random.normal(size=rows)) for pole in (0.95, 0.9, 0.9, 0.998)
    )
    truth = 90 + lfilter([0] * 5 + [0.3], [1, -0.7], reflux) - np.roll(tray, 2) + 0.1 * drift
    times = pd.date_range("2024-01-01", periods=rows, freq="h", name="time", unit="us")
    records = pd.DataFrame({"reflux": 50 + reflux, "tray": 120 + tray, "other": 5 + other}, times)
    samples = pd.Series(truth + random.normal(0, 0.1, rows), times)[::EVERY]
    return records.assign(purity=samples), pd.Series(truth, times)


RECORDS, TRUTH = column()


@cache
def sensor():
    return train(RECORDS[:FITTED], **KEYS, tags=TAGS, quantiles=[0.05])


def estimates(records, origins=ORIGINS, model=None):
    return (model or sensor()).backtest(RECORDS.index[origins], records=records).table


def relative_error(table):
    last = RECORDS["purity"].shift(DELAY).ffill()[table["origin"]].to_numpy()
    truth = TRUTH[table["time"]].to_numpy()
    return np.abs(table["forecast"] - truth).mean() / np.abs(last - truth).mean()


def test_it_estimates_the_present_far_better_than_the_last_result():
    table = estimates(RECORDS)
    assert table["time"].equals(table["origin"]) and relative_error(table) < 0.35
    assert 0.7 < TRUTH[table["time"]].between(table["lower"].to_numpy(), table["upper"].to_numpy()).mean() < 0.97
    assert ((table["p_off_spec"] > 0.5) == (TRUTH[table["time"]] < 89).to_numpy()).mean() > 0.9
    assert sensor().scores["test_relative_mae"] < 0.35 and 3000 <= sensor().summary.metrics["parameters"] <= 20_000


@pytest.mark.parametrize("row", [2800, 2802, 2803])
def test_an_estimate_reads_only_what_was_reported_and_is_that_of_a_backtest(row, tmp_path):
    known = RECORDS[: row + 1].copy()
    known.iloc[-DELAY:, -1] = np.nan
    sensor().save(tmp_path)
    tables = estimates(RECORDS, [2500, row])[1:], load(tmp_path).forecast(records=known).table
    np.testing.assert_allclose(*(each.select_dtypes(float) for each in tables), rtol=1e-5)


@pytest.mark.parametrize("step", [1, -4])
def test_it_follows_a_step_in_the_results_once_three_agree(step):
    table = estimates(RECORDS.assign(purity=RECORDS["purity"] + step * (np.arange(3200) >= 2600)), slice(2620, 2660))
    assert (table["forecast"] - TRUTH[table["time"]].to_numpy()).mean() == pytest.approx(step, abs=0.3)


@pytest.mark.parametrize("size", [2, 5, -90])
def test_one_bad_sample_does_not_throw_it(size):
    records = RECORDS.copy()
    records.iloc[2800, -1] += size
    clean, thrown = (estimates(each, slice(2800, 2840))["forecast"] for each in (RECORDS, records))
    assert (thrown - clean).abs().max() < 0.25


def test_its_interval_reaches_a_surprising_last_result():
    records = RECORDS.copy()
    records.iloc[2800, -1] += 2
    assert estimates(records, [2803])["upper"].item() > TRUTH.iloc[2803] + 1.6


def test_it_goes_on_through_a_lab_outage_with_a_wider_interval():
    usual, out = (
        sensor().forecast(records=RECORDS.assign(purity=RECORDS["purity"][:end])).table.iloc[0] for end in (None, 2900)
    )
    assert (usual["status"], out["status"]) == ("ok", "missing") and abs(out["forecast"] - TRUTH.iloc[-1]) < TRUTH.std()
    assert out["upper"] - out["lower"] > usual["upper"] - usual["lower"]


def test_a_longer_forecast_starts_from_the_estimate():
    model = train(RECORDS[:FITTED], **KEYS | {"horizon": 6, "controls": []}, tags=TAGS)
    assert (
        model.forecaster.model.ensemble.targets[0].sensor
        and relative_error(estimates(RECORDS, model=model)[::6]) < 0.45
    )


def test_it_takes_no_plan_and_has_a_report():
    for ask in (sensor().forecast, sensor().what_if, sensor().recommend):
        with pytest.raises(ConfigError, match="soft sensor"):
            ask(RECORDS[["reflux"]] if ask.__name__ == "forecast" else "reflux=1", records=RECORDS)
    page = sensor().report(records=RECORDS)
    assert "A soft sensor" in page and "Going off spec" in page


def on_grid(records, **rules):
    table = make_table(records, make_area(**KEYS, tags={"purity": rules}))
    return table.values["purity"].dropna(), table.schema


def test_a_result_for_the_origin_itself_is_never_an_input():
    assert on_grid(RECORDS)[1].delays[0] == 1


def test_a_corrected_result_replaces_the_first():
    typo = RECORDS[["purity"]][80:81] * 10
    assert (
        on_grid(pd.concat([typo, RECORDS]).sort_index(kind="stable"))[0].tolist() == RECORDS["purity"].dropna().tolist()
    )


def test_results_that_a_historian_repeats_are_samples():
    assert on_grid(RECORDS.ffill())[0].equals(on_grid(RECORDS)[0][1:])


def test_samples_off_the_grid_belong_to_the_next_step():
    lab = RECORDS[["purity"]].dropna()[1:]
    early = pd.concat([RECORDS.drop(columns="purity"), lab.shift(-20, "min")]).sort_index(kind="stable")
    assert on_grid(early)[0].equals(on_grid(RECORDS)[0][1:])


@pytest.mark.parametrize(("offset", "steps", "delay"), [("-2h", -2, 12), ("8h", 8, 2)])
def test_an_offset_moves_a_result_but_not_the_time_from_which_it_is_known(offset, steps, delay):
    samples, schema = on_grid(RECORDS, offset=offset, delay="10h")
    assert samples[RECORDS.index[80 + steps]] == RECORDS["purity"].iloc[80] and schema.delays[0] == delay


def test_a_composite_is_estimated_over_its_period():
    composite = TRUTH.rolling(24).mean()
    records = RECORDS.assign(purity=composite[::24])
    model = train(records[:FITTED], **KEYS, tags={"purity": {"composite": "24h", "delay": "4h"}})
    table = estimates(records, model=model)
    assert (table["forecast"] - composite[table["time"]].to_numpy()).abs().mean() < 0.25 * composite.std()
