"""The two problems that the rows are measured on."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from problem import Problem

from plantcast.app.demo import write_demo
from plantcast.config.loader import load_plant

DEMO_AREA = "area6"
# AutoLSTM's histories are multiples of the horizon, and this case has the shortest.
REAL_CASE = "flotation"
_DEMO_TEST_SHARE, _DEMO_ORIGINS = 0.2, 100


def demo_problem(work: Path) -> Problem:
    """The demo's area, with its last fifth held out."""
    plant_file = work / "gibbsite.yaml"
    write_demo("gibbsite", plant_file)
    area = load_plant(plant_file).area(DEMO_AREA)
    records = pd.read_csv(area.source, index_col=area.time)
    tail = records.iloc[int(len(records) * (1 - _DEMO_TEST_SHARE)) :]
    measured = tail[list(area.targets)].iloc[: -area.horizon].dropna().index
    origins = measured[np.linspace(0, len(measured) - 1, _DEMO_ORIGINS).astype(int)]
    return _describe(plant_file, DEMO_AREA, tail.index[0], list(origins))


def real_problem(work: Path, case_folder: Path) -> Problem:
    """With a plant file of only the required keys."""
    case = json.loads((case_folder / "case.json").read_text())
    area = {"source": str(case_folder.absolute() / "data.csv.gz"), "time": "time", "controls": case["inputs"]}
    area |= {key: case[key] for key in ("step", "horizon", "targets")}
    plant_file = work / "case.yaml"
    plant_file.write_text(yaml.safe_dump({"plant": "cases", "areas": {case_folder.name: area}}))
    return _describe(plant_file, case_folder.name, case["test_start"], sorted(case["origins"]))


def _describe(plant_file: Path, name: str, test_start: str, origins: list[str]) -> Problem:
    area = load_plant(plant_file).area(name)
    named = {*area.outputs, *area.planned, *area.ignore}
    tags = pd.read_csv(area.source, index_col=area.time, nrows=0).columns
    return Problem(
        plant_file=str(plant_file),
        area=name,
        source=str(area.source),
        time=area.time,
        step=area.step,
        horizon=area.horizon,
        targets=list(area.targets),
        helpers=list(area.helpers),
        planned=list(area.planned),
        observed=[tag for tag in tags if tag not in named],
        test_start=test_start,
        origins=origins,
    )
