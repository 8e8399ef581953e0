"""Strategies for damaged input, and the cap under which it is read. `--hypothesis-profile fuzz` tries far more."""

import resource
import signal
from contextlib import contextmanager, suppress

import psutil
from hypothesis import strategies as st

from plantcast.errors import PlantcastError

CPU_SECONDS, EXTRA_BYTES = 60, 4 << 30
TIMES = st.sampled_from(
    [
        *("2024-01-13", "2024-01-14 06:30", "2024-10-27 02:30", "2024-03-31T02:30:00+02:00", "2024-01-15T00:00Z"),
        *("13.01.24", "01/02/2024", "1/31/2024 8:00 PM", "31-Jan-24", "3. März 2024", "2024年1月31日", "20240131"),
        *("24:00", "06:30", "18.00.00", "45000.25", "1705104000", "0000-00-00", "9999-12-31 23:59", "0001-01-01"),
        *("2024-01-13 25:61", "2024-01-13 00:00+99:99", "2024-02-30", "2024-01-13 00:00:00.123456789"),
    ]
)
NUMBERS = st.sampled_from(
    [
        "0",
        "1",
        "-2.5",
        "2,5",
        "1,234",
        "1.234,5",
        "(3)",
        "1e999",
        "9" * 401,
        "192",
        "24",
        "0x80000000",
        "٣",
        "5 kW",
        "7%",
    ]
)
NAMES = st.sampled_from(
    [
        *("time", "Date", "Time", "Hour", "year", "month", "day", "tag", "value", "quality", "unit", "Unit ID"),
        *("a", "b", "a.Quality", "a.Value", "Invalid", "Good", "Bad", "true", "[m]", "$RT_OFF$", "", " ", '"'),
    ]
)
CELLS = st.one_of(TIMES, NUMBERS, NAMES, st.text(max_size=6))
VALUES = st.recursive(
    st.one_of(st.none(), st.booleans(), st.integers(), st.just(10**400), st.floats(), CELLS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=5,
)


@st.composite
def tables(draw):
    """Rows of cells: a header over columns that each keep to one kind, with a few cells or rows out of place."""
    height, kinds = (
        draw(st.integers(0, 7)),
        draw(st.lists(st.sampled_from([TIMES, NUMBERS, NUMBERS, NAMES]), max_size=5)),
    )
    days = [f"2024-01-{13 + day}" for day in draw(st.lists(st.integers(0, 5), min_size=height, max_size=height))]
    columns = [[draw(NAMES), *days], *([draw(NAMES), *(draw(kind) for _ in days)] for kind in kinds)]
    rows = [list(row) for row in zip(*columns[draw(st.booleans()) :], strict=True)]
    for row in draw(st.lists(st.lists(CELLS, max_size=6), max_size=2)):
        rows.insert(draw(st.integers(0, len(rows))), row)
    return rows


@st.composite
def damaged(draw, text, pieces=CELLS):
    for _ in range(draw(st.integers(0, 3))):
        start = draw(st.integers(0, len(text)))
        piece = draw(pieces)
        text = text[:start] + piece + text[start + draw(st.integers(0, 8)) :]
    return text


@contextmanager
def result_or_clear_error():
    """A hang or a runaway allocation fails the test, where it would otherwise take the machine down."""

    def give_up(*_):
        raise AssertionError(f"no result in {CPU_SECONDS} CPU seconds")

    limits, handler = resource.getrlimit(resource.RLIMIT_AS), signal.signal(signal.SIGVTALRM, give_up)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + EXTRA_BYTES, limits[1]))
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
    try:
        with suppress(PlantcastError):
            yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, handler)
        resource.setrlimit(resource.RLIMIT_AS, limits)
