import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from plantcast.config import TagRules
from plantcast.control.recommend import RecommendOptions, recommend
from plantcast.errors import ConfigError, DataError, ModelError
from plantcast.forecaster.context import ForecastContext
from plants import as_model, fit, tank

RECORDS = tank()[:800].astype(float)
PRESENT = RECORDS["valve"].iloc[-1]


def advise(fitted, *goals, rules=None, records=RECORDS, known=None, **options):
    return recommend(
        ForecastContext.of(fitted[0], records), RecommendOptions(goals=goals, **options), rules or {}, known
    )


def test_it_finds_the_setting_that_meets_a_goal(fitted):
    result = advise(fitted, "level=110")
    assert result.met == {"level": True} and result.notes == []
    np.testing.assert_allclose(result.plan["valve"], 55, atol=1)


def test_a_goal_that_holding_meets_moves_nothing(fitted):
    assert (advise(fitted, "level=0..1000").plan["valve"] == PRESENT).all()


def test_a_goal_out_of_reach_is_named_and_the_plan_stays_in_the_trained_range(fitted):
    result = advise(fitted, "level=190")
    assert result.met == {"level": False} and "out of reach" in result.notes[0]
    assert 78 < result.plan["valve"].max() <= RECORDS["valve"].max()
    beyond = advise(fitted, "level=190", extrapolate=True)
    assert beyond.plan["valve"].max() > 90 and any("trained on" in note for note in beyond.notes)


def test_a_goal_that_is_traded_away_is_not_called_out_of_reach(fitted):
    result = advise(fitted, "level=110", move_cost=1000)
    assert (result.plan["valve"] == PRESENT).all() and "cost of movement" in result.notes[0]


@settings(max_examples=25)
@given(st.floats(0, 250), st.floats(20, 70), st.floats(0, 30), st.floats(0.01, 40), st.booleans())
def test_no_plan_breaks_a_limit_or_a_rate(fitted, goal, low, width, rate, in_plant_file):
    high = low + width + 1e-3
    given = {"limits": f"valve={low!r}..{high!r}", "rates": f"valve={rate!r}"}
    options = {"rules": {"VALVE": TagRules(limits=(low, high), rate=rate)}} if in_plant_file else given
    plan = advise(fitted, f"level={goal!r}", **options).plan["valve"].to_numpy()
    assert np.abs(np.diff(plan, prepend=PRESENT)).max() <= rate + 1e-9
    furthest = rate * np.arange(1, len(plan) + 1)  # from outside its limits, it enters them as fast as it may
    assert (plan >= np.minimum(low, PRESENT + furthest) - 1e-6).all()
    assert (plan <= np.maximum(high, PRESENT - furthest) + 1e-6).all()


@pytest.mark.parametrize(
    ("goal", "options", "words"),
    [
        ("feed=3", {}, "no target 'feed'"),
        ("level=3", {"limits": "level=3"}, "no control 'level'"),
        ("level=3", {"weights": "purity=3"}, "no goal for 'purity'"),
        ("level=3", {"limits": "valve=200", "rules": {"valve": TagRules(limits=(0, 100))}}, "outside its limits"),
    ],
)
def test_a_wrong_wish_is_told_why(fitted, goal, options, words):
    with pytest.raises(ConfigError, match=words):
        advise(fitted, goal, **options)


@pytest.fixture(scope="module")
def loop():
    """`heat` is set freely, `trim` only by feedback, `idle` twice in all; `fan` and `rain` do nothing."""
    random, rows = np.random.default_rng(0), 1200
    heat, fan, rain = np.repeat(random.uniform(20, 80, (3, rows // 8)), 8, axis=1)
    push = 0.05 * heat + lfilter([1], [1, -0.7], random.normal(0, 0.15, rows))
    y, trim = np.zeros((2, rows))
    for row in range(1, rows):
        trim[row] = -0.5 * y[row - 1]
        y[row] = 0.6 * y[row - 1] + push[row - 1] + 0.3 * trim[row - 1]
    idle = np.where((np.arange(rows) // 400) == 1, 6.0, 5.0)
    columns = {"y": y, "heat": heat, "trim": trim, "idle": idle, "fan": fan, "rain": rain}
    records = pd.DataFrame(columns, tank(rows).index)
    keys = {"targets": ["y"], "controls": ["heat", "trim", "idle", "fan"], "known": ["rain"], "search": {"trials": 1}}
    return fit(records, **keys), records


def test_a_control_whose_effect_the_records_cannot_show_is_named_and_left_alone(loop):
    fitted, records = loop
    result = advise(fitted, "y=3.5", records=records)
    notes = " ".join(result.notes)
    assert "effect of trim: it was only ever moved by a fixed law, in answer to y" in notes
    assert "effect of idle: it barely moved" in notes
    assert "no effect of fan" in notes and "run as usual: rain" in notes and "heat" not in notes
    assert (result.plan != records[list(result.plan)].iloc[-1]).any().to_dict() == {
        "heat": True, "trim": False, "idle": False, "fan": False,
    }  # fmt: skip
    with pytest.raises(ModelError, match="trim cannot be moved"):
        advise(fitted, "y=3.5", records=records, controls="trim")
    # With the loop on `trim` closed, as no plan can open it
    assert as_model(fitted[0]).responses().table["gain"][0] == pytest.approx(0.05 / 0.55, rel=0.15)


def test_a_recommended_plan_is_a_plan_file_but_a_partial_or_misspelt_one_is_not(loop):
    fitted, records = loop
    result, context = advise(fitted, "y=3.5", records=records), ForecastContext.of(fitted[0], records)
    table, notes = context.forecast(result.plan)
    assert table["forecast"].tolist() == result.comparison.forecasts.query("plan != 'hold'")["forecast"].tolist()
    assert "rain" in notes[0]
    for plan in (result.plan.drop(columns="fan"), result.plan.assign(rian=50.0)):
        with pytest.raises(DataError, match=r"The plan lacks fan|not among the numeric columns of the plan"):
            context.forecast(plan)


def test_a_very_distant_goal_still_moves_the_plan(fitted):
    assert advise(fitted, "level>=1e7").plan["valve"].max() > 78


def test_a_faulty_reading_does_not_hide_feedback_and_known_tags_may_be_given_in_part(loop):
    records = loop[1].assign(idle=5.0)
    records.loc[records.index[500], "trim"] = 500
    fitted = fit(records, targets=["y"], controls=["heat", "trim", "idle"], known=["rain", "fan"], search={"trials": 1})
    assert "in answer to y" in fitted[0].controls["trim"].unidentifiable_reason
    known = tank(1206)[1200:].assign(rain=50.0)[["rain"]]
    result = advise(fitted, "y=3.5", records=records.assign(idle=7.0), controls=["heat"], known=known)
    assert (result.plan["idle"] == 7).all() and "hold their last values: fan" in " ".join(result.notes)
