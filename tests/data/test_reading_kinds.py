"""Headers, times in parts, several keys, units and containers, as loggers and lab systems write them."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plantcast.config import Reading
from plantcast.data.reading import records_from_frame
from plantcast.errors import DataError

TIMES = pd.date_range("2024-03-14", periods=30, freq="h", name="time", unit="us")
A, B = np.random.default_rng(0).normal([[80], [3]], [[1], [0.1]], (2, 30)).round(2)
EXPECTED = pd.DataFrame({"a": A, "b": B}, TIMES)


def rows(form):
    return "".join(form.format(t=t, a=a, b=b, n=n) + "\n" for n, (t, a, b) in enumerate(zip(TIMES, A, B, strict=True)))


BODY = rows("{t},{a},{b}")
CLEAN = "time,a,b\n" + BODY


def archive(**files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as opened:
        for name, text in files.items():
            opened.writestr(name, text)
    return packed.getvalue()


def workbook(**sheets):
    with pd.ExcelWriter(packed := io.BytesIO()) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False)
    return packed.getvalue()


NOTES = pd.DataFrame({"Details": ["Serial", "Created", "Samples"], "Sample time": ["X7", "13 March, at noon", "30"]})
DAY_FRACTIONS = EXPECTED.assign(Date=TIMES.normalize(), Time=TIMES.hour / 24)[["Date", "Time", "a", "b"]]
KINDS = {
    "a title as wide as the table": ("Daily report,Unit four,All shifts\n\n" + CLEAN, {}),
    "device rows": ("Device,Meter one,Meter one\nSerial,A77,A77\ntime,a,b\nUnit,[m3/h],[m]\n" + BODY, {}),
    "a stated header row": ("time,x,y\nwhen,a,b\n" + BODY, {"header_row": 2}),
    "year, month, day and hour": (
        "year,month,day,hour,a,b\n" + rows("{t.year},{t.month},{t.day},{t.hour},{a},{b}"),
        {},
    ),
    "digits for date and time": ("Date,Time,a,b\n" + rows("{t:%Y%m%d},{t:%H%M%S},{a},{b}"), {}),
    "a fraction of a day": (DAY_FRACTIONS.to_csv(index=False), {}),
    "a fraction of a day in a sheet": (workbook(data=DAY_FRACTIONS), {}),
    "the day of the year": (
        "Year,DOY,MST,a,b\n" + rows("{t.year},{t.dayofyear},{t.hour}00,{a},{b}"),
        {"time": ["Year", "DOY", "MST"], "time_format": "%Y %j %H%M"},
    ),
    "a calendar beside a clock": ("Year,Month,Day,Time,a,b\n" + rows("{t:%Y,%m,%d,%H:%M},{a},{b}"), {}),
    "an hour and a minute": ("OP_DATE,OP_HOUR,Min,a,b\n" + rows("{t:%F},{t.hour},0,{a},{b}"), {}),
    "AM and PM apart": ("Date,Time,AM/PM,a,b\n" + rows("{t:%F,%I:%M,%p},{a},{b}"), {}),
    "a format for two columns": (
        "Date,Time,a,b\n" + rows("{t:%y.%m.%d,%H:%M},{a},{b}"),
        {"time": ["Date", "Time"], "time_format": "%y.%m.%d %H:%M"},
    ),
    "lined up with spaces": ("time                   a      b\n" + rows("  {t}  {a}   {b}"), {}),
    "a period above the header": ("Report Date,March 2024,North\n" + CLEAN.replace("time", "Day"), {}),
    "a file for each tag": (archive(**{f"{tag}.csv": EXPECTED[tag].rename("Value").to_csv() for tag in "ab"}), {}),
    "a unit for each tag": ("time,tag,value\n" + rows("{t},a,{a} °C\n{t},b,{b} bar(g)"), {}),
    "the year first": ("time,a,b\n" + rows("{t:%y.%m.%d %H:%M},{a},{b}"), {"time_format": "%y.%m.%d %H:%M"}),
    "elapsed seconds": (
        "Logger\nDate,2024/03/14\nTime,00:00:00\nX,a,b\n" + "".join(f"{3600 * n},{A[n]},{B[n]}\n" for n in range(30)),
        {"time": "X", "start": "2024-03-14"},
    ),
    "a German month": ("Zeit,a,b\n" + rows("{t.day}. März 2024 {t:%H:%M},{a},{b}"), {}),
    "units in cells": ("time,a,b\n" + rows("{t},{a} °C,{b}%"), {}),
    "an archive": (
        archive(**{"data.csv": CLEAN, "__MACOSX/x": "x", "readme.txt": "Exported 2024-03-20", "tags.json": '{"a": 1}'}),
        {},
    ),
    "an archive in two parts": (archive(one=EXPECTED[:9].to_csv(), two=EXPECTED[9:].to_csv()), {}),
    "a sheet of notes": (workbook(notes=NOTES, data=EXPECTED.reset_index()), {}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_gives_the_clean_table(read, kind):
    content, options = KINDS[kind]
    pd.testing.assert_frame_equal(read(content, **options).values, EXPECTED, check_freq=False)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (KINDS["the day of the year"][0], "`time_format`"),
        (KINDS["the year first"][0], "`time_format`"),
        (KINDS["elapsed seconds"][0], "`start`"),
        ("date,period,a\n" + "".join(f"2024-03-{14 + n // 15},{n % 15},{A[n]}\n" for n in range(30)), "`time`"),
        ("# Logger\n# Channel,Level (m)\n# Channel,Heat (C)\n# Channel,Flow (l)\n" + BODY, "`header_row`"),
        ('{"Items": [{"Timestamp": "2024-03-14", "Value": 1}]}', "JSON"),
        (archive(one=CLEAN, two=(EXPECTED + 1).to_csv()), "different values"),
        (workbook(data=EXPECTED.reset_index(), more=EXPECTED.assign(time="14th, shift 1")), "Sheet 'more'"),
    ],
    ids=lambda each: each if len(each) < 20 else "",
)
def test_a_refusal_names_its_cure(read, content, cause):
    with pytest.raises(DataError, match=cause):
        read(content)


def test_header_rows_are_joined(read):
    assert list(read("Ch,1,1\nKind,Min,Max\n" + BODY, header_row=[1, 2]).values) == ["1 Min", "1 Max"]


def test_prefixes_of_a_unit_are_scaled_and_flags_are_no_units(read):
    records = read("time,p,lab\n2024-01-01,900 W,1.5\n2024-01-02,1.2 kW,2.5 M\n2024-01-03,950 W,3.5\n")
    assert records.values["p"].tolist() == [900, 1200, 950] and records.units == {"p": "W"}
    assert records.values["lab"].count() == 2 and "'2.5 M'" in records.notes[-1]


@pytest.mark.parametrize("key", ["entity_id", "source"])
def test_two_series_at_times_of_their_own_are_not_blended(read, key):
    values = read(f"{key},state,changed\n" + rows("hot,{a},{t}\nfull,{b},{t:%F %H}:07:00")).values
    assert values.mean().to_dict() == pytest.approx({"hot": A.mean(), "full": B.mean()})


@pytest.mark.parametrize("name", ["crew", "Grade", "Pump", "Line"])
def test_a_state_beside_one_series_is_no_key(read, name):
    states = np.repeat(["red", "blue", "", "blue", "red"] * 2, 3)
    frame = EXPECTED[["a"]].assign(a=A + 50 * (states == "red") * (name != "Line"), **{name: states})
    assert read(frame.to_csv()).values.count().to_dict() == {"a": 30}


def test_an_empty_tag_key_keeps_a_table_wide(read):
    content = "time,unit,a\n" + rows("{t},east,{a}\n{t},west,{b}")
    assert list(read(content).values) == ["east a", "west a"] and list(read(content, tag=[]).values) == ["a"]


def test_replicates_are_one_series(read):
    assert list(read("time,Replicate,Test,Result\n" + rows("{t},1,pH,{a}\n{t},2,pH,{b}")).values) == ["pH"]


@given(st.permutations(["time", "unit", "tag", "value"]), st.integers(0, 99), st.booleans())
def test_no_order_of_rows_or_columns_mixes_the_series_of_two_keys(columns, seed, numbered):
    units = [1, 2] if numbered else ["east", "west"]
    parts = [EXPECTED.add(n).reset_index().melt("time", var_name="tag").assign(unit=u) for n, u in enumerate(units)]
    values = records_from_frame(pd.concat(parts).sample(frac=1, random_state=seed)[columns], Reading()).values
    expected = {f"{unit} {tag}": EXPECTED[tag].mean() + n for n, unit in enumerate(units) for tag in "ab"}
    assert len(values) == 30 and values.mean().to_dict() == pytest.approx(expected)
