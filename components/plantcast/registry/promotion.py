"""Moving the `champion` alias."""

from typing import NamedTuple

import pandas as pd

from ..errors import ModelError
from ..evaluation.gate import Verdict, compare
from .store import Store
from .versions import CHALLENGER, CHAMPION, aliases, find_version, stored_test_forecasts


class Decision(NamedTuple):
    version: int
    verdict: Verdict


def promote(store: Store, name: str) -> Decision:
    """Make the challenger the first champion, if its test forecasts beat persistence."""
    challenger = find_version(store, name, CHALLENGER)
    number, champion = int(challenger.version), aliases(store, name).get(CHAMPION)
    if champion == number:
        return Decision(number, Verdict(True, "it is the champion already", {}))
    if champion is not None:
        raise ModelError(f"{name} has a champion, version {champion}. To replace it, move the alias in MLflow.")
    judged = stored_test_forecasts(store, challenger)
    step = pd.Timedelta((judged["time"] - judged["origin"]).min())
    verdict = compare(judged, "persistence", step)
    outcome = f"{'passed' if verdict.passed else 'refused'}: {verdict.reason}"
    store.client.set_model_version_tag(name, str(number), "gate", outcome)
    if verdict.passed:
        store.client.set_registered_model_alias(name, CHAMPION, str(number))
    return Decision(number, verdict)
