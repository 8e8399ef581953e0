"""The marks by which a historian says whether a reading counts."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import DataError
from ...utils.names import listing, match_names
from .numbers import STATUS, as_text

QUALITY = re.compile(
    r"(?i)(\w*[\W_]?(quality|status|valid|validity|integrity|good)([\W_]?code)?|qualität|качество|质量)"
)
_GOOD = re.compile(r"(?i)(good|ok|valid|normal|approved|true)(?![a-z]).*|(?-i:Good[A-Z]\w*)|")
_BAD = re.compile(r"(?i)(bad|uncertain|rejected|suspect|false).*")
_OPC_GOOD = range(192, 220)


def good_marks(column: str, marks: list[str], declared: tuple[str, ...]) -> list[str]:
    if declared:
        return [mark for mark in marks if not mark or match_names([mark], declared)]
    codes = [mark for mark in marks if mark.isdecimal()]
    good = [mark for mark in marks if _GOOD.fullmatch(mark)]
    unknown = [mark for mark in marks if not (mark in good or _BAD.fullmatch(mark) or STATUS.search(mark))]
    if unknown == codes and (opc := [code for code in codes if int(code) in _OPC_GOOD]):
        return good + opc
    if unknown == codes and re.search("(?i)valid|good", column):
        return [*good, "1"]
    if not unknown or marks == unknown[:1]:  # one mark throughout says nothing against any row
        return good + unknown
    raise DataError(
        f"Which of {listing(map(repr, marks))} in '{column}' mark good readings is not clear. List those in `good`."
    )


def quality_columns(names: Mapping[int, str]) -> dict[int, int]:
    """In a wide table, the position of `X.Quality` for that of each `X` or `X.Value`."""

    def stems(pattern: str) -> dict[str, int]:
        return {found[1]: each for each, name in names.items() if (found := re.fullmatch(pattern, name, re.IGNORECASE))}

    if not (qualities := stems(r"(.+?)[\W_]+quality\W?")):
        return {}
    return {each: qualities[stem] for stem, each in stems(r"(.+?)(?:[\W_]+value\W?)?").items() if stem in qualities}


def is_marked_bad(marks: pa.Array) -> np.ndarray:
    """Only OPC's words count in a wide table, where `quality` may also be the product's."""
    return pc.match_substring_regex(as_text(marks), "(?i)^(bad|uncertain)").to_numpy(zero_copy_only=False)
