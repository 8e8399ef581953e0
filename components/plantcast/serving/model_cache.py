"""The loaded champions. A new one takes over only when it is ready, so no request meets a gap."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..app.areas import PlantArea
from ..app.model import Model
from ..app.registered import open_version
from ..config.loader import load_plant
from ..errors import ModelError, StoreError, cause_of
from ..forecaster.context import ForecastContext
from ..registry.versions import CHAMPION
from ..utils.timeouts import call_with_timeout

_STORE_SECONDS = 5

logger = logging.getLogger(__name__)


class Champion(NamedTuple):
    version: int
    model: Model


class ModelCache:
    def __init__(self, areas: Sequence[PlantArea]) -> None:
        self._areas, self.store_answers = list(areas), True
        self._opened_under: dict[str, PlantArea] = {}
        self._read = {area.name: area.plant_file.read_bytes() for area in areas}
        self.loaded: dict[str, Champion | None] = {area.name: None for area in areas}
        self.problems: dict[str, str | None] = dict.fromkeys(self.loaded)

    def refresh(self) -> None:
        for place, area in enumerate(self._areas):
            problem = None
            try:
                if (text := area.plant_file.read_bytes()) != self._read[area.name]:
                    area = replace(area, plant=load_plant(area.plant_file))
                    self._areas[place], self._read[area.name] = area, text
                self._refresh(area)
            except Exception as error:  # whatever the store does, the model in memory goes on answering
                problem = cause_of(error)
                if self.problems[area.name] is None:
                    logger.warning("%s: cannot follow the champion, and will keep trying: %s", area.name, problem)
            self.problems[area.name] = problem

    @contextmanager
    def polling(self, seconds: float) -> Iterator[None]:
        stopped = threading.Event()

        def poll() -> None:
            while not stopped.wait(seconds):
                self.refresh()

        with suppress(StoreError):  # opening the store may take longer than a poll is given
            self._areas[0].store()
        self.refresh()
        threading.Thread(target=poll, daemon=True).start()
        try:
            yield
        finally:
            stopped.set()

    def check_store(self, name: str) -> int | None:
        """The champion's number. A server that hangs counts as down, long before its client gives up."""
        area = next(each for each in self._areas if each.name == name)
        try:
            number = call_with_timeout(lambda: area.registered.aliases().get(CHAMPION), _STORE_SECONDS)
        except ModelError:
            raise
        except Exception as error:
            self.store_answers = False
            raise StoreError(f"MLflow does not answer: {cause_of(error)}.") from None
        self.store_answers = True
        return number

    def _refresh(self, area: PlantArea) -> None:
        number, present = self.check_store(area.name), self.loaded[area.name]
        if number != (present.version if present else None) or (number and self._opened_under[area.name] is not area):
            self.loaded[area.name] = Champion(number, _warmed_up(open_version(area, number))) if number else None
            self._opened_under[area.name] = area
            logger.info("%s: %s", area.name, f"serving version {number}" if number else "the champion alias is gone")


def _warmed_up(model: Model) -> Model:
    """The first forecast compiles kernels, and shows that the model runs at all."""
    times = model.schema.grid.after(model.forecaster.fitted_until, 2)
    usual = np.tile(model.forecaster.model.preprocessor.statistics.center, (len(times), 1))
    ForecastContext(model.forecaster, pd.DataFrame(usual, times, list(model.schema.columns))).forecast()
    return model
