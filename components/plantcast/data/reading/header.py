"""Finding the names among a file's first rows, which may also hold titles, units and descriptions."""

import re
from collections.abc import Iterable
from itertools import accumulate, islice, zip_longest
from typing import NamedTuple

from ...utils.names import match_names
from .columns import is_time_name, tidy_name
from .times import DATE

_MAX_ROWS = 200
_ENOUGH_RECORDS = 20
_NUMBER = re.compile(r"[-+(]?[.,]?\d[-+\d.,' eE)]*")
_UNIT = re.compile(r"(?i)[(\[].*[)\]]|[-%]|°\w|deg ?[cf]|[kmµ]?(g|pa|w|bar[ag]?)|psi[ag]?|pp[mb]|rpm|\w{1,3}/\w{1,3}")


class Header(NamedTuple):
    names: list[str]  # empty if no row can be a header
    above: list[str]
    body: int  # the first row of records
    fit: tuple[bool, bool, int]  # greater where the rows look more like a table of records

    def notes(self) -> list[str]:
        return [f"Skipped {self.body - 1} row(s) of titles, units or descriptions."] if self.body > 1 else []


def find_header(cells: Iterable[Iterable[object]], time: str | None) -> Header:
    """The first row with the most words; one that names a time column is preferred."""
    rows: list[list[str]] = []
    dated: list[int] = []
    for row in islice(cells, _MAX_ROWS):
        rows.append([tidy_name(cell) for cell in row])
        if any(map(DATE.fullmatch, rows[-1])):
            dated.append(len(rows) - 1)
        if len(dated) == _ENOUGH_RECORDS:
            break
    words = {number: _words(row) for number, row in enumerate(rows) if number not in dated}
    no_header = Header([], [], 0, (2 * len(dated) > len(rows) and len(rows[-1]) > 1, False, 0))
    if not (most := max(words.values(), default=0)):
        return no_header

    def rank(number: int) -> tuple[bool, bool, int]:
        is_wide = 2 * words[number] >= most
        is_named = bool(time and match_names([time], rows[number]))
        return (
            is_named and (is_wide or number + 1 in dated),
            is_wide and any(map(is_time_name, rows[number])),
            words[number],
        )

    at = max(words, key=rank)
    if dated and at > dated[-1] and not any(rank(at)[:2]):  # a footer under records that have no header
        return no_header
    body = at + 1
    while body < len(rows) and body not in dated and _describes(rows[body], bool(dated)):
        body += 1
    names, above = rows[at], rows[at - 1] if at - 1 in words else []
    tags = [position for position, name in enumerate(names) if name != time and not is_time_name(name)]
    if tags and _words(above) >= len(tags) and _names_are_above([names[position] for position in tags], above[0]):
        above = _spread(above) if len(tags) < len(names) - 1 else above  # side by side, a title starts over the time
        names = [above[each] if each in tags and each < len(above) else name for each, name in enumerate(names)]
    elif body > at + 1:
        names = _with_subheadings(names, rows[at + 1])
    fit = 2 * len(dated) >= len(rows) - body > 0, rank(at)[0], words[at]
    return Header(names, _spread(above), body, fit)


def _words(row: list[str]) -> int:
    return sum(not _NUMBER.fullmatch(cell) for cell in row if cell)


def _describes(row: list[str], records_have_dates: bool) -> bool:
    """Whether a row with no date holds units or descriptions. A stray number among those does not make it a record."""
    numbers = sum(map(bool, row)) - _words(row)
    return not numbers or (records_have_dates and _words(row) > 4 * numbers)


def _names_are_above(cells: list[str], corner: str) -> bool:
    """Beside the time's name stands nothing, or units under a row that is no title."""
    are_units = 2 * sum(not cell or bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells)
    return not any(cells) or (are_units and bool(re.fullmatch(r"(?i)(tag\W?)?(name)?s?:?", corner)))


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
