"""The validation score: MAE relative to persistence, as a geometric mean over targets and parts of the period."""

import numpy as np

_MAX_PARTS = 4
_WEIGHTS = (0.0, 0.25, 0.5, 0.75, 1.0)


class ValidationScorer:
    """Forecasts are [origins, horizon, targets], with origins in time order."""

    def __init__(self, origins: np.ndarray, actual: np.ndarray, persistence: np.ndarray) -> None:
        self.origins, self._actual = origins, np.nan_to_num(actual)
        self._measured = ~np.isnan(actual) & ~np.isnan(persistence)
        # One rough part must not decide alone, but one shorter than two horizons says too little.
        span = int(origins[-1] - origins[0])
        count = min(max(span // (2 * actual.shape[1]), 1), _MAX_PARTS, len(origins))
        self._starts = np.linspace(0, len(origins), count, endpoint=False).astype(int)
        naive = self._errors(np.nan_to_num(persistence))
        self._scored = np.add.reduceat(self._measured.sum(axis=1), self._starts) > 0
        # Keeps the ratio finite over a part in which a target stood still.
        self._floor = 0.01 * naive.mean(axis=0) + 1e-9
        self._naive = naive + self._floor

    def score(self, forecasts: np.ndarray) -> float:
        return float(np.exp(self._log_ratios(forecasts)[self._scored].mean()))

    def correction_weights(self, base: np.ndarray, correction: np.ndarray) -> np.ndarray:
        """How much of each target's correction to use: it has to help steadily, not just on average."""
        ratios = np.array([self._log_ratios(base + weight * correction) for weight in _WEIGHTS])
        change = ratios - ratios[0]
        return np.take(_WEIGHTS, (change.mean(axis=1) + 0.5 * change.std(axis=1)).argmin(axis=0)).astype(np.float32)

    def _log_ratios(self, forecasts: np.ndarray) -> np.ndarray:
        return np.log((self._errors(forecasts) + self._floor) / self._naive)

    def _errors(self, forecasts: np.ndarray) -> np.ndarray:
        """[parts, targets]"""
        sizes = np.abs(forecasts - self._actual) * self._measured
        return np.add.reduceat(np.einsum("ohk->ok", sizes).astype(np.float64), self._starts)
