from copy import deepcopy

import numpy as np
import pandas as pd
import pytest

from plantcast.simulation.operators import MOVE_RULES
from plantcast.simulation.precipitation import HYDRATE_PER_ALUMINA, NOMINAL, SIZE_TAGS, PrecipitationArea


def run(area, days, **moves):
    inputs = NOMINAL | {tag: NOMINAL[tag] + move for tag, move in moves.items()}
    return pd.DataFrame([area.advance(inputs) for _ in range(days)])


@pytest.fixture(scope="module")
def settled():
    area = PrecipitationArea(trains=1)
    run(area, 500)
    return area


def response(area, days, **moves):
    return run(deepcopy(area), days, **moves) - run(deepcopy(area), days)


def test_size_oscillates_by_itself_about_every_four_months(settled):
    f45 = run(deepcopy(settled), 720)["F45"]
    peaks = f45.index[(f45 > f45.shift(1)) & (f45 > f45.shift(-1))]
    assert 105 < np.diff(peaks).mean() < 135
    assert 10 < np.ptp(f45[-240:]) < 20


def test_size_fractions_are_cumulative(settled):
    sizes = run(deepcopy(settled), 120)[list(SIZE_TAGS)]
    sizes["F150"] = 100 - sizes["F150"]
    assert (np.diff(sizes, prepend=0, append=100) > 0).all()


@pytest.mark.parametrize(("tag", "move"), [("Q", 10), ("T1", 2), ("Tn", 2), ("Cs", -50), ("A", 6)])
def test_spent_liquor_is_richer_within_days(settled, tag, move):
    assert response(settled, 5, **{tag: move})["AC"].iloc[-1] > 0.001


def test_a_hotter_first_tank_coarsens_the_seed_over_weeks(settled):
    f45 = response(settled, 60, T1=2)["F45"]
    assert abs(f45[0]) < 0.3
    assert (f45[20:] < -1).all()


@pytest.mark.parametrize(("tag", "move"), [("Q", 10), ("Tn", -2), ("Cs", -50)])
def test_more_supersaturation_breeds_more_nuclei(settled, tag, move):
    assert response(settled, 5, **{tag: move})["F5"].iloc[-1] > 0


def test_alumina_is_conserved(settled):
    def held(area):
        return np.mean(area.alumina) + area.solids.sum() / HYDRATE_PER_ALUMINA

    area = deepcopy(settled)
    for flow, solids in [(110, 850), (130, 750), (120, 800)] * 5:
        before = held(area)
        area.advance(NOMINAL | {"Q": flow, "Cs": solids})
        left_behind = 24 * flow / area.volume_m3 * (NOMINAL["A"] - area.alumina[-1])
        assert held(area) - before == pytest.approx(left_behind - area.product / HYDRATE_PER_ALUMINA)


def test_fine_seed_from_another_area_makes_this_one_finer(settled):
    source, fed, alone = (deepcopy(settled) for _ in range(3))
    source.solids[18:] = 0
    assert fed.advance(NOMINAL, 5.0, source)["F45"] > alone.advance(NOMINAL)["F45"] + 1


def test_feedback_within_the_operators_reach_damps_the_swing(settled):
    area, reach, move, f45 = deepcopy(settled), MOVE_RULES["T1"].max_move, 0.0, []
    for _ in range(400):
        outputs = area.advance(NOMINAL | {"T1": NOMINAL["T1"] + move})
        move = np.clip(2 * (outputs["F30"] - 9), -reach, reach)
        f45.append(outputs["F45"])
    assert np.std(f45[160:]) < run(deepcopy(settled), 240)["F45"].std() / 4
