"""The gibbsite paper's feature analysis: random forests on the tags, and on as many principal components."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor

from ..training.dataset import Dataset
from ..training.learner import Pruner
from .comparison import Candidate, Parts, Predictor
from .pca import fit_pca
from .setup import StudySetup
from .tabular import TabularInputs

_TREES = 50
_SMALLEST_LEAF = 5
_MAX_TRIED_AT_A_SPLIT = 40  # keeps a wide table's forest as quick as a narrow one's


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
