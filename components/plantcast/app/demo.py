"""Writing the demo's plant file and simulated records."""

import logging
from importlib.resources import files
from pathlib import Path

import pyarrow
from pyarrow import csv

from ..config.loader import load_plant
from ..simulation.gibbsite import simulate_gibbsite
from ..simulation.salt import simulate_salt
from ..utils.files import replacing

_LAB_DAYS = 7
logger = logging.getLogger(__name__)


def write_demo(plant: str, plant_file: Path) -> None:
    """`plant` is gibbsite or salt. Files that are there already are kept, as the user may have edited them."""
    plant_file.parent.mkdir(parents=True, exist_ok=True)
    if not plant_file.exists():
        plant_file.write_bytes(files("plantcast_conf").joinpath(f"{plant}.yaml").read_bytes())
    given = {name: area.source for name, area in load_plant(plant_file).areas.items()}
    sources = {name: source for name, source in given.items() if isinstance(source, Path) and not source.exists()}
    if not sources:
        return
    logger.info("Simulating the %s plant in %s", plant, plant_file.parent)
    tables = simulate_gibbsite() if plant == "gibbsite" else {"evaporation": simulate_salt()}
    if plant == "gibbsite":
        area = tables["area10"]
        tables["area10-lab"] = area.assign(AC=area["AC"].iloc[::_LAB_DAYS])
    for name in sources.keys() & tables.keys():
        records = tables.pop(name)
        sources[name].parent.mkdir(parents=True, exist_ok=True)
        with replacing(sources[name]) as file:
            csv.write_csv(pyarrow.Table.from_pandas(records.set_axis(records.index.astype(str)).reset_index()), file)
    pyarrow.default_memory_pool().release_unused()
