"""The search stage: the best of the searched networks, or the one that the plant file pins."""

import numpy as np
from optuna.storages import BaseStorage

from ..config import Area
from ..models.encoder import Encoder
from ..models.network import AnchoredNetwork
from .base import fit_base
from .dataset import Dataset
from .networks import Workshop
from .search import Candidate, Launcher, Tracker, TrialResult, Winner, in_threads, open_study, search, trial_seed


def needs_encoder(area: Area) -> bool:
    return area.network is None or area.network.features == "encoder"


def open_workshop(dataset: Dataset, area: Area, encoder: Encoder | None) -> Workshop:
    """Fits the base forecast, where the area's networks are anchored on one."""
    anchored = area.network.anchored if area.network else area.search.sampler != "paper"
    base = fit_base(dataset.data, dataset.origins(dataset.split.train), area.base) if anchored else None
    return Workshop(dataset, encoder, base, area.accelerator)


def find_winner(
    workshop: Workshop,
    area: Area,
    study_name: str,
    storage: BaseStorage | None,
    tracker: Tracker,
    launch: Launcher | None = None,
) -> Winner:
    """Without `launch`, the trials train in this process."""
    if launch is None:
        with in_threads(workshop) as launch:
            return find_winner(workshop, area, study_name, storage, tracker, launch)
    if area.network is None:
        winner = search(workshop, area, open_study(area, study_name, storage), tracker, launch)
    else:
        winner = Winner(0, launch(Candidate(0, area.network, area.recipe, trial_seed(area.seed, 0), []))())
        tracker.trial_finished(TrialResult(0, area.network, winner.trained))
    if isinstance(network := winner.trained.model.network, AnchoredNetwork) and (base := workshop.base_score()):
        network.gain.mul_(_lasting_share(winner.trained.curve.best / base))
    return winner


def _lasting_share(error_left: float) -> float:
    """Trial, epoch and gain were all picked on one validation period, so a small win there is half luck."""
    return float(np.interp(error_left, [0.6, 0.8], [1.0, 0.5]))
