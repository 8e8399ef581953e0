"""The Python API: an area's registered model, with the records that its plant file names."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd
from pydantic import ValidationError

from .config import Plant
from .data.layout import read_options
from .data.reading import parse_time, read_records
from .data.sources import read_source
from .errors import ConfigError
from .forecaster.frames import read_frame
from .forecaster.situation import Forecast, Situation
from .plant_file import describe_problems, load_plant
from .registry.store import Store
from .registry.versions import CHAMPION, find_version, open_forecaster

if TYPE_CHECKING:
    from .control.recommending import Recommendation
    from .control.what_if import Comparison

Table: TypeAlias = pd.DataFrame | Path  # with a time column or index, read by the rules for data files
Time: TypeAlias = str | pd.Timestamp | None


def open_model(plant_file: str | Path, area: str | None = None, model: str | int = CHAMPION) -> "AreaModel":
    """`model` is `champion`, `challenger` or a version number. `area` may be left out if there is only one."""
    plant = load_plant(Path(plant_file))
    return AreaModel(plant, plant.one_area(area), model)


class AreaModel:
    """Each method starts from the last record, or from `at`. `records` replaces the area's source."""

    def __init__(self, plant: Plant, area: str, model: str | int = CHAMPION, store: Store | None = None) -> None:
        self.area, self.store = plant.area(area), store or Store()
        self.version = find_version(self.store, plant.model_name(area), model)
        self.forecaster = open_forecaster(self.store, self.version)

    def __str__(self) -> str:
        return f"{self.version.name} version {self.version.version}"

    def forecast(self, plan: Table | None = None, *, at: Time = None, records: Table | None = None) -> Forecast:
        return self._situation(at, records).forecast(None if plan is None else self._read(plan))

    def what_if(
        self, plans: Mapping[str, str | Table], *, at: Time = None, records: Table | None = None
    ) -> "Comparison":
        """Each plan is a short form such as `T1=+2`, or a table of the tags that it changes."""
        from .control.what_if import what_if

        read = {name: plan if isinstance(plan, str) else self._read(plan) for name, plan in plans.items()}
        return what_if(self._situation(at, records), read)

    def recommend(
        self,
        goals: str | Sequence[str],
        *,
        known: Table | None = None,
        at: Time = None,
        records: Table | None = None,
        **options: Any,
    ) -> "Recommendation":
        """`options` are `weights`, `limits`, `rates`, `controls`, `move_cost` and `extrapolate`."""
        from .control.recommending import Wishes, recommend

        try:
            wishes = Wishes.model_validate({"goals": goals, **options})
        except ValidationError as error:
            raise ConfigError(f"An option is wrong.\n{describe_problems(error)}") from None
        planned = None if known is None else self._read(known)
        return recommend(self._situation(at, records), wishes, self.area.tags, planned)

    def report(self, *, at: Time = None, records: Table | None = None) -> str:
        """The report, as one HTML page."""
        from .registry.reports import report_page

        return report_page(self.store, self.area, self.version, self._situation(at, records))

    def _situation(self, at: Time, records: Table | None) -> Situation:
        values = read_source(self.area).values if records is None else self._read(records)
        return Situation.of(
            self.forecaster, values, None if at is None else parse_time(str(at), read_options(self.area))
        )

    def _read(self, table: Table) -> pd.DataFrame:
        options = read_options(self.area)
        if isinstance(table, pd.DataFrame):
            return read_frame(table, self.forecaster.layout, options)
        return read_records(Path(table), options).values
