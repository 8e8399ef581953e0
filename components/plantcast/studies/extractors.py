"""The salt paper's comparison: what turns the tags into features, and what forecasts from them."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from sklearn.decomposition import PCA

from ..config import Area
from ..models.encoder import EncoderShape, autoencoder_shape
from ..training.dataset import Dataset
from ..training.learner import LearningCurve, Pruner
from ..training.pretraining import Pretrained, fit_autoencoder, sampled_rows, untrained_encoder, with_weights
from .belief_network import fit_belief_network
from .comparison import Candidate, Parts, Predictor, StudySetup
from .tabular import fit_svm


def extractors(setup: StudySetup) -> list[Candidate]:
    """Every extractor gives as many features, and each seed pretrains its own."""
    dataset = setup.dataset
    code = autoencoder_shape(len(dataset.schema.columns), setup.area.autoencoder).sizes[-1]

    def seeded(seed: int, **changes: str) -> Area:
        settings = setup.area.autoencoder.model_copy(update=changes)
        return setup.area.model_copy(update={"seed": seed, "autoencoder": settings})

    @cache
    def autoencoder(activation: str, seed: int) -> Pretrained:
        return fit_autoencoder(dataset, seeded(seed, activation=activation))

    def lstm(extract: Callable[[int], Pretrained], seed: int, prune: Pruner) -> tuple[Predictor, Parts]:
        extractor = extract(seed)
        predict, parts = setup.reading(extractor.encoder).train(seed, prune)
        return predict, parts._replace(extractor=extractor)

    def svm(seed: int, _: Pruner) -> tuple[Predictor, Parts]:
        extractor = autoencoder("normal", seed)
        return fit_svm(dataset, extractor.encoder.features(dataset.data.inputs), seed), Parts(extractor=extractor)

    return [
        Candidate("AE+LSTM", partial(lstm, partial(autoencoder, "normal"))),
        Candidate("sigmoid AE+LSTM", partial(lstm, partial(autoencoder, "sigmoid"))),
        Candidate("PCA+LSTM", partial(lstm, lambda _: fit_pca(dataset, code))),
        Candidate("DBN+LSTM", partial(lstm, lambda seed: fit_belief_network(dataset, seeded(seed)))),
        Candidate("raw tags+LSTM", setup.train),
        Candidate("AE+SVM", svm),
    ]


def fit_pca(dataset: Dataset, components: int) -> Pretrained:
    """On the autoencoder's scaling, so that their reconstruction errors compare."""
    train, validation = (sampled_rows(dataset, period) for period in (dataset.split.train, dataset.split.validation))
    encoder = untrained_encoder(
        dataset, EncoderShape(sizes=(train.shape[1], min(components, *train.shape)), activations=("linear",))
    )
    train, validation = (encoder.to_unit_range(rows).astype(np.float64) for rows in (train, validation))
    pca = PCA(encoder.shape.sizes[1], svd_solver="covariance_eigh").fit(train)
    layer = {
        "layers.0.weight": pca.components_.astype(np.float32),
        "layers.0.bias": (-pca.components_ @ pca.mean_).astype(np.float32),
    }
    errors = (
        [float(np.sqrt(np.square(pca.inverse_transform(pca.transform(rows)) - rows).mean()))]
        for rows in (train, validation)
    )
    return Pretrained(with_weights(encoder, layer, dataset), LearningCurve(next(errors), next(errors)))
