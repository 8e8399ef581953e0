"""Training and backtesting a benchmark case through the real commands."""

import importlib.util
import json
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import yaml


def plantcast(*arguments):
    done = subprocess.run([Path(sys.executable).with_name("plantcast"), *arguments], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)


def folders_in(cases):
    if not (folders := sorted(path.parent for path in cases.glob("*/case.json"))):
        sys.exit(f"{cases} holds no cases. Set CASES to a folder of them.")
    return folders


def scorer(cases, name):
    """The module of that name beside the cases."""
    spec = importlib.util.spec_from_file_location(name, cases.absolute().parent / f"{name}.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def read_case(folder):
    return json.loads((folder / "case.json").read_text())


def train(folder, work, keys):
    """The case, and the seconds that training took."""
    case = read_case(folder)
    area = {"source": str(folder.absolute() / "data.csv.gz"), "time": "time", case["role"]: case["inputs"]}
    area |= {key: case[key] for key in ("step", "horizon", "targets")}
    (work / "plant.yaml").write_text(yaml.safe_dump({"plant": work.name, "areas": {folder.name: area | keys}}))
    (work / "origins.txt").write_text("\n".join(case["origins"]))
    started = time.perf_counter()
    plantcast("train", work / "plant.yaml", "--until", case["test_start"])
    return case, time.perf_counter() - started


def backtest(work, *options):
    files = "--origins", work / "origins.txt", "--out", work / "forecasts.csv"
    plantcast("backtest", work / "plant.yaml", "--model", "challenger", *files, *options)
    return pd.read_csv(work / "forecasts.csv")
