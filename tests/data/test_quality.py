"""One rule for quality marks, in every layout and source."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plantcast.config import Reading
from plantcast.data.reading.readers import read_database, read_records, records_from_frame
from plantcast.errors import DataError

TIMES, VALUES, EXPECTED = ["2024-01-13", "2024-01-14", "2024-01-15"], [1.5, -5, 3], [1.5, np.nan, 3]
MARKS = {
    "words": ("Quality", ["Good", "Bad", "Good"]),
    "OPC DA": ("Quality", [192, 0, 216]),
    "OPC DA comm failure": ("Quality", [192, 24, 192]),
    "OPC DA uncertain": ("Quality", [192, 64, 192]),
    "OPC HDA": ("Quality", [448, 0x40018, 0x400C0]),
    "OPC UA": ("StatusCode", [0, 0x80050000, 0x00960000]),
    "OPC UA in hex": ("StatusCode", ["0x00000000", "0x408F0000", "0x00000000"]),
    "OPC UA names": ("StatusCode", ["Good", "BadNoCommunication", "GoodLocalOverride"]),
}
FLAGS = {name: (name, [False, True, False]) for name in ("Invalid", "IsInvalid", "NotValid", "BadQuality")}
FLAGS |= {"Valid": ("Valid", [1, 0, 1])}
LAYOUTS = {
    "long": lambda name, marks: {"Tag": "X", "Time": TIMES, "Value": VALUES, name: marks},
    "long with a status": lambda name, marks: {
        "Tag": "X",
        "Time": TIMES,
        "Value": VALUES,
        "Status": "Active",
        name: marks,
    },
    "one tag": lambda name, marks: {"Time": TIMES, "Value": VALUES, name: marks},
    "wide": lambda name, marks: {"Time": TIMES, "X": VALUES, f"X.{name}": marks, "Y": 1.5},
    "wide with values": lambda name, marks: {"Time": TIMES, "X.Value": VALUES, f"X.{name}": marks, "Y": 1.5},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_reading_that_is_not_good_is_missing_from_every_source(tmp_path, layout):
    for case, (name, marks) in (MARKS | FLAGS).items():
        frame = pd.DataFrame(LAYOUTS[layout](name, marks))
        frame.to_csv(tmp_path / "data.csv", index=False)
        with closing(sqlite3.connect(tmp_path / "data.db")) as database:
            frame.to_sql("history", database, index=False, if_exists="replace")
        for records in (
            records_from_frame(frame, Reading()),
            read_records(tmp_path / "data.csv", Reading()),
            read_database("URL", f"sqlite:///{tmp_path}/data.db", "history", None, Reading()),
        ):
            np.testing.assert_array_equal(records.values.drop(columns="Y", errors="ignore").squeeze(), EXPECTED, case)
            assert any("1 value(s) are missing" in note for note in records.notes)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_declared_marks_decide(layout):
    frame = pd.DataFrame(LAYOUTS[layout]("Quality", [3, 7, 3]))
    np.testing.assert_array_equal(records_from_frame(frame, Reading(good=["3"])).values.iloc[:, 0], EXPECTED)


def test_marks_of_no_known_convention_are_refused():
    with pytest.raises(DataError, match="`good`"):
        records_from_frame(pd.DataFrame(LAYOUTS["long"]("Quality", [3, 7, 3])), Reading())


@pytest.mark.parametrize(("code", "values", "kept"), [(24, [0, 0, 0], 0), (0, [0, 0, 0], 0), (0, VALUES, 3)])
def test_a_file_with_one_code_throughout(code, values, kept):
    frame = pd.DataFrame({"Tag": "X", "Time": TIMES, "Value": values, "Quality": code})
    assert records_from_frame(frame, Reading()).values["X"].count() == kept


def test_a_tag_s_own_name_does_not_turn_its_flag_round():
    frame = pd.DataFrame({"Time": TIMES, "Bad gas in": VALUES, "Bad gas in.Valid": [1, 0, 1]})
    np.testing.assert_array_equal(records_from_frame(frame, Reading()).values.squeeze(), EXPECTED)


def test_the_quality_of_a_product_and_the_status_of_a_pump_are_tags():
    frame = pd.DataFrame({"Time": TIMES, "Pump": VALUES, "Pump status": [1, 0, 1], "Quality": [97.1, 96.2, 98.0]})
    assert records_from_frame(frame, Reading()).values.count().tolist() == [3, 3, 3]


@given(st.sampled_from([0, 4, 24, 28, 64, 68, 84, 192, 216]), st.integers(0, 3), st.integers(0, 0x3FFF))
def test_only_two_bits_of_an_opc_da_code_count(status, limit, flags):
    frame = pd.DataFrame(LAYOUTS["long"]("Quality", [192, flags << 8 | status | limit, 192]))
    assert records_from_frame(frame, Reading()).values["X"].count() == 2 + (status >= 192)
