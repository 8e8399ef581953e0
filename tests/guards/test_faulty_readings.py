"""Forecasts from records with faults, on a plant where y = 50 + 2 u three steps later."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from guard_plants import FITTED, KEYS, changed, driven, driven_model, plain, plain_model, spiky_model
from plantcast.errors import DataError
from plantcast.evaluation.backtest import Backtester
from plantcast.evaluation.monitoring import check_frozen, check_stale
from plantcast.evaluation.scores import coverage
from plantcast.training.preprocessing import split_table
from plants import make_area, make_table, train

RECORDS = plain()
NUMBERS = ["forecast", "lower", "upper"]


def test_clean_records_are_ok_however_old_they_are():
    table, notes = plain_model().forecast(records=RECORDS)
    assert set(table["status"]) == {"ok"}
    assert any("days old, from 2024-04-14" in note for note in notes)
    assert (plain_model().backtest(records=RECORDS).table["status"] != "ok").mean() < 0.02


@pytest.mark.parametrize(
    ("tag", "value"),
    [
        *(("y", value) for value in (0, -99, -9999, 122, 100, 323.15, 0.05)),
        ("u", -9999),
        ("u", 100),
        ("T", 0),
        ("T", 353),
    ],
)
def test_a_faulty_last_reading_costs_no_more_than_its_absence(tag, value):
    model = plain_model()
    (table, notes), blank = (model.forecast(records=changed(RECORDS, tag, each)) for each in (value, np.nan))
    np.testing.assert_allclose(table[NUMBERS], blank.table[NUMBERS])
    assert set(table["status"]) == {"bad_reading"}
    assert notes[0].startswith(f"{tag} read {value:g} at {RECORDS.index[-1]}")
    assert f"last good value is from {RECORDS.index[-2]}" in notes[0]
    with pytest.raises(DataError, match=f"cannot be trusted. {tag} read"):
        model.recommend("y=50", records=changed(RECORDS, tag, value))


def test_a_fault_that_has_ended_is_flagged_for_a_while_but_stops_no_plan():
    records = changed(RECORDS, "u", -9999, slice(-3, -2))
    assert plain_model().recommend("y=50", records=records).comparison.forecasts["status"].eq("bad_reading").all()
    assert plain_model().forecast(records=changed(RECORDS, "u", -9999, slice(-30, -29))).table["status"].eq("ok").all()


@pytest.mark.parametrize("model", [plain_model, spiky_model])
@pytest.mark.parametrize("jump", [8, -8, 30])
def test_the_interval_reaches_a_surprising_but_possible_reading(model, jump):
    value = RECORDS["y"].iloc[-1] + jump
    table, notes = model().forecast(records=changed(RECORDS, "y", value))
    clean = model().forecast(records=RECORDS).table
    assert table["lower"][0] <= value <= table["upper"][0]
    assert table["lower"][0] <= clean["forecast"][0] <= table["upper"][0]
    assert set(table["status"]) == {"unconfirmed"}
    assert any(note.startswith("y ") and str(RECORDS.index[-1]) in note for note in notes)


def test_a_lasting_level_is_believed_if_another_tag_bears_it_out():
    last = slice(-30, None)
    alone = changed(RECORDS, "y", RECORDS["y"][last] + 25.3, last)
    together = changed(alone, "T", RECORDS["T"][last] + 60, last)
    for records, status in ((together, "ok"), (alone, "unconfirmed")):
        table = plain_model().forecast(records=records).table
        assert table["forecast"][0] > 65 and set(table["status"]) == {status}


def test_a_lasting_change_of_unit_is_passed_over_and_at_last_refused():
    def in_fahrenheit(rows):
        return changed(RECORDS, "y", RECORDS["y"][-rows:] * 1.8 + 32, slice(-rows, None))

    table = plain_model().forecast(records=in_fahrenheit(20)).table
    assert table["forecast"].between(46, 54).all() and set(table["status"]) == {"bad_reading"}
    with pytest.raises(DataError, match=f"Too much is missing.*last good value is from {RECORDS.index[-201]}"):
        plain_model().forecast(records=in_fahrenheit(200))
    past = plain_model().backtest(RECORDS.index[-20:-18], records=in_fahrenheit(200)).table
    assert len(past) == 24 and set(past["status"]) == {"bad_reading"}


@pytest.mark.parametrize(
    ("spoil", "status"),
    [
        (lambda values: np.nan, "missing"),
        (lambda values: values + 273.15, "bad_reading"),
        (lambda values: values.iloc[0], "frozen"),
        (lambda values: values.iloc[0] + 0.003 * np.sin(np.arange(len(values))), "frozen"),
    ],
)
def test_the_interval_widens_for_a_dead_input(spoil, status):
    records, model, tables, last = driven(), driven_model(), [], slice(-14, None)
    for stop in range(FITTED + 20, len(records) - 6, 9):
        past = changed(records[:stop], "T", spoil(records["T"][:stop][last]), last)
        table, notes = model.forecast(records, records=past)
        tables.append(table)
    assert notes[0].startswith("T ") and "last good value" in notes[0]
    scored = Backtester(model.forecaster, records).outcomes.score(pd.concat(tables))
    assert (scored["status"] == status).mean() > 0.9
    assert coverage(scored)["y"] > 0.68


def test_the_interval_widens_for_a_blank_control():
    tables = [
        plain_model().forecast(RECORDS, records=changed(RECORDS[:stop], "u", np.nan, slice(-49, None))).table
        for stop in range(FITTED + 60, len(RECORDS) - 12, 9)
    ]
    scored = Backtester(plain_model().forecaster, RECORDS).outcomes.score(pd.concat(tables))
    assert set(scored["status"]) == {"missing"} and coverage(scored)["y"] > 0.68


def test_monitoring_names_a_dead_input():
    records, last, settings = driven(), slice(-310, None), make_area().monitoring
    blank = Backtester(driven_model().forecaster, changed(records, "T", np.nan, last))
    check = check_stale(blank, blank.latest, settings)
    assert check.tags == ("T",) and f"T since {records.index[-311]}" in check.message
    jittering = changed(records, "T", 80 + 0.003 * np.sin(np.arange(310)), last)
    assert check_frozen(Backtester(driven_model().forecaster, jittering)).tags == ("T",)


@given(
    st.sampled_from(["y", "u", "T"]),
    st.sampled_from([0, -99, 58, 500.5, np.nan]),
    st.integers(1, 30),
    st.integers(0, 8),
)
def test_a_backtest_gives_what_single_forecasts_give(tag, value, length, later):
    records = changed(RECORDS, tag, value, slice(2300 - length, 2300))
    origin = records.index[2299 + later]
    single, past = (
        plain_model().forecast(at=origin, records=records),
        plain_model().backtest([origin], records=records, no_plan=True),
    )
    pd.testing.assert_frame_equal(single.table, past.table, atol=1e-3)


def test_a_plan_far_outside_the_trained_range_needs_leave():
    plan = pd.DataFrame({"u": 50.0}, RECORDS.index[-12:])
    ask = {"at": RECORDS.index[-13], "records": RECORDS}
    for refused in (lambda: plain_model().forecast(plan, **ask), lambda: plain_model().what_if("u=50", **ask)):
        with pytest.raises(DataError, match=r"u is far outside the -0\.9.*`extrapolate=True`"):
            refused()
    assert set(plain_model().forecast(plan, extrapolate=True, **ask).table["status"]) == {"extrapolated"}
    with pytest.raises(DataError, match=r"Check its unit\.$"):
        plain_model().forecast(plan * 1e306, extrapolate=True, **ask)


@pytest.mark.parametrize("rows", [1, 2, 4, 10, 40])
@pytest.mark.parametrize("spoil", [lambda T: 0 * T, lambda T: 0.01 * T, lambda T: -T, lambda T: 1.3 * T])
def test_a_fault_does_not_become_true_by_lasting(rows, spoil):
    records = changed(driven(), "T", spoil(driven()["T"][-rows:]), slice(-rows, None))
    table = driven_model().forecast(records=records).table
    blank = driven_model().forecast(records=changed(records, "T", np.nan, slice(-rows, None))).table
    assert "ok" not in set(table["status"])
    np.testing.assert_allclose(table["forecast"], blank["forecast"])


def test_faults_in_the_training_records_are_not_learnt_as_normal():
    records = RECORDS.assign(u=RECORDS["u"] + 10)
    records.iloc[300:700, 2] = 0
    records.iloc[np.random.default_rng(0).choice(2500, 80), 1] = -1
    table = split_table(make_table(records, area := make_area(**KEYS)), area).table
    assert table["u"].min() > 8.9 and table["T"].min() > 60


def test_too_short_a_history_is_flagged():
    assert set(plain_model().forecast(records=RECORDS[-3:]).table["status"]) == {"missing"}


def test_a_control_that_always_moved_is_flagged_when_it_stands_still_but_can_be_planned():
    records = RECORDS.assign(u=RECORDS["u"] + np.random.default_rng(0).normal(0, 0.01, len(RECORDS)))
    still = changed(records, "u", 0.2, slice(-10, None))
    advice = train(records[:FITTED], **KEYS).recommend("y=51", records=still)
    assert set(advice.comparison.forecasts["status"]) == {"frozen"} and "stood still" in advice.notes[0]
    assert advice.met == {"y": True}
