"""Finding a name that a user typed among the names that exist."""

import difflib
import unicodedata
from collections.abc import Iterable


def match_names(wanted: Iterable[str], available: Iterable[str]) -> dict[str, str]:
    """Map each wanted name to the available one spelt the same, or else the only one alike but for case."""
    exact, wanted = set(available), list(wanted)
    if exact.issuperset(wanted):
        return {name: name for name in wanted}
    alike: dict[str, list[str]] = {}
    for name in exact:
        alike.setdefault(_fold(name), []).append(name)
    matches = {}
    for name in wanted:
        candidates = [name] if name in exact else alike.get(_fold(name), [])
        if len(candidates) == 1:
            matches[name] = candidates[0]
    return matches


def suggest(name: str, available: Iterable[str]) -> str:
    """A sentence that offers the nearest available name, or lists the first few."""
    by_folded = {_fold(candidate): candidate for candidate in available}
    if nearest := difflib.get_close_matches(_fold(name), by_folded, n=1):
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    return f"Available: {listing(by_folded.values()) or 'none'}."


def listing(items: Iterable[object], most: int = 12) -> str:
    """The first items, comma separated, and how many more there are."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def plain_signs(text: str) -> str:
    """With single spaces, and signs as a keyboard has them."""
    return " ".join(text.split()).replace("\N{MINUS SIGN}", "-").replace("≤", "<=").replace("≥", ">=")


def _fold(name: str) -> str:
    # NFKC: é is one character or two, and µ has two code points, depending on who saved the file.
    # A leading apostrophe is what keeps a name such as =A1 text in a spreadsheet.
    return plain_signs(unicodedata.normalize("NFKC", name)).removeprefix("'").casefold()
