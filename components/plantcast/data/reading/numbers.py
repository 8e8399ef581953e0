"""From cells to numbers: decimal marks, thousands separators, and words among the readings."""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import DataError
from ...utils.names import listing
from .units import WITH_UNIT, in_one_unit

_OTHER = {".": ",", ",": "."}
_NUMBER = {
    mark: re.compile(
        rf"[-+]?((\d+|[1-9]\d{{0,2}}([{group}]\d\d)*([{group} '\u2019]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)"
        r"([eE][-+]?\d+)?"
    )
    for mark, group in _OTHER.items()
}
_EITHER_WAY = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}") for mark in _OTHER}
_ACCOUNTING_NEGATIVE = re.compile(r"\(([\d.,]+)\)|([\d.,]+)-")
_CENSORED = re.compile(
    r"([<>\u2264\u2265])=? ?(\d+|[1-9]\d{0,2}([.,]\d{3})+|\d*[.,]\d+)"
)  # past what a lab can measure
_BLANK = re.compile(r"([-+]?(nan|inf|infinity)|nat|#?n/?a|<na>|null|none)?", re.IGNORECASE)
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # as East Asian keyboards type
_TRUTHS = {"true": 1.0, "false": 0.0}
# What historians and spreadsheets write for a failed reading. A tag with nothing else is empty, not text.
STATUS = re.compile(
    r"^\W*$|^#|\b(bad|i/o|time ?out|timed out|fail(ed|ure)?|err(or)?|no (good )?(data|value|sample|result)"
    r"|shutdown|intf shut|scan off|pt created|configure|not connect(ed)?|out of serv(ice)?|off-?line"
    r"|(over|under) ?range|invalid|missing|questionable|uncertain|n\.[ad])\b",
    re.IGNORECASE,
)
_MAX_STATUS_WORDS = 30
_FIRST_CODE, _CODES = -(2.0**52), 2.0**32


def word_code(word: str) -> float:
    """The number that stands for a word in a table of numbers. It is the same in any file and any letter case."""
    return _FIRST_CODE + zlib.crc32(word.casefold().encode())


def is_word(values: np.ndarray) -> np.ndarray:
    return (values >= _FIRST_CODE) & (values < _FIRST_CODE + _CODES)


def decimal_mark(cells: pa.Array, declared: str | None, point_is_usual: bool = True) -> str | None:
    """The mark that these cells prove, or else the declared one."""
    texts = [
        found[1] if not text[-1:].isdigit() and (found := WITH_UNIT.fullmatch(text)) else text
        for text in as_text(cells).unique().to_pylist()
    ]
    fits = {mark: set(filter(pattern.fullmatch, texts)) for mark, pattern in _NUMBER.items()}
    proofs = {mark: len(fits[mark] - fits[other]) for mark, other in _OTHER.items()}
    if any(proofs.values()) and not (declared and all(proofs.values())):
        return max(proofs, key=proofs.__getitem__)
    if not (declared or point_is_usual) and (text := next(filter(_EITHER_WAY["."].fullmatch, texts), None)):
        raise _ambiguous(f"'{text}'")
    return declared


def as_text(cells: pa.Array) -> pa.Array:
    """Any cells as trimmed text, empty where they are missing."""
    if pa.types.is_duration(cells.type):  # Arrow would print a bare count in an unstated unit.
        cells = pa.array(cells.to_pandas().astype(str), pa.string())
    try:
        text = cells.cast(pa.string())
    except pa.ArrowException:  # Lists and raw bytes.
        text = pa.array(map(str, cells.to_pylist()), pa.string())
    text = pc.replace_substring_regex(text.fill_null(""), "[\xa0\u2009\u202f\u3000]", " ")
    return pc.utf8_trim(pc.replace_substring(text, "\u2212", "-"), " \t\r\n\"'")


def is_numeric(cells: pa.Array) -> bool:
    kinds = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_null, pa.types.is_decimal)
    return any(is_kind(cells.type) for is_kind in kinds)


