"""Numbers that carry their unit in each cell, such as `80.6 °C`, or `1.01 kW` among watts."""

import re
from collections.abc import Mapping

WITH_UNIT = re.compile(
    r"(?P<number>[-+]?[\d.,]*\d)(?: |(?=[%°])|(?<=[.,]\d)|(?<=[.,]\d\d))(?P<unit>[%°]?[^\W\d][\w/°]{0,9}|[%°])"
)
_PREFIXES = {"": 1.0, "µ": 1e-6, "m": 1e-3, "k": 1e3, "K": 1e3, "M": 1e6, "Mil": 1e6, "G": 1e9, "Bil": 1e9}


def unit_factors(counts: Mapping[str, int], bare: int) -> tuple[str, dict[str, float]] | None:
    """A column's unit, and the factor for each that its cells have. None if they are no units, as a lab's flags are."""
    if len(counts) == 1 and sum(counts.values()) > bare and not (bare and counts.keys() <= _PREFIXES.keys()):
        return next(iter(counts)), dict.fromkeys(counts, 1.0)
    for base in [""] if bare else sorted({*counts, *(unit[1:] for unit in counts)} - {""}, key=len, reverse=True):
        if all(unit.endswith(base) and unit[: len(unit) - len(base)] in _PREFIXES for unit in counts):
            return base, {unit: _PREFIXES[unit[: len(unit) - len(base)]] for unit in counts}
    return None
