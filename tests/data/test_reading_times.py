import pandas as pd
import pytest

from plantcast.config import Reading
from plantcast.data.reading import parse_time, read_times, records_from_frame
from plantcast.errors import DataError

PLAIN = Reading(time="time")
BERLIN = Reading(time="time", timezone="Europe/Berlin")


def records(times, options=PLAIN):
    return records_from_frame(pd.DataFrame({"time": times, "row": range(len(times))}), options)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-01-13", "2024-01-13"),
        (" 2024-01-13t18:05:07,25 ", "2024-01-13 18:05:07.25"),
        ("13.1.24 8:05", "2024-01-13 08:05"),
        ("13/01/2024 18.05.07", "2024-01-13 18:05:07"),
        ("1/13/2024 12:05:00 AM", "2024-01-13 00:05"),
        ("Saturday, January 13, 2024 at 6 pm", "2024-01-13 18:00"),
        ("13-JAN-24 18:05", "2024-01-13 18:05"),
        ("2024/1/2 24:00", "2024-01-03"),
        ("20240113", "2024-01-13"),
        ("2024011318", "2024-01-13 18:00"),
        ("2024年1月13日 18:05", "2024-01-13 18:05"),
        ("45304.75", "2024-01-13 18:00"),
        ("45304,333333", "2024-01-13 08:00"),
        ("1705168800", "2024-01-13 18:00"),
        ("1705168800250", "2024-01-13 18:00:00.25"),
        ("1705168800000000000", "2024-01-13 18:00"),
        ("20240113T180507", "2024-01-13 18:05:07"),
        ("2024-01-13T18:05:00+03:00", "2024-01-13 15:05Z"),
        ("13.01.2024 18:05 UTC+3", "2024-01-13 15:05Z"),
        ("13.01.2024 18:05 -0330", "2024-01-13 21:35Z"),
    ],
)
def test_spellings(text, expected):
    assert parse_time(text, PLAIN) == pd.Timestamp(expected)


@pytest.mark.parametrize(
    "text",
    ["", "now", "18:00", "May 2024", "2024-13-01", "31.02.2024", "2024-01-01 25:00", "453", "170516",
     "2024-01-13 18:00 CST"],
)  # fmt: skip
def test_nothing_is_made_up(text):
    with pytest.raises(DataError, match="Cannot read"):
        parse_time(text, PLAIN)


@pytest.mark.parametrize(
    ("times", "day_first", "months"),
    [
        (["01/02/2024", "13/02/2024"], None, [2, 2]),
        (["01/02/2024", "01/13/2024"], None, [1, 1]),
        (["01/02/2024"], True, [2]),
        (["01/02/2024"], False, [1]),
        (["2024-01-02", "2024/01/03"], True, [1, 1]),
    ],
)
def test_the_whole_column_settles_day_and_month(times, day_first, months):
    assert records(times, Reading(time="time", day_first=day_first)).values.index.month.tolist() == months


@pytest.mark.parametrize(
    ("times", "options", "cause"),
    [
        (["01/02/2024", "02/02/2024"], PLAIN, "'01/02/2024' may .* `day_first`"),
        (["13/02/2024", "02/14/2024"], PLAIN, "one way"),
        (["02/14/2024"], Reading(time="time", day_first=True), "contradicts `day_first`"),
        (["2024-11-01", "2024-12-01", "13/01/2024"], PLAIN, "swapped by a spreadsheet"),
        (["24-01-13", "24-01-14"], PLAIN, "year first or last"),
        (["2024-01-01 00:00Z", "2024-01-01 01:00"], PLAIN, "`timezone`"),
    ],
)
def test_open_questions_name_the_setting(times, options, cause):
    with pytest.raises(DataError, match=cause):
        records(times, options)


@pytest.mark.parametrize("step", ["1h", "15min"])
@pytest.mark.parametrize("direction", [1, -1])
def test_no_hour_is_shifted_or_lost_at_clock_changes(step, direction):
    true = pd.date_range("2023-10-28", "2024-10-28", freq=step, tz="Europe/Berlin")
    values = records(true.tz_localize(None)[::direction], BERLIN).values
    assert values.index.equals(true)
    assert values["row"].tolist() == list(range(len(true)))[::direction]


def test_a_gap_in_the_first_pass_does_not_move_the_second():
    times = [f"2023-10-29 {clock}" for clock in ("01:40", "02:20", "02:40", "02:00", "02:20", "03:00")]
    utc = records(times, BERLIN).values.index.tz_convert("UTC")
    assert utc.strftime("%H:%M").tolist() == ["23:40", "00:20", "00:40", "01:00", "01:20", "02:00"]


def test_shuffled_rows_cannot_place_the_repeated_hour():
    with pytest.raises(DataError, match="time order"):
        records([f"2023-10-29 0{hour}:00" for hour in (4, 2, 0, 5, 2, 1, 3)], BERLIN)


def test_a_time_that_never_was_is_set_aside():
    result = records([f"2024-03-31 0{hour}:00" for hour in (1, 2, 3)], BERLIN)
    assert result.values["row"].tolist() == [0, 2]
    assert "2024-03-31 02:00" in result.notes[0]


def test_offsets_are_converted_to_the_zone():
    times = ["2024-07-01T00:00:00Z", "2024-07-01T04:00:00+03:00"]
    assert records(times, BERLIN).values.index.hour.tolist() == [2, 3]
    assert str(records(times).values.index.dtype) == "datetime64[us, UTC]"


@pytest.mark.parametrize(("text", "cause"), [("2023-10-29 02:30", "twice"), ("2024-03-31 02:30", "not exist")])
def test_a_typed_time_must_name_one_moment(text, cause):
    with pytest.raises(DataError, match=cause):
        parse_time(text, BERLIN)


def test_unix_times_are_moments_and_serial_days_are_clock_readings():
    assert records([1705168800], BERLIN).values.index[0] == pd.Timestamp("2024-01-13 18:00Z")
    assert records([45304.75], BERLIN).values.index[0] == pd.Timestamp("2024-01-13 17:00Z")


@pytest.mark.parametrize("head", ["", "origin\n", "\ufeffArea 6 origins\n\n# by hand\ntime,\n"])
def test_origins_keep_file_order(tmp_path, head):
    path = tmp_path / "origins.txt"
    path.write_text(head + '13.01.2024 08:00\r\n\n"02.01.2024",\n', encoding="utf-8")
    assert read_times(path, PLAIN).tolist() == [pd.Timestamp("2024-01-13 08:00"), pd.Timestamp("2024-01-02")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("origin\n", "no times"), ("2024-01-32\n2024-01-02", "2024-01-32"), ("2024-01-02\nx", "'x'")],
)
def test_no_origin_is_dropped(tmp_path, text, cause):
    (tmp_path / "origins.txt").write_text(text)
    with pytest.raises(DataError, match=cause):
        read_times(tmp_path / "origins.txt", PLAIN)