class Tag:
    """Turns one column into numbers, batch by batch, and remembers what was not a number."""

    def __init__(self, name: str, states: Mapping[str, float]) -> None:
        self.name, self._states = name, {**_TRUTHS, **states}
        self.numbers = 0
        self.unreadable = self.censored = 0
        self.met_text = False
        self.words: Counter[str] = Counter()
        self.unit = ""
        self._with_units: list[pd.DataFrame] = []
        self._rows = 0
        self._grouped: str | None = None
        self._has_other_mark = False

    def read(self, cells: pa.Array, decimal: str | None, is_record: np.ndarray) -> np.ndarray:
        """Words come as codes. They are only counted where `is_record`, so that units do not make a tag text."""
        first, self._rows = self._rows, self._rows + len(cells)
        if is_numeric(cells):
            self.numbers += len(cells) - cells.null_count
            return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        texts, mark, self.met_text = as_text(cells), decimal or ".", True
        plain = pc.match_substring_regex(texts, rf"^-?\d+([{mark}]\d+)?$").to_numpy(zero_copy_only=False)
        values = np.empty(len(texts))
        values[plain] = pc.replace_substring(texts.filter(plain), mark, ".").cast(pa.float64()).to_numpy()
        # Each distinct text among the rest is interpreted once.
        rest = texts.filter(~plain).dictionary_encode()
        distinct, codes = rest.dictionary.to_pylist(), rest.indices.to_numpy()
        counts = np.bincount(codes[is_record[~plain]], minlength=len(distinct)).tolist()
        parsed = [self._parse(text, count, decimal) for text, count in zip(distinct, counts, strict=True)]
        values[~plain] = np.array(parsed)[codes]
        matches = {code: found for code, text in enumerate(distinct) if (found := WITH_UNIT.fullmatch(text))}
        if matches := {code: found for code, found in matches.items() if is_word(np.array(parsed[code]))}:
            split = {code: (self._parse(found["number"], 0, decimal), found["unit"]) for code, found in matches.items()}
            cut = pd.DataFrame.from_dict(split, "index", columns=["number", "unit"]).reindex(codes)
            cut = cut.set_axis(first + np.flatnonzero(~plain))[is_record[~plain]].dropna()
            self._with_units.append(cut[~is_word(cut["number"].to_numpy())])
        self.numbers += int((~np.isnan(values) & ~is_word(values))[is_record].sum())
        return values

    def numbers_with_units(
        self, bare: Callable[[], np.ndarray], series: Callable[[], np.ndarray | None]
    ) -> pd.Series | None:
        """Once all is read: by row, the numbers in the cells that have a unit, where a series' units agree."""
        if not self._with_units or not len(cells := pd.concat(self._with_units)) or len(cells) < self.unreadable / 2:
            return None
        values, keys = bare(), series()
        frame = pd.DataFrame({"bare": values, "series": 0 if keys is None else keys}).join(cells)
        with_units = [part for _, part in frame.groupby("series") if part["unit"].notna().any()]
        parts = [in_one_unit(part.dropna(subset="unit"), part["bare"].to_numpy()) for part in with_units]
        if not (found := list(filter(None, parts))):
            return None
        read = pd.concat(numbers for _, numbers in found)
        self.unit = listing(dict.fromkeys(unit for unit, _ in found if unit))
        self.numbers, self.unreadable = self.numbers + len(read), self.unreadable - len(read)
        self.words = Counter(
            {word: count for word, count in self.words.items() if self.unreadable or not WITH_UNIT.fullmatch(word)}
        )
        return read

    def is_text(self) -> bool:
        if self.numbers:
            return len(self.words) > _MAX_STATUS_WORDS and self.unreadable > self.numbers
        return not all(STATUS.search(word) for word in self.words)

    def has_few_words(self) -> bool:
        return self.is_text() and not self.numbers and len(self.words) <= _MAX_STATUS_WORDS

    def examples(self) -> str:
        return listing(f"'{word[:40]}'" for word, _ in self.words.most_common(3))

    def _parse(self, text: str, count: int, decimal: str | None) -> float:
        text = text.translate(_FULL_WIDTH)
        if negative := _ACCOUNTING_NEGATIVE.fullmatch(text):
            text = f"-{negative[1] or negative[2]}"
        if (censored := _CENSORED.fullmatch(text)) and np.isfinite(limit := self._parse(censored[2], 0, decimal)):
            self.censored += count
            return limit if censored[1] in ">\u2265" else limit / 2
        usual = decimal or "."
        for mark in (usual, _OTHER[usual]):
            if _NUMBER[mark].fullmatch(text):
                # "2,5" is safe to read among decimal points, but it leaves "1,250" in the same column open.
                self._has_other_mark |= mark != usual
                if _EITHER_WAY[_OTHER[usual]].fullmatch(text):
                    self._grouped = text
                if self._grouped and (decimal is None or self._has_other_mark):
                    raise _ambiguous(f"'{self._grouped}' in '{self.name}'")
                return float(re.sub(rf"[^-+\deE{mark}]", "", text).replace(mark, "."))
        if count and text.lower() not in self._states and not _BLANK.fullmatch(text):
            self.unreadable += count
            if text in self.words or len(self.words) <= _MAX_STATUS_WORDS:
                self.words[text] += count
        has_code = text and not _BLANK.fullmatch(text) and not STATUS.search(text)
        return self._states.get(text.lower(), word_code(text) if has_code else np.nan)


def _ambiguous(cell: str) -> DataError:
    return DataError(
        f"The mark in {cell} may set off decimals or thousands. "
        'Use one decimal mark throughout, and set `decimal` to "." or ",".'
    )
