import pandas as pd
import pytest

from plantcast.data.writing import check_output, write_csv
from plantcast.errors import ConfigError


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
