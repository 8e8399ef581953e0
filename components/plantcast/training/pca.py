"""Principal components of the training rows, as an encoder."""

import numpy as np
from sklearn.decomposition import PCA

from ..models.encoder import EncoderShape
from .dataset import Dataset
from .learner import LearningCurve
from .pretraining import Pretrained, sampled_rows, untrained_encoder, with_weights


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
        [float(np.sqrt(np.square(pca.inverse_transform(pca.transform(rows)) - rows).mean()))] if len(rows) else []
        for rows in (train, validation)
    )
    return Pretrained(with_weights(encoder, layer, dataset), LearningCurve(next(errors), next(errors)))
