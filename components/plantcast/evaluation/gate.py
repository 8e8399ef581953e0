"""The promotion gate: is a model better than a baseline by more than chance, with no target clearly worse?"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr

from ..utils.names import listing

MIN_BLOCKS = 4
_MAX_BLOCKS = 30
_CONFIDENCE = 0.95
_MIN_GAIN = 0.01
_TOLERATED_LOSS = 0.05


class Verdict(NamedTuple):
    passed: bool
    reason: str
    relative_mae: dict[str, float]  # of the model against the baseline, by target
    undecided: bool = False  # there was too little data to decide


class BlockErrors(NamedTuple):
    """The summed absolute errors [blocks, targets] of a forecast and of its baseline."""

    own: pd.DataFrame
    other: pd.DataFrame
    span: int  # in steps, from the first origin to the last

    @property
    def gains(self) -> pd.DataFrame:
        """Each block's gain, as a share of the larger mean error."""
        return (self.other - self.own) / (np.maximum(self.other.mean(), self.own.mean()) + 1e-12)


def compare_to_baselines(scored: pd.DataFrame, step: pd.Timedelta) -> dict[str, Verdict]:
    """The verdict against persistence and, if there is a `champion` column, against the champion.

    A target that the champion does not forecast has only persistence to beat.
    """
    verdicts = {"persistence": compare(scored, "persistence", step)}
    if "champion" in scored:
        shared = scored["tag"].isin(scored.dropna(subset="champion")["tag"].unique())
        verdicts["champion"] = compare(scored[shared], "champion", step)
    return verdicts


def compare(scored: pd.DataFrame, baseline: str, step: pd.Timedelta) -> Verdict:
    """Compare the `forecast` column with the `baseline` column, on the rows where both can be scored."""
    horizon, tags = max(int(scored["step"].max()), 1), scored["tag"].unique()
    rows = scored.dropna(subset=["actual", "forecast", baseline])
    if unmeasured := [tag for tag in tags if tag not in set(rows["tag"].unique())]:
        return Verdict(False, f"{listing(unmeasured)} was not measured in that period", {}, undecided=True)
    blocks = block_errors(rows, baseline, step)
    own, other, span = blocks.own[tags], blocks.other[tags], blocks.span
    count = min(span // horizon, _MAX_BLOCKS)
    ratios = (own.sum() + 1e-12) / (other.sum() + 1e-12)
    by_target = {str(tag): float(ratio) for tag, ratio in ratios.items()}
    if len(own) < MIN_BLOCKS:
        needed = max(MIN_BLOCKS * horizon - span, horizon * (MIN_BLOCKS - len(own)) if count >= MIN_BLOCKS else 1)
        return Verdict(
            False, f"too few origins to tell it from chance: it needs {needed} more records", by_target, undecided=True
        )

    gains = blocks.gains
    for tag, ratio in by_target.items():
        if ratio > 1 + _TOLERATED_LOSS and _significantly_positive(-gains[tag].to_numpy()):
            return Verdict(False, f"{tag} is clearly worse than {baseline}: {ratio:.2f} times its error", by_target)
    overall = float(np.exp(np.log(ratios).mean()))
    summary = f"its error is {overall:.2f} times that of {baseline}"
    if overall > 1 - _MIN_GAIN:
        return Verdict(False, f"{summary}, which is no gain", by_target)
    if not _significantly_positive(gains.mean(axis=1).to_numpy()):
        return Verdict(False, f"{summary}, which could be chance over {len(own)} blocks", by_target)
    return Verdict(True, f"{summary}, a significant gain over {len(own)} blocks", by_target)


def block_errors(scored: pd.DataFrame, baseline: str, step: pd.Timedelta) -> BlockErrors:
    """Forecasts from origins less than a horizon apart share their errors, so a block is at least that long."""
    elapsed = (scored["origin"] - scored["origin"].min()) / step
    span = int(elapsed.max()) + 1
    count = min(span // max(int(scored["step"].max()), 1), _MAX_BLOCKS)
    errors = scored[["forecast", baseline]].sub(scored["actual"], axis=0).abs()
    sums = errors.groupby([(elapsed * count // span).rename("block"), scored["tag"]]).sum().unstack(fill_value=0.0)
    return BlockErrors(sums["forecast"], sums[baseline], span)


def p_value_of_gain(gains: np.ndarray) -> float:
    """A one-sided t test that allows for the overlap of neighbouring blocks."""
    centred, count = gains - gains.mean(), len(gains)
    variance = (centred @ centred + 2 * max(centred[1:] @ centred[:-1], 0)) / (count - 1)
    return float(stdtr(count - 1, -gains.mean() / math.sqrt(variance / count + 1e-24)))


def _significantly_positive(gains: np.ndarray) -> bool:
    return p_value_of_gain(gains) < 1 - _CONFIDENCE
