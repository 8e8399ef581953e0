"""Tags that hold a few words, such as a product grade. Each word becomes an indicator column, `TAG=WORD`."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from ..errors import DataError
from ..utils.names import listing, match_names
from .reading import Records
from .reading.numbers import is_word, word_code

MAX_WORDS = 12
_MIN_COUNT = 5
_NEW_WORD = -9999.0


def indicator_names(tag: str, words: Sequence[str]) -> list[str]:
    return [f"{tag}={word}" for word in words]


def find_words(records: Records, values: pd.DataFrame, wanted: Collection[str]) -> dict[str, tuple[str, ...]]:
    """The words of each text tag among `values`. It has none if it is of no use, and is not `wanted`."""
    found = {}
    for tag in values.columns if records.words else ():
        if is_word(column := values[tag].to_numpy()).any():
            codes, counts = np.unique(column[is_word(column)], return_counts=True)
            is_useful = len(codes) <= MAX_WORDS and (tag in wanted or np.count_nonzero(counts >= _MIN_COUNT) > 1)
            found[tag] = tuple(sorted(records.words[code] for code in codes.tolist())) if is_useful else ()
    return found


def with_indicators(records: pd.DataFrame, words: Mapping[str, Sequence[str]], strict: bool = False) -> pd.DataFrame:
    """Each text tag is replaced by its indicators. A word that is new is a bad reading or, if `strict`, an error."""
    for tag, name in match_names(words, records.columns).items():
        codes = records[name].to_numpy()[:, None]
        matches = codes == [word_code(word) for word in words[tag]]
        if strict and (is_new := ~matches.any(axis=1) & ~np.isnan(codes[:, 0])).any():
            raise DataError(
                f"At {records.index[is_new][0]}, {tag} is none of the words in training: {listing(words[tag])}."
            )
        indicators = pd.DataFrame(
            np.where(matches.any(axis=1, keepdims=True), matches, np.where(np.isnan(codes), np.nan, _NEW_WORD)),
            records.index,
            indicator_names(tag, words[tag]),
        )
        records = pd.concat([records.drop(columns=name), indicators], axis=1)
    return records
