import pandas as pd
import pytest

from plantcast.config import Reading
from plantcast.data.missing_codes import find_codes
from plantcast.data.reading import read_records
from plants import SHARED

pytestmark = pytest.mark.skipif(
    not (SHARED / "exports").is_dir(), reason="the real exports in ../shared are not in the repository"
)


def read(name, **options):
    return read_records(SHARED / "exports" / name, Reading(**options)).values


def test_bad_cells_and_day_first_dates():
    values = read("wwtp_201301_bad_cells.txt.gz")
    assert values.shape == (8640, 48)
    assert values.isna().all().sum() == 18
    assert values.index.equals(pd.date_range("2013-01-01 00:05", "2013-01-31", freq="5min"))


def test_date_and_time_apart_and_a_missing_value_code():
    values = read("AirQualityUCI.csv")
    assert values.index.equals(pd.date_range("2004-03-10 18:00", periods=9357, freq="h"))
    assert (values.shape[1], values["CO(GT)"].iloc[0]) == (13, 2.6)
    assert find_codes(values) == dict.fromkeys(values.columns, (-200,))


def test_long_format():
    values = read("wincc_MainArchive0.csv")
    assert sorted(values.columns) == [f"Tag{number}" for number in range(1, 8)]
    assert values.loc["2023-02-10 17:45:20", "Tag4"] == 1693
    assert values.count().sum() == 459


def test_tables_side_by_side():
    hourly, daily = (tag.dropna() for _, tag in read("pi_datalink_uiowa_solar.csv.gz").items())
    assert hourly.index[:25].equals(pd.date_range("2011-05-14", periods=25, freq="h"))
    assert daily.index.equals(daily.index.normalize())
    assert daily["2011-05-15"].item() == 118.0105122


def test_a_workbook_with_two_header_rows():
    values = read("szorb_325_samples.xlsx")
    assert values.shape == (325, 369)
    assert values.index[[0, -1]].strftime("%F").tolist() == ["2017-04-17", "2020-05-26"]
    assert values["S-ZORB.CAL_H2.PV"].iloc[-1] == pytest.approx(0.276318, abs=1e-6)
    assert values["产品性质 辛烷值RON"].iloc[-1] == 89.22


def test_spaces_round_names():
    values = read("openmv_distillation_tower.csv", time="date")
    assert values.shape == (253, 27)
    assert values.index[[0, -1]].strftime("%F").tolist() == ["2000-08-21", "2003-02-04"]


SMALL = {  # rows, tags, and the first tag's mean
    "cems.csv": (24, 4, 79.2167),
    "details_sheet.xlsx": (24, 2, 12.5),
    "device_rows_above_names.csv": (24, 3, 79.2167),
    "device_rows_same_units.csv": (24, 3, 79.2167),
    "entity_state_two_sensors.csv": (48, 2, 79.2167),
    "german_month.csv": (24, 2, 79.2167),
    "grafana_scaled_units.csv": (24, 2, 1003.5),
    "grafana_units.csv": (24, 2, 79.2167),
    "influx_annotated.csv": (24, 1, 79.2167),
    "influx_two_key_columns.csv": (12, 4, 79.8042),
    "lab_same_name_two_bases.csv": (12, 4, 7.275),
    "long_subsecond_repeats.csv": (24, 2, 79.2167),
    "recorder_min_max.txt": (24, 4, 79.2167),
    "title_taken_as_header.csv": (24, 4, 79.2167),
    "title_taken_as_header.xlsx": (24, 4, 79.2167),
    "wonderware.csv": (24, 2, 79.2167),
    "year_month_day_hour.csv": (24, 3, 12.5),
    "yyyymmdd_hhmmss.txt": (24, 2, 79.2167),
    "zipped.zip": (24, 2, 79.2167),
}


@pytest.mark.parametrize("name", SMALL)
def test_small_exports(name):
    values = read(f"small/{name}")
    assert (*values.shape, values.iloc[:, 0].mean()) == pytest.approx(SMALL[name], abs=1e-4)
