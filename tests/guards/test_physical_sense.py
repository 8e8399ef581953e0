import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import plantcast
from guard_plants import FITTED, KEYS, hours, plain
from plantcast.data.expressions import evaluate
from plantcast.errors import ConfigError, DataError
from plants import QUICK, make_area, make_table, train

RANDOM = np.random.default_rng(3)
WANDER = lfilter([1], [1, -0.95], RANDOM.normal(size=2500))


def test_a_share_stays_between_zero_and_a_hundred():
    records = pd.DataFrame({"y": np.maximum(WANDER + 2, 0), "purity": np.minimum(WANDER + 97, 100)}, hours(2500))
    table = (
        train(records[:FITTED], **KEYS | {"targets": ["y", "purity"], "controls": []}).backtest(records=records).table
    )
    assert table["lower"].min() == 0 and table["upper"].max() == 100


def test_a_logarithm_suits_an_impurity_that_spans_decades():
    records = plain().assign(y=lambda each: np.exp(2 * (each["y"] - 50) + 0.05 * WANDER))
    model = train(records[:FITTED], **KEYS, tags={"y": {"transform": "log"}})
    table = model.backtest(records=records).table
    ratios = table["forecast"] / records["y"].reindex(table["time"]).to_numpy()
    assert np.abs(np.log(ratios)).median() < 0.25 and table["lower"].min() > 0
    assert model.summary.test_forecasts["actual"].median() == pytest.approx(records["y"][1700:FITTED].median(), rel=0.3)
    advice = model.recommend("y=2", records=records)
    assert advice.met["y"] and advice.comparison.forecasts["forecast"].iloc[-1] == pytest.approx(2, rel=0.15)


def test_a_derived_tag_can_be_a_target_and_waits_for_its_parts():
    records = plain().rename(columns={"T": "feed rate"})
    keys = {"targets": ["ratio"], "derived": {"ratio": "y / `feed rate`"}, "tags": {"y": {"delay": "2h"}}}
    model = train(records[:FITTED], **KEYS | keys)
    assert model.schema.delays[0] == 2 and "ratio" not in model.schema.source_tags
    expected = records["y"].iloc[-1] / records["feed rate"].iloc[-1]
    assert model.forecast(records=records).table["forecast"][0] == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("a / b", [0.5, np.nan, np.nan]),
        ("-a + 2 * `b` ** 2", [7, -2, np.nan]),
        ("1 < a <= 2 or not b > 0", [0, 1, np.nan]),
        ("max(a, FI.101)", [5, 5, 5]),
    ],
)
def test_formulas(formula, expected):
    table = pd.DataFrame({"a": [1.0, 2, 3], "b": [2, 0, np.nan], "FI.101": 5.0})
    np.testing.assert_array_equal(evaluate(formula, table, "it"), expected)


@pytest.mark.parametrize(
    "formula", ["y +", "open(y)", "y[0]", "(y).real", "[y for y in y]", "'text' * y", "2 + 2", "y; y"]
)
def test_a_formula_is_only_arithmetic(formula):
    with pytest.raises(ConfigError, match=r"`derived\.z`"):
        make_table(plain(), make_area(**KEYS, derived={"z": formula}))


@pytest.fixture(scope="module")
def graded():
    grade = np.array(["Heavy", "light", "Mid"])[RANDOM.integers(0, 3, 2500)[np.arange(2500) // 30]]
    mode = np.where(np.arange(2500) // 70 % 2, "wash", "make")
    records = plain().assign(grade=grade, mode=mode, comment=[f"note {row}" for row in range(2500)])
    records["y"] += 3.0 * (np.roll(grade, 1) == "light") + 1.0 * (np.roll(mode, 4) == "wash")
    return records, plantcast.fit(records[:FITTED], **KEYS | QUICK, known=["grade"], progress=False)


def test_text_tags_are_inputs(graded, tmp_path):
    records, model = graded
    assert model.schema.known == ("grade=Heavy", "grade=Mid", "grade=light")
    assert set(model.schema.source_tags) == {"y", "u", "T", "grade", "mode"}
    model.save(tmp_path)
    ask, ends = {"at": records.index[-13], "records": records[-25:]}, {}
    for word in ("HEAVY", "Light"):
        plan = pd.DataFrame({"u": 0.0, "grade": word}, records.index[-12:])
        ends[word] = plantcast.load(tmp_path).forecast(plan, **ask).table["forecast"].iloc[-1]
    assert ends["Light"] - ends["HEAVY"] == pytest.approx(3, abs=0.4)
    summary = model.what_if(["grade=heavy", "grade = light@2"], records=records).summary()
    assert np.diff(summary["end"])[-1] == pytest.approx(3, abs=0.4)


def test_a_word_that_is_new_is_refused_in_a_plan_and_flagged_in_the_records(graded):
    records, model = graded
    with pytest.raises(DataError, match="grade is none of the words in training: Heavy, Mid, light"):
        model.forecast(records[["u"]].assign(grade="Extra"), at=records.index[-13], records=records)
    table, notes = model.forecast(
        records=records.assign(grade=records["grade"].mask(records.index > "2024-04-13", "Extra"))
    )
    assert set(table["status"]) != {"ok"} and "grade" in notes[0]


@pytest.mark.parametrize("horizon", [1, 7])
def test_a_sparse_target_trains_with_no_control_and_a_short_horizon(horizon):
    records = plain().assign(y=lambda each: (each["T"] / 2).where(np.arange(2500) % 8 == 0))
    assert train(records, **KEYS | {"controls": [], "horizon": horizon}).scores["test_relative_mae"] < 1
