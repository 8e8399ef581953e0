"""The names in a header."""

from collections import Counter

from ...errors import DataError
from ...names import listing, match_names, suggest

_UNNAMED_PANDAS_INDEX = "__index_level_0__"


def tidy_name(name: object) -> str:
    return str(name).strip()


def find_time(names: list[str], time: str) -> int:
    """The position of the time column in a header whose names all differ."""
    matches = match_names([time, _UNNAMED_PANDAS_INDEX], names)
    if not matches:
        raise DataError(
            f"There is no time column '{time}'. {suggest(time, [name[:60] for name in names if name])} "
            "Rename the column or set `time` in the plant file."
        )
    if doubled := [f"'{name}'" for name, count in Counter(names).items() if name and count > 1]:
        raise DataError(
            f"More than one column is named {listing(doubled)}. "
            "Rename or delete the copies; tables side by side must become one table."
        )
    return names.index(matches.get(time, _UNNAMED_PANDAS_INDEX))


def is_tag(name: str) -> bool:
    return name not in ("", _UNNAMED_PANDAS_INDEX)
