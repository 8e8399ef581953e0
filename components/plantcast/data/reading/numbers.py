"""From cells to numbers: decimal marks, thousands separators, and words among the readings."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import DataError
from ...names import listing

_OTHER = {".": ",", ",": "."}
_NUMBER = {
    mark: rf"^[-+]?((\d+|[1-9]\d{{0,2}}(\{group}\d\d)*([\{group} '’]\d{{3}})+)(\{mark}\d*)?|\{mark}\d+)([eE][-+]?\d+)?$"  # noqa: E501, RUF001
    for mark, group in _OTHER.items()
}
_EITHER_WAY = r"^[-+]?[1-9]\d{{0,2}}\{mark}\d{{3}}$"
_LEDGER_NEGATIVE = r"^\(([\d.,]+)\)$|^([\d.,]+)-$"
_BLANK = r"(?i)^([-+]?(nan|inf|infinity)|nat|#?n/?a|<na>|null|none)?$"
# What historians and spreadsheets write for a failed reading. A tag with nothing else is empty, not text.
_STATUS = re.compile(
    r"^\W*$|^#|\b(bad|i/o|time ?out|timed out|fail(ed|ure)?|err(or)?|no (good )?(data|value|sample|result)"
    r"|shutdown|intf shut|scan off|pt created|configure|not connect(ed)?|out of serv(ice)?|off-?line"
    r"|(over|under) ?range|invalid|missing|questionable|uncertain|n\.[ad])\b",
    re.IGNORECASE,
)
_MOST_STATUS_WORDS = 30


def decimal_mark(cells: pa.Array, declared: str | None, point_is_usual: bool = True) -> str | None:
    """The mark that these cells prove, or else the declared one."""
    cells = as_text(cells)
    fits = {mark: _matches(cells, pattern) for mark, pattern in _NUMBER.items()}
    proofs = {mark: (fits[mark] & ~fits[other]).sum() for mark, other in _OTHER.items()}
    if any(proofs.values()) and not (declared and all(proofs.values())):
        return max(proofs, key=proofs.__getitem__)
    if (
        not (declared or point_is_usual)
        and (open_cells := _matches(cells, _EITHER_WAY.format(mark="."))).any()
    ):
        raise _ambiguous(f"'{cells[open_cells.argmax()]}'")
    return declared


def as_text(cells: pa.Array) -> pa.Array:
    """Any cells as trimmed text, empty where they are missing."""
    if pa.types.is_nested(cells.type):
        cells = pa.array(map(str, cells.to_pylist()), pa.string())
    text = pc.replace_substring_regex(cells.cast(pa.string()).fill_null(""), r"\p{Zs}", " ")
    return pc.utf8_trim(pc.replace_substring(text, "\u2212", "-"), " \t\r\n\"'")


def is_numeric(cells: pa.Array) -> bool:
    kind, types = cells.type, pa.types
    return types.is_floating(kind) or types.is_integer(kind) or types.is_boolean(kind) or types.is_null(kind)


class Tag:
    """Turns one column into numbers, batch by batch, and remembers what was not a number."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.numbers = 0
        self.unreadable = 0
        self.words: Counter[str] = Counter()
        self._grouped: str | None = None
        self._has_other_mark = False

    def read(self, cells: pa.Array, decimal: str | None, is_record: np.ndarray) -> np.ndarray:
        """Words are only counted where `is_record`, so that a row of units does not make a tag text."""
        if is_numeric(cells):
            self.numbers += len(cells) - cells.null_count
            return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        # Each distinct text is interpreted once.
        encoded = as_text(cells).dictionary_encode()
        texts, codes = encoded.dictionary, encoded.indices.to_numpy()
        values = self._parse(pc.replace_substring_regex(texts, _LEDGER_NEGATIVE, r"-\1\2"), decimal)
        counts = np.bincount(codes[is_record], minlength=len(texts))
        self.numbers += counts[~np.isnan(values)].sum()
        words = np.flatnonzero(np.isnan(values) & (counts > 0) & ~_matches(texts, _BLANK))
        self.unreadable += counts[words].sum()
        self.words.update({texts[word].as_py(): counts[word] for word in words[: _MOST_STATUS_WORDS + 1]})
        return values[codes]

    def is_text(self) -> bool:
        if self.numbers:
            return len(self.words) > _MOST_STATUS_WORDS and self.unreadable > self.numbers
        return not all(_STATUS.search(word) for word in self.words)

    def examples(self) -> str:
        return listing(f"'{word[:40]}'" for word, _ in self.words.most_common(3))

    def _parse(self, texts: pa.Array, decimal: str | None) -> np.ndarray:
        mark = decimal or "."
        other = _OTHER[mark]
        fits = _matches(texts, _NUMBER[mark])
        fits_other = _matches(texts, _NUMBER[other]) & ~fits
        # "2,5" is safe to read among decimal points, but it leaves "1,250" in the same column open.
        self._has_other_mark |= fits_other.any()
        if (grouped := _matches(texts, _EITHER_WAY.format(mark=other))).any():
            self._grouped = texts[grouped.argmax()].as_py()
        if self._grouped and (decimal is None or self._has_other_mark):
            raise _ambiguous(f"'{self._grouped}' in '{self.name}'")
        values = np.full(len(texts), np.nan)
        for chosen, point in ((fits, mark), (fits_other, other)):
            digits = pc.replace_substring_regex(texts.filter(chosen), rf"[^-+\deE{point}]", "")
            values[chosen] = pc.replace_substring(digits, point, ".").cast(pa.float64()).to_numpy()
        values[_matches(texts, "(?i)^true$")] = 1
        values[_matches(texts, "(?i)^false$")] = 0
        return values


def _matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)


def _ambiguous(cell: str) -> DataError:
    return DataError(
        f"The mark in {cell} may set off decimals or thousands. "
        'Use one decimal mark throughout, and set `decimal` to "." or "," in the plant file.'
    )
