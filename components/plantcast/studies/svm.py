"""Support vector regression, one machine a target, with the penalty chosen on validation."""

from itertools import product

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVR

from ..training.dataset import Dataset
from .comparison import Predictor
from .tabular import TabularInputs

_PENALTIES = (0.1, 1.0, 10.0)


def fit_svm(dataset: Dataset, features: np.ndarray, seed: int) -> Predictor:
    """All machines share one Gaussian kernel matrix, so twelve targets forecast as fast as one."""
    tabular = TabularInputs(dataset, features)
    rows, labels = tabular.training_sample(seed)
    kernel, targets = rbf_kernel(rows), labels.shape[1]
    weights = np.zeros((len(_PENALTIES), len(rows), targets), dtype=np.float32)
    offsets = np.zeros((len(_PENALTIES), targets))
    for (option, penalty), target in product(enumerate(_PENALTIES), range(targets)):
        measured = np.flatnonzero(~np.isnan(labels[:, target]))
        machine = SVR(kernel="precomputed", C=penalty).fit(kernel[np.ix_(measured, measured)], labels[measured, target])
        weights[option, measured[machine.support_], target] = machine.dual_coef_[0]
        offsets[option, target] = machine.intercept_[0]

    def forecast(option: int, origins: np.ndarray) -> np.ndarray:
        return tabular.forecast(lambda new: rbf_kernel(new, rows) @ weights[option] + offsets[option], origins)

    best = min(
        range(len(_PENALTIES)), key=lambda option: dataset.scorer.score(forecast(option, dataset.scorer.origins))
    )
    return lambda origins: dataset.preprocessor.to_plant_units(forecast(best, origins))
