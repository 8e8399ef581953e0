import gzip
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plantcast.config import Reading
from plantcast.data import size_limits
from plantcast.data.reading import delimited, files, read_records, records_from_frame
from plantcast.errors import DataError

CLEAN = "time,T °C,Flow m³\n2024-01-12 00:00,1.5,1234.5\n2024-01-13 06:30,-2,\n2024-01-14 18:00,0.25,7\n"
EXPECTED = pd.DataFrame(
    {"T °C": [1.5, -2, 0.25], "Flow m³": [1234.5, np.nan, 7]},
    pd.DatetimeIndex(["2024-01-12", "2024-01-13 06:30", "2024-01-14 18:00"], name="time").as_unit("us"),
)
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_records(path, Reading(time="time", **options))

    return read


SPELLINGS = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line feed": CLEAN.strip(),
    "decimal commas": GERMAN,
    "thousands point": GERMAN.replace("1234", "1.234"),
    "thousands space": GERMAN.replace("1234", "1\xa0234"),
    "thousands comma": CLEAN.replace("1234.5", '"1,234.5"'),
    "one typed comma": CLEAN.replace("0.25", '"0,25"'),
    "full-width digits": CLEAN.replace("0.25", "\uff10\uff0e\uff12\uff15"),
    "ledger negative": CLEAN.replace("-2,", "(2),"),
    "spaces and case": CLEAN.replace(",", " , ").replace("time", " TIME"),
    "titles": "Plant 4, area 6\nTime,2024-02-01\n\n" + CLEAN,
    "units": HEADER + ",degC,m3/h\n" + "".join(ROWS),
    "descriptions": HEADER + "Description,Top of column 1,Feed\n" + "".join(ROWS),
    "units beside the time's name": CLEAN.replace("time,T °C,Flow m³", ",T °C,Flow m³\ntime,degC,m3/h"),
    "unnamed time": CLEAN.replace("time", ""),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "separators after rows": HEADER + "".join(ROWS).replace("\n", ",\n"),
    "separators after all": CLEAN.replace("\n", ",,\n"),
    "short row": CLEAN.replace("-2,", "-2"),
    "footer": CLEAN + "Total,3,4\nExported 2024 by the historian",
    "two exports joined": HEADER + ROWS[0] + HEADER + ROWS[1] + ROWS[2],
    "newest first": HEADER + "".join(reversed(ROWS)),
    "status word": CLEAN.replace("-2,", "-2,I/O Timeout"),
    "infinity": CLEAN.replace("-2,", "-2,-inf"),
    "pandas row numbers": EXPECTED.reset_index().to_csv(),
    "parquet": EXPECTED.to_parquet(),
    "parquet with an unnamed index": EXPECTED.rename_axis(None).to_parquet(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_clean_table(read, spelling):
    records = read(SPELLINGS[spelling])
    pd.testing.assert_frame_equal(records.values, EXPECTED)
    assert records.text_tags == ()


REFUSALS = {
    "empty": ("", "empty"),
    "blank": ("\ufeff\n\n", "empty"),
    "binary": (bytes(range(256)) * 9, "not text, Excel or Parquet"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-12], "truncated"),
    "cut parquet": (EXPECTED.to_parquet()[:-20], "truncated"),
    "cut row": (CLEAN[:-4], "truncated"),
    "open quote": (CLEAN.replace("1234.5", '"1234.5'), "quote is left open"),
    "doubled name": (CLEAN.replace("Flow m³", "T °C "), "named 'T °C'"),
    "no time column": (CLEAN.replace("time", "times"), "Did you mean 'times'"),
    "garbled time": (CLEAN.replace("2024-01-13 06:30", "soon"), r"'soon' \(row 2"),
    "row numbers as time": ("time,a\n1,5\n2,6\n", "Cannot read '1'"),
    "unquoted comma": (CLEAN.replace("1.5", "1,5"), "4 cells but the header has 3"),
    "comma either way": ('time,a\n2024-01-01,"1,234"\n', "`decimal`"),
    "point either way": ("time;a\n2024-01-01;1.234\n", "`decimal`"),
    "marks mixed": ("time;a;b\n2024-01-01;2,5;1.5\n2024-01-02;1,250;2.5\n", "`decimal`"),
    "spaces as separators": ("time\n2024-01-01  1  2\n", "Name every column"),
    "no header": ("".join(ROWS), "Put a header"),
    "cut workbook": (b"PK\x03\x04" + bytes(99), "no readable workbook"),
    "endless line": (gzip.compress(b"0" * 9_000_000), "one record a line"),
    "too many tags": ("time," + ",".join(f"t{i}" for i in range(5001)), "5,001 tags"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_refusals_name_the_file_and_the_cause(read, case):
    content, cause = REFUSALS[case]
    with pytest.raises(DataError, match=rf"data\.csv: .*{cause}"):
        read(content)


def test_missing_file(tmp_path):
    with pytest.raises(DataError, match="No such file"):
        read_records(tmp_path / "gone.csv", Reading(time="time"))


@pytest.mark.parametrize(("decimal", "value"), [(",", 1.234), (".", 1234)])
def test_decimal_settles_an_open_number(read, decimal, value):
    assert read("time;a\n2024-01-01;1,234\n", decimal=decimal).values["a"].tolist() == [value]


@pytest.mark.parametrize("content", [HEADER, EXPECTED[:0].to_parquet()], ids=["csv", "parquet"])
def test_a_header_alone_gives_empty_records(read, content):
    pd.testing.assert_frame_equal(read(content).values, EXPECTED[:0])


def test_status_words_are_gaps_and_other_words_are_text(read):
    records = read(
        "time,rare,dead,mode,on\n,kg,kg,,\n"
        "2024-01-01,Bad,Bad,auto,TRUE\n2024-01-02,Bad,Scan Off,hand,false\n2024-01-03,4,,auto,\n"
    )
    np.testing.assert_equal(records.values.to_numpy().T, [[np.nan, np.nan, 4], [np.nan] * 3, [1, 0, np.nan]])
    assert records.text_tags == ("mode",)
    assert "'rare' has 2 unreadable cell(s), taken as missing: 'Bad'." in records.notes


def test_repeated_times_keep_file_order_in_one_block(read):
    values = read("time,a,b\n2024-01-02,1,0\n2024-01-01,2,0\n2024-01-02,3,0\n").values
    assert values["a"].tolist() == [2, 1, 3]
    assert np.shares_memory(values.to_numpy(), values.to_numpy())


def test_a_column_may_change_type_between_blocks(read, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK_CHARACTERS", 200)
    cells = [""] * 20 + ["1"] * 20 + ["2.5"] * 20 + ["Bad", "3"]
    times = pd.date_range("2024", periods=len(cells), freq="h")
    rows = [f'{time},{cell},"two\nlines"\n' for time, cell in zip(times, cells, strict=True)]
    records = read("time,a,remark\n" + "".join(rows))
    np.testing.assert_equal(records.values["a"].to_numpy(), [np.nan] * 20 + [1] * 20 + [2.5] * 20 + [np.nan, 3])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_too_many_rows_are_refused_before_parsing(read, monkeypatch, pack):
    monkeypatch.setattr(delimited, "_parse", None)
    with pytest.raises(DataError, match="rows; the limit is 10,000,000"):
        read(pack(b"time,a\n" + b"\n" * 11_000_000))


def test_parquet_is_refused_from_its_metadata(tmp_path, monkeypatch):
    monkeypatch.setattr(size_limits, "MAX_CELLS", 5)
    monkeypatch.setattr(pq.ParquetFile, "iter_batches", None)
    pq.write_table(pa.Table.from_pandas(EXPECTED), tmp_path / "data.parquet")
    with pytest.raises(DataError, match="6 cells"):
        read_records(tmp_path / "data.parquet", Reading(time="time"))


FRAMES = {
    "index": EXPECTED,
    "unnamed index": EXPECTED.rename_axis(None),
    "index level": EXPECTED.assign(area=6).set_index("area", append=True),
    "column": EXPECTED.reset_index(),
    "strings": EXPECTED.reset_index().astype(str),
    "objects": EXPECTED.reset_index().astype(object).replace({np.nan: None}),
    "nullable": EXPECTED.convert_dtypes(),
    "categories": EXPECTED.reset_index().astype("category"),
    "mixed": EXPECTED.assign(**{"Flow m³": [1234.5, "Bad", "7"]}),
}


@pytest.mark.parametrize("form", FRAMES)
def test_frames_follow_the_same_rules(form):
    pd.testing.assert_frame_equal(records_from_frame(FRAMES[form], Reading(time="time")).values, EXPECTED)


def test_integer_and_boolean_tags_with_blanks():
    frame = pd.DataFrame({"time": ["2024-01-01", "2024-01-02"], "n": [1, 2], "on": [True, None], "no": None})
    values = records_from_frame(frame, Reading(time="time")).values
    np.testing.assert_equal(values.to_numpy(), [[1, 1, np.nan], [2, np.nan, np.nan]])


def test_typed_numbers_ignore_the_decimal_mark():
    frame = pd.DataFrame({"time": EXPECTED.index[:2], "exact": Decimal("1.234"), "mixed": [1.234, "Bad"]})
    values = records_from_frame(frame, Reading(time="time", decimal=",")).values
    assert values.iloc[0].tolist() == pytest.approx([1.234, 1.234])


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(
    rows=st.lists(st.tuples(st.floats(allow_infinity=False), st.integers(-(10**9), 10**9)), max_size=12),
    dialect=st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("|", ","), (",", ",")]),
    dates=st.sampled_from([None, "%d.%m.%Y %H:%M", "%d-%b-%y %I:%M:%S %p", "%Y/%m/%d %H:%M"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    seed=st.integers(0, 99),
)
def test_round_trip(tmp_path_factory, rows, dialect, dates, encoding, seed):
    times = pd.date_range("2023-12-30", periods=len(rows), freq="1030min", name="time", unit="us")
    frame = pd.DataFrame(rows, times, ["Débit", "µ"])
    path = tmp_path_factory.mktemp("trip") / "data.csv"
    shuffled = frame.sample(frac=1, random_state=seed)
    shuffled.to_csv(path, sep=dialect[0], decimal=dialect[1], date_format=dates, encoding=encoding)
    values = read_records(path, Reading(time="time", decimal=dialect[1])).values
    pd.testing.assert_frame_equal(values, frame.astype(float), check_freq=False, check_exact=True)
