import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from plantcast.control.parsing import parse_spans
from plantcast.data.writing import as_text, check_output, write_csv
from plantcast.errors import ConfigError
from plantcast.utils.names import match_names


def test_names_that_a_spreadsheet_would_run_stay_text(tmp_path):
    names = ["=cmd|x", "@SUM(A1)", "-2+A1", "+150um", "% Iron"]
    write_csv(pd.DataFrame({"tag": names, "value": -1.5}), tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv")
    assert written["tag"].tolist() == ["'=cmd|x", "'@SUM(A1)", "'-2+A1", "+150um", "% Iron"]
    assert (written["value"] == -1.5).all()


def test_an_input_is_never_the_output(tmp_path):
    (tmp_path / "data.csv").write_text("time")
    with pytest.raises(ConfigError, match="would be overwritten"):
        check_output(tmp_path / "." / "data.csv", [None, tmp_path / "data.csv"])


def test_a_database_is_never_the_output(tmp_path):
    with closing(sqlite3.connect(tmp_path / "historian.db")) as database:
        database.execute("create table history (time)")
    with pytest.raises(ConfigError, match="SQLite database"):
        check_output(tmp_path / "historian.db", [])


def test_a_replaced_output_keeps_its_mode(tmp_path):
    (out := tmp_path / "out.csv").touch(0o600)
    write_csv(pd.DataFrame({"value": [1]}), out)
    assert (out.stat().st_mode & 0o777, out.read_text()) == (0o600, "value\n1\n")


def test_an_output_that_a_source_pattern_would_take_in_is_refused(tmp_path):
    with pytest.raises(ConfigError, match="part of the source"):
        check_output(tmp_path / "forecast.csv", [tmp_path / "*.csv"])
    check_output(tmp_path / "forecast.txt", [tmp_path / "*.csv"])


@pytest.mark.parametrize("name", ["=A1-FIC101", "-Q", "\N{MINUS SIGN}45 µm", "≤45 µm"])
def test_a_name_is_found_again_as_written_and_as_typed(name):
    assert match_names([name], [as_text(name)]) == {name: as_text(name)}
    assert list(parse_spans([f"{name}=3"], [name], "target")) == [name]
