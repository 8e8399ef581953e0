"""The papers' regressors without memory, random forests and an SVM, which read a row for each origin and step."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVR

from ..data.splits import stratified_sample
from ..training.dataset import Dataset
from ..training.learner import Pruner
from ..training.pca import fit_pca
from .comparison import Candidate, Parts, Predictor, StudySetup

_TRAINING_ROWS = 2000
_MIN_OF_A_TARGET = 200
_ROWS_AT_ONCE = 4096
_PENALTIES = (0.1, 1.0, 10.0)
_TREES = 50
_SMALLEST_LEAF = 5
_MAX_TRIED_AT_A_SPLIT = 40  # keeps a wide table's forest as quick as a narrow one's


class TabularInputs:
    """A row holds the `features` at the origin, the plan at the step, the plan's mean up to it, and the step."""

    def __init__(self, dataset: Dataset, features: np.ndarray) -> None:
        self.dataset, self.features, self.horizon = dataset, features, dataset.schema.horizon
        self._plan = dataset.data.inputs[:, dataset.schema.planned_columns]
        self._plan_sums = self._plan.cumsum(axis=0, dtype=np.float64)

    def rows(self, origins: np.ndarray, steps: np.ndarray) -> np.ndarray:
        ends, steps = origins + steps, steps[:, None]
        mean_plan = (self._plan_sums[ends] - self._plan_sums[origins]) / steps
        ahead = np.sqrt(12) * (steps / self.horizon - 0.5)  # standardised, like the rest
        return np.hstack([self.features[origins], self._plan[ends], mean_plan, ahead], dtype=np.float32)

    def training_sample(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Rows, and their scaled targets: NaN where one was not measured."""
        labels = self.dataset.data.labels[: self.dataset.split.train.stop, : len(self.dataset.schema.targets)]
        measured = ~np.isnan(labels)
        measured[0] = False  # no origin comes before it
        ends = stratified_sample(np.flatnonzero(measured.any(axis=1)), _TRAINING_ROWS)
        for target in measured.T:
            if target[ends].sum() < _MIN_OF_A_TARGET:  # a lab value beside online tags
                ends = np.union1d(ends, stratified_sample(np.flatnonzero(target), _MIN_OF_A_TARGET))
        steps = np.random.default_rng(seed).integers(1, np.minimum(ends, self.horizon), endpoint=True)
        return self.rows(ends - steps, steps), labels[ends]

    def forecast(self, regress: Callable[[np.ndarray], np.ndarray], origins: np.ndarray) -> np.ndarray:
        """`regress` maps rows to [rows, outputs]; this gives [origins, horizon, outputs]."""
        starts, steps = np.repeat(origins, self.horizon), np.tile(np.arange(1, self.horizon + 1), len(origins))
        chunks = (slice(first, first + _ROWS_AT_ONCE) for first in range(0, len(starts), _ROWS_AT_ONCE))
        values = np.concatenate([regress(self.rows(starts[chunk], steps[chunk])) for chunk in chunks])
        return values.reshape(len(origins), self.horizon, -1)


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


def forests(setup: StudySetup) -> list[Candidate]:
    dataset, tags = setup.dataset, setup.dataset.schema.columns
    components = fit_pca(dataset, len(tags)).encoder.features(dataset.data.inputs)
    numbered = [f"PC {number}" for number in range(1, components.shape[1] + 1)]
    return [
        Candidate("forest on tags", partial(_fit_forests, dataset, dataset.data.inputs, tags)),
        Candidate("forest on components", partial(_fit_forests, dataset, components, numbered)),
    ]


def _fit_forests(
    dataset: Dataset, features: np.ndarray, names: Sequence[str], seed: int, _: Pruner
) -> tuple[Predictor, Parts]:
    schema, tabular = dataset.schema, TabularInputs(dataset, features)
    rows, labels = tabular.training_sample(seed)
    tried = min(rows.shape[1], _MAX_TRIED_AT_A_SPLIT)
    fitted = [
        RandomForestRegressor(_TREES, min_samples_leaf=_SMALLEST_LEAF, max_features=tried, random_state=seed).fit(
            rows[measured], values[measured]
        )
        for values, measured in zip(labels.T, ~np.isnan(labels.T), strict=True)
    ]
    planned = [f"{tag}, planned" for tag in schema.planned]
    importance = pd.DataFrame(
        [forest.feature_importances_ for forest in fitted],
        pd.Index(schema.targets, name="target"),
        pd.Index([*names, *planned, *planned, "steps ahead"], name="input"),
    )
    # A planned tag has two columns: its value at the step, and its mean up to it.
    summed = importance.T.groupby("input", sort=False).sum().T.stack().rename("importance").reset_index()

    def predict(origins: np.ndarray) -> np.ndarray:
        scaled = tabular.forecast(lambda new: np.column_stack([forest.predict(new) for forest in fitted]), origins)
        return dataset.preprocessor.to_plant_units(scaled)

    return predict, Parts(importance=summed)
