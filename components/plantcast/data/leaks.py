"""Columns that hold the future: an average written back over its own period, or an undelayed copy of a delayed tag."""

import numpy as np
import pandas as pd

from .interpolation import rounding_of
from .schema import TableSchema

_MAX_ROWS = 4000
_MIN_PERIODS = 20
_ALIKE, _COPY = 0.9, 0.999  # correlations


def find_waits(table: pd.DataFrame, schema: TableSchema) -> tuple[dict[str, int], list[str]]:
    """How many steps after its time each such column was really known, and notes."""
    table, waits, notes = table.iloc[-_MAX_ROWS:], {}, []
    open_tags = [tag for tag in schema.columns if tag not in schema.planned and schema.rules(tag).delay is None]
    for tag in open_tags:
        if found := _averaged_tag(table, tag):
            waits[tag] = found[1]
            notes.append(
                f"{tag} is the average of {found[0]} over {found[1]} steps, written back over them, so it is read "
                f"{found[1]} steps late. `delay` under `tags` overrules this."
            )
    for original, delay in zip(schema.columns, schema.delays.tolist(), strict=True):
        for tag in copies_of(table[original], table[open_tags]) if schema.rules(original).delay else ():
            waits[tag] = max(waits.get(tag, 0), delay)
            notes.append(
                f"{tag} is a copy of {original}, so it has the same delay. `delay` under `tags` overrules this."
            )
    return waits, notes


def copies_of(original: pd.Series, others: pd.DataFrame) -> list[str]:
    """The columns that are `original` in another unit. Changes are compared, as any two trends correlate."""
    changes = others[original.notna()].diff()
    changes = changes.loc[:, changes.count() >= _MIN_PERIODS]
    with np.errstate(all="ignore"):
        correlations = changes.corrwith(original.dropna().diff(), method="spearman").abs()
    alike = correlations[correlations > _ALIKE].drop(original.name, errors="ignore")
    return [str(tag) for tag, each in alike.items() if each > _COPY or _differs_by_rounding(original, others[tag])]


def _differs_by_rounding(original: pd.Series, other: pd.Series) -> bool:
    first, second = pd.concat([original, other], axis=1).dropna().to_numpy().T
    slope, offset = np.polyfit(first, second, 1)
    most = 0.55 * (rounding_of(second) + abs(slope) * rounding_of(first))
    return bool(np.quantile(np.abs(second - slope * first - offset), 0.98) <= most)


def _averaged_tag(table: pd.DataFrame, tag: str) -> tuple[str, int] | None:
    """The tag whose mean over each constant period this one is, and the length of a period."""
    values = table[tag].ffill().to_numpy()
    starts = np.flatnonzero(np.abs(np.diff(values)) > 0) + 1
    if not _MIN_PERIODS < len(starts) < 0.55 * len(values):
        return None
    length = int(np.bincount(np.diff(starts)).argmax())
    if length < 2 or len(starts := starts[:-1][np.diff(starts) == length]) < _MIN_PERIODS:
        return None
    blocks, own = table.to_numpy()[starts[:, None] + np.arange(length)], values[starts]
    means = pd.DataFrame(blocks.mean(axis=1), columns=table.columns)
    with np.errstate(all="ignore"):
        slopes = means.apply(lambda mean: mean.cov(pd.Series(own))) / np.var(own, ddof=1)
        left = means - np.outer(own, slopes)
        # A set point that a tag tracks leaves the noise of the mean. An average leaves only its rounding.
        shares = (left - left.median()).abs().median() / (
            pd.DataFrame(blocks.std(axis=1)).median().to_numpy() / np.sqrt(length)
        )
    shares = shares[(left.std() < 0.3 * means.std()) & (shares < 0.25)].drop(tag, errors="ignore")
    return (str(shares.idxmin()), length) if len(shares) else None
