"""Constraining a response by what the plant file declares, and finding where the records contradict that."""

import numpy as np
import pandas as pd
from scipy.stats import truncnorm

from ..config import KnownResponse

_CONTRADICTED = 3.5  # standard deviations
_VISIBLE = 0.15  # of a response's largest value


def declared_draws(known: KnownResponse, shape: tuple[int, ...], step: pd.Timedelta) -> np.ndarray | None:
    """[draws, lags] in plant units, if the declaration alone says what the whole response is."""
    if known.sign == "none":
        return np.zeros(shape)
    if not known.time_constant:
        return None
    elapsed = (np.arange(shape[1]) - _in_steps(known.dead_time, step)).clip(0)
    curve = -np.expm1(-elapsed / max(_in_steps(known.time_constant, step), 1e-9))
    return np.linspace(*known.gain_range, shape[0])[:, None] * curve


def constrained(draws: np.ndarray, known: KnownResponse, step: pd.Timedelta) -> np.ndarray:
    """The posterior draws [draws, lags] in plant units, given also the declaration."""
    if (declared := declared_draws(known, draws.shape, step)) is not None:
        # The shape is given, so the records only say where in its range the gain lies.
        shape = declared[np.abs(declared[:, -1]).argmax()]
        shape = shape / (shape[-1] or 1)
        sums = (np.abs(shape) > 0) / np.maximum(draws.var(axis=0), 1e-30) * shape
        return _truncated(draws @ sums / (shape @ sums or 1), *known.gain_range)[:, None] * shape

    if waited := int(np.ceil(_in_steps(known.dead_time, step))):
        last = min(waited, draws.shape[1]) - 1
        draws = _conditioned(draws, draws[:, last], np.zeros(len(draws))) * (np.arange(draws.shape[1]) > last)
    low, high = known.gain_range
    gains = _truncated(draws[:, -1], low, high)
    found = draws[:, -1]
    if low <= np.median(found) <= high or abs(found.mean()) < _CONTRADICTED * found.std():
        return _conditioned(draws, found, gains)
    # Against clear records, conditioning would bend only the tail, which they show worst.
    return draws * (gains / found)[:, None]


def contradiction(draws: np.ndarray, known: KnownResponse, step: pd.Timedelta) -> str | None:
    """How the unconstrained draws disagree with the declaration, if they clearly do."""
    curve, margins = np.median(draws, axis=0), _CONTRADICTED * draws.std(axis=0)
    sizes, (low, high) = np.abs(curve), known.gain_range
    clear = (sizes > margins) & (sizes > _VISIBLE * sizes.max())
    outside, shown = np.abs(curve - curve.clip(low, high)) > margins, f"the records show a gain of {curve[-1]:.3g}"
    if known.sign == "none" and clear.any():
        return f"declares no effect, but {shown}"
    if known.gain and outside[-1]:
        return f"declares a gain of {low:g} to {high:g}, but {shown}"
    if known.sign and not known.gain and outside[len(curve) // 4 :].any():  # at first a response may be inverse
        return f"declares a {known.sign} gain, but the records show an effect of {curve[outside][-1]:.3g}"
    if known.dead_time and clear.any():
        declared, first = _in_steps(known.dead_time, step), int(clear.argmax())
        quiet = np.count_nonzero(((sizes + margins < _VISIBLE * sizes.max()) & (sizes < 0.02 * sizes.max()))[:first])
        if first < declared - 1 or quiet > 1.5 * declared + 3:
            return f"declares a dead time of {known.dead_time}, but the records show an effect after {first} steps"
    return None


def _in_steps(duration: str | None, step: pd.Timedelta) -> float:
    return pd.Timedelta(duration or 0) / step


def _truncated(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Draws of a normal distribution, moved to the same quantiles of its part between `low` and `high`."""
    mean, deviation = values.mean(), values.std()
    if low == high or not deviation or ((values >= low) & (values <= high)).all():
        return values.clip(low, high)
    quantiles = (np.argsort(np.argsort(values)) + 0.5) / len(values)
    bounds = (low - mean) / deviation, (high - mean) / deviation
    return truncnorm.ppf(quantiles, *bounds, mean, deviation).clip(low, high)


def _conditioned(draws: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Moves each draw's value from `old` to `new`, and all its lags as they vary with that value."""
    centred = old - old.mean()
    return draws + np.outer(new - old, centred @ draws / (centred @ centred + 1e-300))
