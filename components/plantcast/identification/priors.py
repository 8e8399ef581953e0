"""Gaussian priors on impulse responses, and averaging them by their evidence.

They are the diagonal/correlated kernels of kernel-based identification (Pillonetto and others, Automatica 50, 2014),
with a dead time before the decay.
"""

from functools import cache
from itertools import product

import numpy as np
from scipy.special import logsumexp, softmax

_SCALES = np.logspace(-3, 1.5, 12) ** 2  # the variance of a step response, in deviations of the two tags


@cache
def kernels(edges: tuple[int, ...], with_dead_time: bool) -> np.ndarray:
    """[candidates, bins, bins]: a factor of each candidate's covariance. Its step response has unit variance."""
    starts, widths, longest = np.array(edges[:-1]), np.diff(edges), edges[-1]
    centres = starts + (widths - 1) / 2
    onsets = starts[starts <= longest / 3] if with_dead_time else starts[:1]
    factors = []
    for onset, decay, smoothness in product(onsets, np.geomspace(0.5, longest / 2, 9), (0.5, 10.0)):
        sizes = np.where(starts >= onset, np.exp(-(centres - centres[starts == onset]).clip(0) / decay), 0)
        correlation = np.exp(-np.abs(centres[:, None] - centres) / (decay * smoothness))
        factor = sizes[:, None] * np.linalg.cholesky(correlation)
        factors.append(factor / np.linalg.norm(np.cumsum(widths[:, None] * factor, axis=0), axis=1).max())
    return np.array(factors)


def broad_prior(candidates: np.ndarray) -> np.ndarray:
    return _mixed(candidates, np.full(len(candidates), 1 / len(candidates)))


def averaged_prior(candidates: np.ndarray, precision: np.ndarray, score: np.ndarray) -> tuple[np.ndarray, float]:
    """The factor of the candidates' mean covariance, over all scales, weighted by evidence; and the log Bayes factor.

    The log likelihood of weights w is score'w - w'(precision)w / 2. Where it is flat, the prior stays broad.
    """
    transposed = candidates.transpose(0, 2, 1)
    sizes, directions = np.linalg.eigh(transposed @ precision @ candidates)
    projections = np.einsum("cij,ci->cj", directions, transposed @ score) ** 2
    shrinkage = 1 + _SCALES[:, None, None] * sizes.clip(0)
    evidence = (_SCALES[:, None, None] * projections / shrinkage - np.log(shrinkage)).sum(axis=2) / 2
    return _mixed(candidates, _SCALES @ softmax(evidence)), logsumexp(evidence) - np.log(evidence.size)


def _mixed(candidates: np.ndarray, weights: np.ndarray) -> np.ndarray:
    sizes, directions = np.linalg.eigh(np.tensordot(weights, candidates @ candidates.transpose(0, 2, 1), 1))
    return directions * np.sqrt(sizes.clip(0))
