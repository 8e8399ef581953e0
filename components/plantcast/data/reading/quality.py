"""The marks by which a historian says whether a reading counts. One rule serves every layout and source.

OPC DA keeps the quality in bits 7 and 6 of the low byte, where 11 is good, and HDA adds flags above that byte.
OPC UA keeps it in the top two of 32 bits, where 00 is good (OPC 10000-4, 7.39; OPC 10000-8, A.3.2.3).
"""

import re
from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa

from ...errors import DataError
from ...utils.names import listing, match_names
from .numbers import STATUS, as_text

QUALITY = re.compile(
    r"(?i)(?!.*alarm)([\w ]*[\W_]?(qual(ity)?|status|valid|validity|integrity|good)([\W_]?(code|flag))?"
    r"|(is\W?_?)?(bad|questionable)|qualität|качество|质量)"
)
_FLAG = re.compile(
    r"(?i)(valid|validity|good|bad|questionable|error|fault)([\W_]?(quality|status))?\W?$"
)  # over true and false
_NEGATED = re.compile(
    r"([iI]nvalid|InValid|INVALID|(?i:not[\W_]?(valid|good)|bad|questionable|error|fault))(?i:[\W_]?(quality|status))?\W?$"
)
_GOOD = re.compile(r"(?i)(good|ok|valid|normal|approved)(?![a-z]).*|(?-i:Good[A-Z]\w*)|")
_BAD = re.compile(r"(?i)(bad|uncertain|rejected|suspect|comm\w* ?los[st]).*")
_OPC_WORD = re.compile(r"(?i)(good|bad|uncertain).*")
_TRUTHS = {"true": True, "yes": True, "y": True, "1": True, "false": False, "no": False, "n": False, "0": False}
_DA_GOOD = range(192, 220)
_DA_OTHER = {0, *range(4, 36, 4), 64, 68, 80, 84, 88}  # without the two bits for a limit
_UA_NOT_GOOD = 1 << 30


def bad_rows(
    columns: Mapping[str, pa.Array], declared: tuple[str, ...], readings_vary: Callable[[], bool], notes: list[str]
) -> np.ndarray:
    """The rows that any of a reading's quality columns marks as not good."""
    marks = {name: as_text(cells).dictionary_encode() for name, cells in columns.items()}
    distinct = {name: each.dictionary.to_pylist() for name, each in marks.items()}
    if declared:
        listed = [name for name, each in distinct.items() if match_names(each, declared)] or list(marks)[:1]
        verdicts = {
            name: [not each or bool(match_names([each], declared)) for each in distinct[name]] for name in listed
        }
    else:
        # Some historians put codes of their own, in which 0 is good, beside OPC's.
        opc = [name for name, each in distinct.items() if "opc" in name.lower() and _codes(each)]
        judged = {name: each for name, each in distinct.items() if name in opc or not (opc and _codes(each))}
        found = {name: _are_good(name, each, readings_vary) for name, each in judged.items()}
        if not (verdicts := {name: each for name, each in found.items() if each is not None}):
            name = next(iter(found))
            unclear = listing(map(repr, distinct[name]))
            raise DataError(f"Which of {unclear} in '{name}' mark good readings is not clear. List those in `good`.")
    by_column = []
    for name, are_good in verdicts.items():
        by_column.append(bad := ~np.array(are_good, bool)[marks[name].indices.to_numpy()])
        if bad.any():
            shown = listing(mark for mark, is_good in zip(distinct[name], are_good, strict=True) if not is_good)
            notes.append(f"{bad.sum():,} value(s) are missing for their '{name}': {shown}.")
    return np.any(by_column, axis=0)


def holds_quality(name: str, cells: pa.Array, is_beside_value: bool) -> bool:
    """In a wide table, `quality` may also be the product's, and `status` a pump's, unless the marks leave no doubt."""
    marks, says_quality = set(as_text(cells).unique().to_pylist()) - {""}, "qual" in name.lower()
    codes = _codes(list(marks))
    if is_beside_value and (says_quality or codes == [0] or all(map(_GOOD.fullmatch, marks))):
        return True
    if codes and len(codes) == len(marks) and any(code > 1 for code in codes):
        is_opc = all(code & 255 in _DA_GOOD or code & 252 in _DA_OTHER or code >= _UA_NOT_GOOD for code in codes)
        is_outage = says_quality and len(codes) < 3 and not any(code % 4 for code in codes)
        return any(code >= _UA_NOT_GOOD for code in codes) or (is_opc and (max(codes) >= 192 or is_outage))
    is_boolean = _FLAG.search(name) and {mark.lower() for mark in marks} <= _TRUTHS.keys()
    return bool(is_boolean) or any(map(_OPC_WORD.fullmatch, marks))


def _codes(marks: list[str]) -> list[int]:
    found = filter(re.compile(r"-?[0-9]{1,10}|0[xX][0-9a-fA-F]{1,8}").fullmatch, marks)
    return [int(mark, 16 if "x" in mark.lower() else 10) % 2**32 for mark in found]


def _are_good(name: str, marks: list[str], readings_vary: Callable[[], bool]) -> list[bool] | None:
    """A verdict on each distinct mark, or None if they follow no known convention."""
    codes, given = _codes(marks), {mark.lower() for mark in marks} - {""}
    if given <= _TRUTHS.keys() and (not codes or _FLAG.search(name)):
        return [not mark or _TRUTHS[mark.lower()] != bool(_NEGATED.search(name)) for mark in marks]
    has_da_good = any(code & 255 in _DA_GOOD and code < _UA_NOT_GOOD for code in codes)
    is_ua = not has_da_good and any(code >= _UA_NOT_GOOD for code in codes)
    # Zero is good to most systems and bad to OPC DA, whose readings then stand still.
    zero_is_good = 0 in codes and not (has_da_good or is_ua) and readings_vary()
    is_da = has_da_good or (all(code & 255 in _DA_OTHER for code in codes) and not (zero_is_good and any(codes)))

    def is_good(mark: str) -> bool | None:
        for code in _codes([mark]):
            return code < _UA_NOT_GOOD and (is_ua or zero_is_good or code & 255 in _DA_GOOD) if is_ua or is_da else None
        return True if _GOOD.fullmatch(mark) else False if _BAD.fullmatch(mark) or STATUS.search(mark) else None

    verdicts = list(map(is_good, marks))
    if None in verdicts:  # one unknown mark throughout says nothing against any row
        return [True] * len(marks) if len(given) == 1 else None
    return list(map(bool, verdicts))


def paired_quality(names: Mapping[int, str]) -> dict[int, int]:
    """In a wide table, the position of `X.Quality` for that of each `X` or `X.Value`."""

    def stems(pattern: str) -> dict[str, int]:
        return {found[1]: each for each, name in names.items() if (found := re.fullmatch(pattern, name, re.IGNORECASE))}

    if not (qualities := stems(r"(.+?)[\W_]*(?:(?:bad)?quality|status|(?:is)?(?:in|not)?valid)(?:[\W_]?code)?\W?")):
        return {}
    names = {each: name for each, name in names.items() if each not in qualities.values()}
    return {
        each: qualities[stem]
        for stem, each in stems(r"(.+?)(?:[\W_]*value\W?)?(?: ?[(\[].*[)\]])?").items()
        if stem in qualities
    }
