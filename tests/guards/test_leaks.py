"""Columns that hold the future of a target which no model can forecast much better than persistence."""

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import CubicSpline, PchipInterpolator
from scipy.signal import lfilter

from guard_plants import KEYS, hours
from plantcast.errors import DataError
from plants import make_area, make_table, tank, train

ROWS = np.arange(2500)
Y = 50 + lfilter([1], [1, -0.97], np.random.default_rng(0).normal(size=len(ROWS)))
SAMPLED = ROWS[3::8]
AREA = KEYS | {"controls": [], "horizon": 8}


def records(**columns):
    return pd.DataFrame({"y": Y} | columns, hours(len(ROWS))).round(4)


def spline(rows, kind=CubicSpline):
    return kind(rows, Y[rows])(ROWS.clip(rows[0], rows[-1]))


@pytest.mark.parametrize(
    ("leaky", "keys", "note"),
    [
        (records(y=spline(SAMPLED)), {}, "interpolated between samples"),
        (records(lab=np.interp(ROWS, SAMPLED, Y[SAMPLED])), {}, "interpolated between samples"),
        (records(shift=pd.Series(Y).groupby(ROWS // 8).transform("mean").to_numpy()), {}, "average of y over 8 steps"),
        (records(y_ppm=10 * Y), {"horizon": 4, "tags": {"y": {"delay": "12h"}}}, "y_ppm is a copy of y"),
        (records(lab=spline(SAMPLED).round(2)), {}, "interpolated between samples"),
        (records(y_ppm=(10 * Y).round()), {"horizon": 4, "tags": {"y": {"delay": "12h"}}}, "y_ppm is a copy of y"),
    ],
    ids=["spline", "linear", "average", "copy", "rounded spline", "rounded copy"],
)
def test_a_leak_is_removed_before_training(leaky, keys, note):
    assert note in " ".join(make_table(leaky, make_area(**AREA | keys)).notes)
    # With no leaky tag, the late target scores 0.83.
    assert train(leaky, **AREA | keys).scores["test_relative_mae"] > 0.8


@pytest.mark.parametrize("kind", [CubicSpline, PchipInterpolator])
@pytest.mark.parametrize("period", [6, 8, 24])
def test_only_the_samples_of_a_spline_are_kept(kind, period):
    kept = make_table(records(lab=spline(ROWS[3::period], kind)), make_area(**AREA)).values["lab"].notna()
    assert np.flatnonzero(kept).tolist() == ROWS[3::period].tolist()


def test_a_spline_between_irregular_samples_stops_training_and_names_the_keys():
    irregular = np.cumsum(np.random.default_rng(1).integers(7, 16, 220))
    with pytest.raises(DataError, match=r"lab is a spline between irregular samples.*`ignore`"):
        make_table(records(lab=spline(irregular)), make_area(**AREA))


def test_honest_columns_are_left_alone():
    random, held = np.random.default_rng(2), Y[ROWS // 8 * 8]
    moves = random.normal(size=len(ROWS))[ROWS // 10]
    honest = records(
        last_sample=held,
        last_shift=pd.Series(Y).groupby(ROWS // 8).transform("mean").shift(8).to_numpy(),
        tracking=held + random.normal(0, 0.3, len(ROWS)),
        season=np.sin(ROWS / 40),
        u=moves,
        smooth=lfilter([0.02], [1, -1.7, 0.72], moves),
    )
    schema = make_table(honest, make_area(**AREA | {"controls": ["u"]})).schema
    assert not schema.waits and not schema.interpolated
    assert not make_table(tank()).schema.waits
