"""The salt paper's comparison: what turns the tags into features, and what forecasts from them."""

from collections.abc import Callable
from functools import cache, partial

from ..config import Area
from ..models.autoencoder import autoencoder_shape
from ..training.learner import Pruner
from ..training.pretraining import Pretrained, pretrain
from .belief_network import fit_belief_network
from .bench import Bench
from .comparison import Candidate, Parts, Predictor
from .pca import fit_pca
from .svm import fit_svm


def extractors(bench: Bench) -> list[Candidate]:
    """Every extractor gives as many features, and each seed pretrains its own."""
    dataset = bench.dataset
    code = autoencoder_shape(len(dataset.layout.columns), bench.area.autoencoder).sizes[-1]

    def seeded(seed: int, **changes: str) -> Area:
        settings = bench.area.autoencoder.model_copy(update=changes)
        return bench.area.model_copy(update={"seed": seed, "autoencoder": settings})

    @cache
    def autoencoder(activation: str, seed: int) -> Pretrained:
        return pretrain(dataset, seeded(seed, activation=activation))

    def lstm(extract: Callable[[int], Pretrained], seed: int, prune: Pruner) -> tuple[Predictor, Parts]:
        extractor = extract(seed)
        predict, parts = bench.reading(extractor.encoder).train(seed, prune)
        return predict, parts._replace(extractor=extractor)

    def svm(seed: int, _: Pruner) -> tuple[Predictor, Parts]:
        extractor = autoencoder("normal", seed)
        return fit_svm(dataset, extractor.encoder.features(dataset.data.inputs), seed), Parts(extractor=extractor)

    return [
        Candidate("AE+LSTM", partial(lstm, partial(autoencoder, "normal"))),
        Candidate("sigmoid AE+LSTM", partial(lstm, partial(autoencoder, "sigmoid"))),
        Candidate("PCA+LSTM", partial(lstm, lambda _: fit_pca(dataset, code))),
        Candidate("DBN+LSTM", partial(lstm, lambda seed: fit_belief_network(dataset, seeded(seed)))),
        Candidate("raw tags+LSTM", bench.train),
        Candidate("AE+SVM", svm),
    ]
