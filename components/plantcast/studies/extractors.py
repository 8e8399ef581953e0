"""The salt paper's comparison: what turns the tags into features, and what forecasts from them."""

from collections.abc import Callable
from functools import cache, partial

from ..config import Area
from ..models.encoder import autoencoder_shape
from ..training.learner import Pruner
from ..training.pca import fit_pca
from ..training.pretraining import Pretrained, fit_autoencoder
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
