import io
import zipfile
from datetime import date, datetime, time

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plantcast.config import Reading
from plantcast.data.reading import Records, join_records, read_records, workbook
from plantcast.errors import DataError

TIMES = pd.DatetimeIndex(["2024-01-13 00:00", "2024-01-13 06:30"], name="time").as_unit("us")
EXPECTED = pd.DataFrame({"a": [1.5, 2], "b": [3, np.nan]}, TIMES)
ONE, TWO = "2024-01-13 00:00", "2024-01-13 06:30"


def book(**sheets):
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(file)
    return file.getvalue()


def long(header, good, bad):
    return f"{header}\na,{ONE},1.5,{good}\na,{TWO},2,{good}\nb,{ONE},3,{good}\nb,{TWO},0,{bad}\n"


LAYOUTS = {
    "any name for the time": f"Report\n样本,a,b\n{ONE},1.5,3\n{TWO},2,\n",
    "time last": f"a,b,when\n1.5,3,{ONE}\n2,,{TWO}\n",
    "date and time apart": "Date;Time;a;b\n13/01/2024;00.00.00;1,5;3\n13/01/2024;06.30.00;2;\n",
    "time before date": "Uhr,Tag,a,b\n12:00 AM,1/13/2024,1.5,3\n6:30 AM,1/13/2024,2,\n",
    "midnight in the date": f"date,time,a,b\n{ONE},00:00,1.5,3\n{ONE},06:30,2,\n",
    "serial days": "Timestamp,a,b\n45304,1.5,3\n45304.2708333,2,\n",
    "unix seconds": "Exported,2024-02-01\nts,a,b\n1705104000,1.5,3\n1705127400,2,\n",
    "side by side": f"Date,a,,Date,b\n{ONE},1.5,,{ONE},3\n{TWO},2,,,\n",
    "side by side under headings": f"a,,b,\nTime,,Time,\n{TWO},2,{ONE},3\n{ONE},1.5,,\n",
    "time and value in turns": f"Time a,a,Time b,b\n{TWO},2,{ONE},3\n{ONE},1.5,,\n",
    "wide with quality": f"time,a,b,b.Quality\n{ONE},1.5,3,Good\n{TWO},2,0,Bad\n",
    "dates as digits": book(data=[["time", "a", "b"], [20240113000000, 1.5, 3], [20240113063000, 2]]),
    "long with words": long("tag,time,value,quality", "Good", "Bad"),
    "long with OPC codes": long("TagName,DateTime,Value,OPCQuality", 192, 24),
    "long with a flag": long("VarName,TimeString,VarValue,Validity", 1, 0) + f"$RT_OFF$,{TWO},0,2\n",
    "long in any language": f"Aika,Mittaus,Arvo\n{ONE},a,1.5\n{ONE},b,3\n{TWO},a,2\n{TWO},b,Bad\n",
    "long lab results": f"Sampled,Test,Measured\n{ONE},a,1.5\n{TWO},a,2\n{ONE},b,3\n",
    "long with units": f"time,tag,unit,value\n{ONE},a,kg,1.5\n{ONE},b,m,3\n{TWO},a,kg,2\n",
    "workbook": book(data=[["Note"], [], ["time", "a", "b"], [date(2024, 1, 13), 1.5, 3], [TIMES[1], "2", "Bad"]]),
    "workbook with date and time apart": book(
        data=[["Date", "Time", "a", "b"], [date(2024, 1, 13), time(0), 1.5, 3], ["2024/1/13", time(6, 30), 2]]
    ),
    "workbook with a sheet a tag": book(
        notes=[["Exported by the lab"]], one=[["time", "a"], [ONE, 1.5], [TWO, 2]], two=[["time", "b"], [45304, 3]]
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_table(read, layout):
    pd.testing.assert_frame_equal(read(LAYOUTS[layout]).values, EXPECTED)


@pytest.mark.parametrize("name", ["date", "time"])
def test_either_half_may_be_named_as_the_time(read, name):
    assert read(LAYOUTS["date and time apart"], time=name).values.index.equals(TIMES)


def test_a_second_date_and_a_duration_do_not_change_the_times(read):
    records = read("sampled,down,a,approved,b\n2024-01-13,02:30,1,2024-01-20,2\n2024-01-14,00:10,3,2024-01-21,4\n")
    assert records.values.index.strftime("%d %H").tolist() == ["13 00", "14 00"]
    assert records.text_tags == ("down", "approved")


def test_a_word_column_in_a_wide_table_is_no_tag_name(read):
    assert read(f"time,grade,a\n{ONE},x,1\n{TWO},y,2\n").values["a"].tolist() == [1, 2]


def test_an_hour_column_completes_the_date(read):
    assert read("Date,Hour,a\n2024-01-13,7,1\n2024-01-13,8,2\n").values.index.hour.tolist() == [7, 8]


def test_ratios_under_a_title_are_not_units(read):
    assert read(f"Report,of,plant\ntime,C/N,A/C\n{ONE},1,2\n").values.columns.tolist() == ["C/N", "A/C"]


def test_wide_tags_may_be_called_sensor_and_value(read):
    assert read(f"time,sensor,value\n{ONE},1,2\n").values.iloc[0].to_dict() == {"sensor": 1, "value": 2}


@pytest.mark.parametrize("header", ["time,Feed,,Product,\n,S,RON,S,RON\n", ",Feed,,Product,\ntime,S,RON,S,RON\n"])
def test_headings_over_several_columns_join_the_names(read, header):
    values = read(f"{header}{ONE},1,2,3,4\n").values
    assert values.iloc[0].to_dict() == {"Feed S": 1, "Feed RON": 2, "Product S": 3, "Product RON": 4}


@pytest.mark.parametrize(
    ("name", "encoding", "declared"),
    [("Давление пара", "cp1251", None), ("反应器温度", "gbk", None), ("Sıcaklık", "cp1254", "cp1254")],  # noqa: RUF001
)
def test_code_pages(read, name, encoding, declared):
    assert read(f"time;{name}\n{ONE};1\n".encode(encoding), encoding=declared).values.columns.tolist() == [name]


def test_unknown_quality_codes_are_asked_about(read):
    text = long("tag,time,value,status", 3, 7)
    with pytest.raises(DataError, match="`good`"):
        read(text)
    pd.testing.assert_frame_equal(read(text, good=("3",)).values, EXPECTED)


def test_a_long_table_with_two_keys_is_not_averaged(read):
    rows = [f"{ONE},{place},{tag},{value}\n" for value, (place, tag) in enumerate(["xa", "xb", "ya", "yb"])]
    values = read("time,place,tag,value\n" + "".join(rows)).values
    assert values.iloc[0].to_dict() == {"x a": 0, "x b": 1, "y a": 2, "y b": 3}


def test_each_long_tag_passes_the_repeated_hour_in_its_own_order(read):
    rows = [f"{tag},2023-10-29 0{hour}:00,{row}\n" for tag in "ab" for row, hour in enumerate((1, 2, 2, 3))]
    values = read("tag,time,value\n" + "".join(rows), timezone="Europe/Berlin").values
    assert values.tz_convert("UTC").index.hour.tolist() == [23, 0, 1, 2]
    assert values["a"].tolist() == values["b"].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(("serial", "day"), [(45332.5, "2024-02-10"), (45567.5, "2024-10-02")])
def test_a_numeric_time_settles_day_and_month(read, serial, day):
    assert str(read(f"Stamp,a,Time_ms\n2/10/2024 12:00,1,{serial * 1e6}\n").values.index[0].date()) == day


def test_monthly_files_join_and_settle_each_others_dates(tmp_path):
    folder = tmp_path / "area [6]"
    folder.mkdir()
    (folder / "01.csv").write_text("time,a\n31/01/2024,1\n01/02/2024,2\n")
    (folder / "02.csv").write_text("time,b,A\n01/02/2024,5,2\n02/02/2024,6,3\n")
    values = read_records(folder / "*.csv", Reading()).values
    assert values.index.equals(pd.date_range("2024-01-31", periods=3))
    np.testing.assert_equal(values[["a", "b"]].to_numpy().T, [[1, 2, 3], [np.nan, 5, 6]])


def test_sheets_that_disagree_must_be_chosen_between(read):
    both = book(raw=[["time", "a"], [ONE, 1], [TWO, 2]], mended=[["time", "a"], [ONE, 1], [TWO, 5]])
    with pytest.raises(DataError, match="Set `sheet`"):
        read(both)
    assert read(both, sheet="Mended").values["a"].tolist() == [1, 5]
    with pytest.raises(DataError, match="Did you mean 'raw'"):
        read(both, sheet="row")


def test_a_far_cell_is_refused_before_the_sheet_is_loaded(read):
    source, file = zipfile.ZipFile(io.BytesIO(book(data=[["time", "a"], [datetime(2024, 1, 1), 1]]))), io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name in source.namelist():
            archive.writestr(name, source.read(name).replace(b'r="B2"', b'r="XFD9000"'))
    with pytest.raises(DataError, match="147,456,000 cells"):
        read(file.getvalue())


def test_a_zip_bomb_is_refused_from_its_directory(read, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(DataError, match="unpacks to"):
        read(LAYOUTS["workbook"])


@given(st.lists(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 3)), max_size=6), min_size=2, max_size=4))
def test_joining_neither_loses_nor_moves_a_value(parts):
    def records(number, readings):
        times = pd.to_datetime([hour for hour, _ in sorted(readings)], unit="h").as_unit("us")
        return Records(pd.DataFrame({"ab"[number % 2]: [float(v) for _, v in sorted(readings)]}, times), (), ())

    joined = join_records([records(*part) for part in enumerate(parts)]).values
    assert joined.index.is_monotonic_increasing
    assert {(time.hour, tag, value) for (time, tag), value in joined.stack().dropna().items()} == {
        (hour, "ab"[number % 2], value) for number, readings in enumerate(parts) for hour, value in readings
    }
