"""The loaded champions. A new one takes over only when it is ready, so no request meets a gap."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..config import Plant
from ..errors import cause_of
from ..forecaster.forecasting import forecast
from ..forecaster.model import Forecaster
from ..registry.store import Store
from ..registry.versions import CHAMPION, aliases, find_version, open_forecaster


class Champion(NamedTuple):
    version: int
    forecaster: Forecaster


class Champions:
    """`tell` hears of each change of model and each new problem."""

    def __init__(self, store: Store, plant: Plant, tell: Callable[[str], object]) -> None:
        self.store, self.plant, self._tell = store, plant, tell
        self.loaded: dict[str, Champion | None] = dict.fromkeys(plant.areas)
        self.problems: dict[str, str | None] = dict.fromkeys(plant.areas)
        self.store_answers = True

    def refresh(self) -> None:
        for area in self.loaded:
            problem = None
            try:
                self._refresh(area)
            except Exception as error:  # whatever the store does, the model in memory goes on answering
                problem = cause_of(error)
                if self.problems[area] is None:
                    self._tell(f"{area}: cannot follow the champion, and will keep trying: {problem}")
            self.problems[area] = problem

    @contextmanager
    def following(self, seconds: float) -> Iterator[None]:
        stopped = threading.Event()

        def follow() -> None:
            while not stopped.wait(seconds):
                self.refresh()

        self.refresh()
        threading.Thread(target=follow, daemon=True).start()
        try:
            yield
        finally:
            stopped.set()

    def _refresh(self, area: str) -> None:
        name, present = self.plant.model_name(area), self.loaded[area]
        try:
            number = aliases(self.store, name).get(CHAMPION)
        except Exception:
            self.store_answers = False
            raise
        self.store_answers = True
        if number == (present.version if present else None):
            return
        if number is None:
            self.loaded[area] = None
            self._tell(f"{area}: the champion alias is gone")
            return
        forecaster = open_forecaster(self.store, find_version(self.store, name, number))
        _warm_up(forecaster)
        self.loaded[area] = Champion(number, forecaster)
        self._tell(f"{area}: serving version {number}")


def _warm_up(forecaster: Forecaster) -> None:
    """The first forecast compiles kernels, and shows that the model runs at all."""
    layout = forecaster.layout
    times = layout.grid.after(forecaster.fitted_until, 2)
    usual = np.tile(forecaster.model.preprocessor.statistics.center, (len(times), 1))
    forecast(forecaster, pd.DataFrame(usual, times, list(layout.columns)))
