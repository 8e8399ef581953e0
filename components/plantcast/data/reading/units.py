"""Numbers that carry their unit in each cell, such as `80.6 °C`, or `1.01 kW` among watts."""

import re

import numpy as np
import pandas as pd

# With no space, one letter after a whole number is more likely part of a name, as in batch 12A.
WITH_UNIT = re.compile(
    r"(?P<number>[-+]?[\d.,]*\d(?:[eE][-+]?\d+)?)(?: |(?=[%°]|[^\W\d]{2})|(?<=[.,]\d)|(?<=[.,]\d\d))"
    r"(?P<unit>[%°]?(?:deg )?[^\W\d][\w/°]{0,9}(?:\(\w\))?|[%°])"
)
_PREFIXES = {"": 1.0, "µ": 1e-6, "m": 1e-3, "k": 1e3, "K": 1e3, "M": 1e6, "Mil": 1e6, "G": 1e9, "Bil": 1e9}
_PREFIXES |= {"Ki": 2.0**10, "Mi": 2.0**20, "Gi": 2.0**30}


def in_one_unit(cells: pd.DataFrame, bare: np.ndarray) -> tuple[str, pd.Series] | None:
    """From each cell's `number` and `unit`. None if those are no units, as a lab's flags are."""
    units, bare = set(cells["unit"]), np.abs(bare[np.abs(bare) > 0])
    if len(bare) > len(cells) / 10:  # only multiples can continue bare numbers: 999, 1.01 K
        values = cells["number"] * cells["unit"].map(_PREFIXES)
        return ("", values) if values.notna().all() and 1 <= values.abs().min() / bare.max() < 100 else None
    endings = sorted({unit[start:] for unit in units for start in range(min(len(unit), 3))}, key=len, reverse=True)
    for base in endings:
        if all(unit.endswith(base) and unit.removesuffix(base) in _PREFIXES for unit in units):
            return base, cells["number"] * cells["unit"].str.removesuffix(base).map(_PREFIXES)
    return None
