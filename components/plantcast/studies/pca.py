"""Principal components of the training rows, as an encoder."""

import torch

from ..models.encoder import EncoderShape
from ..training.dataset import Dataset
from ..training.learner import Curve, masked_loss
from ..training.pretraining import Pretrained, sampled_rows, standardise_code, unit_range_encoder


@torch.no_grad()
def fit_pca(dataset: Dataset, components: int) -> Pretrained:
    """On the autoencoder's scaling, so that their reconstruction errors compare."""
    tags = dataset.data.inputs.shape[1]
    encoder = unit_range_encoder(dataset, EncoderShape(sizes=(tags, min(components, tags)), activations=("linear",)))
    train, validation = (
        encoder.to_unit_range(sampled_rows(dataset, period))
        for period in (dataset.split.train, dataset.split.validation)
    )
    mean = train.mean(0)
    centred = (train - mean).double()
    directions = torch.linalg.eigh(centred.T @ centred).eigenvectors.flip(1)[:, :components].float()
    encoder.get_parameter("layers.0.weight").copy_(directions.T)
    encoder.get_parameter("layers.0.bias").copy_(-mean @ directions)

    def error(rows: torch.Tensor) -> float:
        return masked_loss(encoder(rows) @ directions.T + mean - rows, "rmse").item()

    return Pretrained(standardise_code(encoder, dataset), Curve([error(train)], [error(validation)]))
