"""Any input gives a result or a PlantcastError. HTTP bodies are tried in tests/serving."""

import io
import zipfile

import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from fuzzing import CELLS, NAMES, NUMBERS, TIMES, VALUES, damaged, result_or_clear_error, tables
from plantcast.config import Area, Reading, TagRules
from plantcast.config.loader import load_plant
from plantcast.control.parsing import parse_amounts, parse_changes, parse_spans
from plantcast.data.reading import parse_time, read_records, records_from_frame
from plants import KEYS, tank

OPTIONS = st.dictionaries(
    st.sampled_from(["time", "tag", "value", "quality", "good"]), NAMES.filter(str.strip), max_size=2
) | st.sampled_from(
    [
        {"timezone": "Europe/Berlin"},
        {"day_first": True, "decimal": ","},
        {"header_row": [1, 2]},
        {"time": ["Date", "Time"]},
        {"time_format": "%d.%m.%y"},
        {"time_format": "%Y-%m-%d %Q"},
        {"start": "2024-01-01"},
    ]
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzzed") / "input"


def is_table(records):
    values = records.values
    return (
        values.index.is_monotonic_increasing
        and values.columns.is_unique
        and set(values.dtypes) <= {pd.Series([0.0]).dtype}
    )


@given(tables(), st.sampled_from(",;\t"), st.sampled_from(["utf-8", "utf-16", "cp1252"]), OPTIONS, st.booleans())
def test_delimited_text(path, rows, separator, encoding, options, keeps_text):
    path.write_bytes("\n".join(map(separator.join, rows)).encode(encoding, "replace"))
    reading = Reading(**options)
    reading._keeps_text = keeps_text
    with result_or_clear_error():
        assert is_table(read_records(path, reading))


@given(tables(), st.lists(VALUES, max_size=3), OPTIONS)
def test_frames(rows, strays, options):
    frame = pd.DataFrame([dict(enumerate(row)) for row in (*rows[1:], strays)], dtype=object)
    with result_or_clear_error():
        assert is_table(
            records_from_frame(frame.rename(columns=dict(enumerate(rows[0] if rows else []))), Reading(**options))
        )


def containers():
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as opened:
        opened.writestr(zipfile.ZipInfo("a.csv"), tank(5).to_csv())
    tank(5).to_excel(book := io.BytesIO())
    return [archive.getvalue(), book.getvalue(), tank(5).to_parquet(), tank(5).to_csv().encode()]


CONTAINERS = containers()


@given(st.integers(0, 3), st.lists(st.tuples(st.floats(0, 1), st.binary(max_size=4)), max_size=3), st.booleans())
def test_damaged_files(path, kind, edits, is_cut):
    content = CONTAINERS[kind]
    for share, piece in edits:
        start = int(share * len(content))
        content = content[:start] + piece + (b"" if is_cut else content[start + len(piece) :])
    path.write_bytes(content)
    with result_or_clear_error():
        assert is_table(read_records(path, Reading()))


@given(TIMES.flatmap(damaged), st.sampled_from([None, "Europe/Berlin"]))
def test_times(text, timezone):
    with result_or_clear_error():
        assert parse_time(text, Reading(timezone=timezone)) is not pd.NaT


AREA = KEYS | {"source": "a.csv"}
SECTIONS = {"": Area, "source": Reading} | {
    name: field.annotation for name, field in Area.model_fields.items() if hasattr(field.annotation, "model_fields")
}
KEYED = [(name, key) for name, kind in (SECTIONS | {"tags": TagRules}).items() for key in kind.model_fields]


@given(
    st.sampled_from(KEYED), VALUES | st.sampled_from(["9" * 30 + "h", "0h", "-1D", "0 0 30 2 *", "a\0b", "../..", "~x"])
)
def test_plant_file_values(path, place, value):
    section, key = place
    block = {"source": {"path": "a.csv", key: value}, "tags": {"level": {key: value}}}.get(section, {key: value})
    path.write_text(yaml.safe_dump({"plant": "p", "areas": {"a": AREA | ({section: block} if section else block)}}))
    with result_or_clear_error():
        assert load_plant(path).areas["a"].targets


PLANT = yaml.safe_dump({"plant": "p", "defaults": {"tags": {"level": {"limits": [0, 9]}}}, "areas": {"a": AREA}})
YAML = st.sampled_from(
    ["&x ", "*x", "<<: ", "? ", "!!set ", "!!binary ", "!!int ", "!!timestamp ", "[", "{", "\n", ": ", "- "]
)


@given(damaged(PLANT, YAML | CELLS))
def test_plant_file_text(path, text):
    path.write_text(text)
    with result_or_clear_error():
        assert load_plant(path).areas


FORMS = st.sampled_from(["T1=+2.5@3,b=-5%", "T1=1..2", "b>=3", "T1=0.5"])


@given(FORMS.flatmap(lambda text: damaged(text, NUMBERS | st.text("=+-.@%,<>e1 ", max_size=3))))
def test_short_forms(text):
    with result_or_clear_error():
        assert parse_changes(text, ["T1", "b"], 5)
    for parse in (parse_spans, parse_amounts):
        with result_or_clear_error():
            assert parse([text], ["T1", "b"], "tag")
