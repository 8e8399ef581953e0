import numpy as np
import pandas as pd
import pytest

import loops
from loops import HORIZON, identified, make, response_error
from plantcast.config import Area
from plantcast.config.section import validated
from plantcast.data.reading import records_from_frame
from plantcast.data.table import build_table
from plantcast.errors import ConfigError, ModelError
from plants import KEYS, make_area, train

OPERATOR = make(loops.operator)  # a gain of 1.5, a time constant of 5 steps and a dead time of 3
LOOP = {"set_point": "sp", "output": "u", "mode": "mode"}


def declaring(response, case=OPERATOR):
    return identified(case, responses={"u": {"y": response}})


def test_true_knowledge_narrows_the_band_and_is_not_contradicted():
    free, told = identified(OPERATOR), declaring({"sign": "positive", "gain": [1.45, 1.55], "dead_time": "3h"})
    assert 1.45 <= told.lower[-1] < told.upper[-1] <= 1.55
    assert told.upper[-1] - told.lower[-1] < (free.upper[-1] - free.lower[-1]) / 2
    assert not told.curve[:3].any()
    assert response_error(told.curve, OPERATOR.response) < 0.1
    assert not told.contradictions


@pytest.mark.parametrize(
    ("response", "said", "followed"),
    [
        ("negative", "a negative gain", lambda curve: curve[-1] <= 0),
        ("none", "no effect", lambda curve: not curve.any()),
        ({"gain": [3, 4]}, "a gain of 3 to 4", lambda curve: 3 <= curve[-1] <= 4 and curve[HORIZON] > 2.3),
        ({"dead_time": "10h"}, "a dead time of 10h", lambda curve: not curve[:10].any()),
    ],
)
def test_records_that_contradict_the_plant_file_are_reported(response, said, followed):
    found = declaring(response)
    (text,) = found.contradictions
    assert f"For y and u, the plant file declares {said}, but the records show" in text
    assert followed(found.curve)


def test_a_response_that_is_declared_in_full_needs_no_records():
    case = make(loops.fixed_law)
    assert declaring({"gain": [1.2, 1.8]}, case).stats.unidentifiable_reason
    found = declaring({"gain": [1.2, 1.8], "dead_time": "3h", "time_constant": "5h"}, case)
    assert found.stats.unidentifiable_reason is None
    assert response_error(found.curve, case.response) < 0.05
    assert [found.lower[-1], found.upper[-1]] == pytest.approx([1.23, 1.77], abs=0.01)


def fast_loop_with_time_in_manual():
    """Means of ten scans. In automatic, cause and effect share each record."""
    random, rows = np.random.default_rng(0), 6000
    manual, pi = np.arange(10 * rows) % 15_000 >= 13_000, loops.Pi(0.5, 5)
    moves, disturbance = loops.steps(random, rows, 12, 0.6).repeat(10), loops.drift(random, 10 * rows, 0.998, 0.05)
    u, y = loops.simulate(loops.Lag(2.0, 5), lambda t, u, y: moves[t] if manual[t] else pi(-y[t]), disturbance)
    u, y, response = (each.reshape(-1, 10).mean(axis=1) for each in (u, y, loops.response(loops.Lag(2.0, 5))))
    return loops.Case(loops.table(u=u, y=y).assign(sp=20.0, mode=1.0 - manual[::10]), response)


def test_time_in_manual_counts_as_a_test():
    case = fast_loop_with_time_in_manual()
    assert identified(case._replace(records=case.records[["u", "y"]])).stats.unidentifiable_reason
    assert response_error(identified(case, loops={"TIC": LOOP}).curve, case.response) < 0.1


def test_a_set_point_can_be_the_control():
    random, rows = np.random.default_rng(0), 3000
    manual, wanted, moves = (
        np.arange(rows) % 600 > 450,
        loops.steps(random, rows, 40, 1),
        loops.steps(random, rows, 9, 1),
    )
    pi, closed = loops.Pi(0.4, 6), loops.Pi(0.4, 6)

    def law(t, u, y):
        return moves[t] if manual[t] else pi(wanted[t] - y[t])

    u, y = loops.simulate(loops.Lag(1.5, 5, 1), law, loops.upset(random, rows))
    true = loops.simulate(loops.Lag(1.5, 5, 1), lambda t, u, y: closed(1 - y[t]), np.zeros(99))[1][1:]
    records = loops.table(sp=np.where(manual, y, wanted), u=u, y=y).assign(mode=np.where(manual, 0.0, 1.0))
    model = train(records, targets=["y"], controls=["sp"], horizon=HORIZON, loops={"TIC": LOOP}, search={"trials": 1})

    forecasts = model.what_if(["sp=+1"], records=records[:2800]).forecasts["forecast"].to_numpy()
    assert response_error(forecasts[HORIZON:] - forecasts[:HORIZON], true) < 0.15
    with pytest.raises(ModelError, match="mode shows its loop in manual"):
        model.what_if(["sp=+1"], records=records)


def test_modes_are_read_from_words():
    frame = OPERATOR.records[:4].assign(SP=20.0, Mode=["Auto", "MAN", "hand", "cas"])
    area = make_area(targets=["y"], controls=["u"], loops={"TIC": LOOP | {"manual": ["man", "Hand"]}})
    assert build_table(area, records_from_frame(frame, area.reading)).values["mode"].tolist() == [1, 0, 0, 1]
    with pytest.raises(ConfigError, match="mode never reads a mode of loop TIC"):
        build_table(area, records_from_frame(frame.assign(Mode=pd.Series("Ein", frame.index)), area.reading))


def test_a_mode_that_never_reads_manual_is_reported():
    case = OPERATOR._replace(records=OPERATOR.records.assign(sp=20.0, mode=np.arange(6000) % 2 + 8.0))
    assert "mode never reads MAN" in identified(case, loops={"TIC": LOOP}).contradictions[0]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"responses": {"valv": {"level": "none"}}}, "'valv', which is not among the controls.*valve"),
        ({"responses": {"valve": {"feed": "none"}}}, "'feed', which is not among the targets"),
        ({"responses": {"valve": {"level": {"gain": [2, 1]}}}}, r"gain is \[lowest, highest\]"),
        ({"responses": {"valve": {"level": {"gain": [1, 2], "sign": "negative"}}}}, "outside its sign"),
        ({"responses": {"valve": {"level": {"dead_time": 3}}}}, "write it as 45min"),
        ({"responses": {"valve": {"level": {"time_constant": "3h"}}}}, "needs a `gain`"),
        ({"loops": {"LIC": {"set_point": "sp", "output": "op"}}}, "either the set point or the output of loop LIC"),
        ({"tags": {"level": {"feedback": True}}}, "'level', which is not among the controls"),
    ],
)
def test_a_mistake_in_what_is_declared_is_named(keys, message):
    with pytest.raises(ConfigError, match=message):
        validated(Area, KEYS | keys)
