import re

import numpy as np
import pytest

from plantcast.data.validation.expectations import run_expectations
from plantcast.data.validation.suites import suite_files
from plantcast.errors import ConfigError, DataError
from plants import make_area, make_table, tank


def report(records, folder=None, output=None, **keys):
    return run_expectations(make_table(records, make_area(**keys)), suite_files(folder), output)


def stop_message(records, **keys):
    with pytest.raises(DataError) as error:
        report(records, **keys).raise_if_stopped()
    return str(error.value)


def test_clean_records_give_no_finding():
    assert report(tank()).findings == []


def test_a_header_without_rows_fails():
    assert "too few records" in stop_message(tank()[:0])


def test_a_missing_tag_is_named_with_the_nearest():
    assert "valve is not among" in (message := stop_message(tank().rename(columns={"valve": "valves"})))
    assert "Did you mean 'valves'?" in message


def test_an_empty_target_fails():
    assert "purity has too few measurements" in stop_message(tank().assign(purity=np.nan))


def test_a_frozen_target_is_named_with_its_time_range():
    records = tank()
    records.loc["2024-01-05":, "purity"] = 91.0
    message = stop_message(records)
    assert "purity is frozen" in message
    assert "From 2024-01-05 00:00:00 to 2024-02-07 11:00:00" in message


def test_a_target_in_another_unit_fails():
    assert "level is mostly outside its limits" in stop_message(tank(), tags={"level": {"limits": [0, 1]}})


def test_ordinary_dirt_is_reported_and_passes():
    records = tank().assign(idle=0.0, steady=7.0)
    records.loc["2024-01-10 05:00", ["idle", "level"]] = [1e5, -1]
    records.loc["2024-01-20":"2024-01-22", "feed"] = 10.0
    records = records.iloc[np.sort(np.r_[:900, 50])].copy()
    records.iloc[50, 0] += 1
    found = report(records, tags={"level": {"limits": [0, 500]}})
    found.raise_if_stopped()
    assert {(each.subject, each.measure) for each in found.findings} >= {
        ("idle", "wild_values"),
        ("steady", "changes"),
        ("level", "outside_limits"),
        ("feed", "missed_changes"),
        ("The table", "conflicting_times"),
    }


def test_a_users_suite_runs_on_the_records(tmp_path):
    (tmp_path / "records.yaml").write_text(
        "expectations:\n- {type: expect_column_values_to_be_in_set, kwargs: {column: pumps, value_set: [1, 2]},"
        " severity: critical, description: runs a third pump}"
    )
    assert "pumps runs a third pump. First at 2024-01-01" in stop_message(tank(), folder=tmp_path)


@pytest.mark.parametrize(
    ("suite", "message"),
    [
        ("expectations: []", "would pass any data"),
        ("expectations: [{type: expect_magic, kwargs: {}}]", "not a valid suite"),
        ("expectations: [{type: expect_column_values_to_not_be_null, kwargs: {column: coverge}}]", "'coverage'"),
    ],
)
def test_a_broken_suite_is_an_error(tmp_path, suite, message):
    (tmp_path / "targets.yaml").write_text(suite)
    with pytest.raises(ConfigError, match=message):
        report(tank(), tmp_path)


def test_data_docs_show_a_tag_name_as_text_and_load_nothing_from_outside(tmp_path):
    report(tank().assign(**{"<script>alert(1)</script>": 1.0}), output=tmp_path)
    pages = "".join(path.read_text() for path in (tmp_path / "data_docs").rglob("*.html"))
    assert "alert(1)" in pages
    assert "<script>alert(1)" not in pages
    assert not re.search(r"<script|<link|<img|url\(", pages)
