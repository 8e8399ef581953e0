"""The Gaussian process's covariance function, and the gradient of its fitting loss.

It is the sum of a Matérn 3/2 kernel on the inputs whose variance partly fades with the lag, a linear kernel,
a smooth and a rough drift in time, and noise. `scales` holds logarithms: each input's Matérn relevance, each
input's linear relevance, and then the variances and time constants.
"""

import numpy as np
from scipy.linalg import cholesky, lapack

# The Matérn kernel's steady variance, fading variance and time; the same pair for each drift; the noise.
INITIAL_TIME_SCALES = (-1.0, -2.0, 5.0, -3.0, 2.0, -2.0, 5.0, -4.0)


class Covariance:
    """`matrix` [rows, measured] is that of each row with the first `measured` rows, which also carry noise."""

    def __init__(self, scales: np.ndarray, inputs: np.ndarray, rows: np.ndarray, measured: int) -> None:
        nonlinear, linear, time_scales = np.split(np.exp(scales), [inputs.shape[1], 2 * inputs.shape[1]])
        self._steady, fading, fading_time, smooth, smooth_time, rough, rough_time, self._noise = time_scales
        self._near, self._along = (inputs - inputs[0]) * nonlinear, (inputs - inputs[0]) * linear
        lengths = np.square(self._near).sum(axis=1)
        squares = lengths[:, None] + lengths[:measured] - 2 * self._near @ self._near[:measured].T
        distance = np.sqrt(squares.clip(min=1e-12))
        self._decay = np.exp(-distance)
        self._matern = (1 + distance) * self._decay

        self._lags = np.abs(rows[:, None] - rows[:measured])
        self._times = np.arange(np.ptp(rows) + 1) / np.array([[fading_time], [smooth_time], [rough_time]])
        self._fading = np.array([[fading], [smooth], [rough]]) * np.exp(-self._times)  # [3, lags]
        self._variance = (self._steady + self._fading[0]).take(self._lags)
        drift = 1 + self._fading[1] * (1 + self._times[1]) + self._fading[2]
        self.matrix = drift.take(self._lags) + self._along @ self._along[:measured].T + self._matern * self._variance
        self.matrix[np.diag_indices(measured)] += self._noise + 1e-6

    def loss_gradient(self, values: np.ndarray) -> np.ndarray:
        """By `scales`, of the Student t loss (4 degrees of freedom) of predicting each value from those before it."""
        inverse = lapack.dtrtri(cholesky(self.matrix, lower=True, check_finite=False), lower=1)[0]
        innovations = inverse @ values
        inner = -np.tril(np.outer(5 * innovations / (4 + innovations**2), innovations))
        by_matrix = inverse.T @ (inner + inner.T + np.diag(1 - inner.diagonal())) @ inverse / 2

        by_square = -0.5 * by_matrix * self._variance * self._decay
        near = 4 * (by_square.sum(axis=1) @ self._near**2 - (self._near * (by_square @ self._near)).sum(axis=0))
        along = 2 * (self._along * (by_matrix @ self._along)).sum(axis=0)
        by_variance, by_drift = (
            np.bincount(self._lags.ravel(), each.ravel()) for each in (by_matrix * self._matern, by_matrix)
        )
        fading, smooth, rough = self._fading * [by_variance, by_drift, by_drift]
        return np.r_[
            near,
            along,
            [self._steady * by_variance.sum(), fading.sum(), fading @ self._times[0]],
            [smooth @ (1 + self._times[1]), smooth @ self._times[1] ** 2],
            [rough.sum(), rough @ self._times[2], self._noise * by_matrix.trace()],
        ]
