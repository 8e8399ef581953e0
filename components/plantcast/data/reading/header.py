"""Finding the names among a file's first rows, which may also hold titles, units and descriptions."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate, islice, zip_longest
from typing import NamedTuple

from ...config import Reading
from ...utils.names import match_names
from .columns import is_time_name, tidy_name
from .time_parts import CALENDAR
from .times import DATE

NO_HEADER = "No row names the columns. Put a header above the records, or set `header_row` to its row."
_CORNER = re.compile(r"(?i)(tag\W?)?(name)?s?:?")  # what a row of names may have over the times
_MAX_ROWS = 200
_ENOUGH_RECORDS = 20
_NUMBER = re.compile(r"[-+(]?[.,]?\d[-+\d.,' eE)]*")
_PERIOD = re.compile(
    r"(?i)(^|\s)(19|20)\d\d($|[-/. ])|\d[/.](19|20)\d\d\b|^\d\d?:\d\d|\d+ (hours|days)$"
)  # as in a line of settings
_UNIT = re.compile(
    r"(?i)[(\[].*[)\]]|[-%]|°\w|[cm]|deg ?[cf]|[kmµ]?(g|pa|w|bar[ag]?)|psi[ag]?|pp[mb]|rpm|\w{1,3}/\w{1,3}"
)


class Header(NamedTuple):
    names: list[str]  # empty if no row can be a header
    above: list[list[str]]  # the rows over the names, the nearest first
    body: int  # the first row of records
    fit: tuple[bool, bool, int]  # greater where the rows look more like a table of records

    def notes(self) -> list[str]:
        return [f"Skipped {self.body - 1} row(s) of titles, units or descriptions."] if self.body > 1 else []


def find_header(cells: Iterable[Iterable[object]], options: Reading) -> Header:
    """The row that best names the columns of the records under it, unless `header_row` says which."""
    rows, date_columns = _first_rows(cells, max(options.header_row, default=0))
    dated = [number for number, columns in enumerate(date_columns) if columns]
    words = {number: _words(row) for number, row in enumerate(rows) if number not in dated}
    no_header = Header([], [], 0, (2 * len(dated) > len(rows) and len(rows[-1]) > 1, False, 0))
    if options.header_row:
        if max(options.header_row) > len(rows):
            return no_header
        chosen = [rows[number - 1] for number in options.header_row]
        joined = zip_longest(*map(_spread, chosen[:-1]), chosen[-1], fillvalue="")
        names, body = [" ".join(filter(None, each)) for each in joined], _body(rows, max(options.header_row), dated)
        return Header(names, [], body, (2 * len(dated) >= len(rows) - body > 0, True, len(names)))
    if not (most := max(words.values(), default=0)):
        return no_header

    times = set().union(*date_columns)
    width = max((len(rows[number]) for number in dated), default=None)
    # A line of settings may hold a date too, so the third row with one is surely a record.
    last_blank = max(
        (number for number in range(dated[min(2, len(dated) - 1)] if dated else 0) if not any(rows[number])), default=0
    )

    def rank(number: int) -> tuple[bool, bool, bool, bool, int]:
        row = rows[number]
        others = {cell for place, cell in enumerate(row[:width]) if place not in times and not _UNIT.fullmatch(cell)}
        is_wide = 2 * words[number] >= most
        is_named = bool(match_names(options.time_columns, row)) and (is_wide or number + 1 in dated)
        over_times = [row[place] for place in times if place < len(row)] if times else row
        names_time = any(map(is_time_name, over_times)) or set(CALENDAR) <= {cell.lower() for cell in row}
        is_setting = any(map(_PERIOD.search, row[1:2])) or (number < last_blank and _words(rows[last_blank + 1]) > 1)
        names_time = names_time and (is_wide or number + 1 in dated) and not is_setting
        has_names = (
            is_wide and not is_setting and (_words(others) > 0 or not any(words.get(each) for each in range(number)))
        )
        return is_named, names_time, has_names, has_names and number >= last_blank, _words(others)

    at = max(words, key=lambda number: (rank(number), -number))
    if not any(rank(at)[:2]):
        # A footer under the records, or one of many lines of settings that all start alike
        alike = [number for number in words if rank(number) == rank(at) and rows[number][:1] == rows[at][:1]]
        if (dated and at > dated[-1]) or (len(alike) > 2 and rows[at][0]):
            return no_header
    body, names = _body(rows, at + 1, dated), rows[at]
    above = [rows[number] for number in reversed(range(at)) if number in words and any(rows[number])]
    tags = [place for place, name in enumerate(names) if name not in options.time_columns and not is_time_name(name)]
    best = max(above, key=lambda row: (bool(_CORNER.fullmatch(row[0])), _words(set(row))), default=[])
    if tags and _words(best) >= len(tags) and _names_are_above([names[place] for place in tags], best[0]):
        best = _spread(best) if len(tags) < len(names) - 1 else best  # side by side, a title starts over the time
        names = [best[each] if each in tags and each < len(best) else name for each, name in enumerate(names)]
    elif body > at + 1:
        names = _with_subheadings(names, rows[at + 1])
    fit = 2 * len(dated) >= len(rows) - body > 0, rank(at)[0], words[at]
    return Header(names, list(map(_spread, above)), body, fit)


def _first_rows(cells: Iterable[Iterable[object]], skipped: int) -> tuple[list[list[str]], list[set[int]]]:
    """And each row's columns with dates. A date in a title or a line of settings does not count."""
    rows: list[list[str]] = []
    dates: list[set[int]] = []
    for row in islice(cells, skipped + _MAX_ROWS):
        rows.append([tidy_name(cell) for cell in row])
        dates.append({place for place, cell in enumerate(rows[-1]) if len(rows) > skipped and DATE.fullmatch(cell)})
        if sum(map(bool, dates)) == _ENOUGH_RECORDS:
            break
    counts = Counter(place for each in dates for place in each)
    numeric = sum(2 * _words(row) < sum(map(bool, row)) for row in rows)
    least = max(max(counts.values(), default=0) / 4, numeric / 4, min(numeric, 2))
    return rows, [{place for place in each if counts[place] >= least} for each in dates]


def _words(row: Iterable[str]) -> int:
    return sum(not _NUMBER.fullmatch(cell) for cell in row if cell)


def _body(rows: list[list[str]], first: int, dated: list[int]) -> int:
    """After the rows of units or descriptions. A stray number among those does not make one a record."""
    for number, row in enumerate(rows[first:], first):
        numbers = sum(map(bool, row)) - _words(row)
        if number in dated or (numbers and not (dated and _words(row) > 4 * numbers)):
            return number
    return len(rows)


def _names_are_above(cells: list[str], corner: str) -> bool:
    """Beside the time's name stands nothing, or units under a row that is no title."""
    are_units = 2 * sum(not cell or bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells)
    return not any(cells) or (are_units and bool(_CORNER.fullmatch(corner)))


def _spread(headings: list[str]) -> list[str]:
    """A merged cell has its text in its first column only."""
    return list(accumulate(headings, lambda left, heading: heading or left, initial=""))[1:]


def _with_subheadings(names: list[str], below: list[str]) -> list[str]:
    """A heading over several columns names each of them together with the cell below."""
    pairs = list(zip_longest(names, below, fillvalue=""))
    continues = [not name and bool(under) for name, under in pairs] + [False]
    headings = _spread([name for name, _ in pairs])
    return [
        f"{heading} {under}".strip() if heading and (continues[each] or continues[each + 1]) else name
        for each, (heading, (name, under)) in enumerate(zip(headings, pairs, strict=True))
        if each < len(names) or any(continues[each:])
    ]
