"""Accuracy on real plants, through the real commands, with plant files that hold only the required keys.

Each case is trained up to its `test_start` and backtested from its origins; `score.py`, beside the cases,
does the scoring. Every case is scored with no plan, and those whose inputs answer nothing also with their plan.
`--ablation` trains again with one part switched off at a time.
"""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

sys.path.insert(0, str(Path(__file__).parents[1]))

from plants import forget_servers

ABLATIONS = {
    "no autoencoder": {"search": {"features": ["raw"]}},
    "no Gaussian process": {"base": {"analogues": False}},
    "no adaptation": {"base": {"adaptation": 0}},
    "no linear model": {"base": {"linear": False}},
    "network alone": {"base": {"linear": False, "analogues": False}},
}


def plantcast(*arguments):
    done = subprocess.run([Path(sys.executable).with_name("plantcast"), *arguments], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)


def train(folder, work, keys):
    """The case, and the seconds that training took."""
    case = json.loads((folder / "case.json").read_text())
    area = {"source": str(folder.absolute() / "data.csv.gz"), "time": "time", case["role"]: case["inputs"]}
    area |= {key: case[key] for key in ("step", "horizon", "targets")}
    (work / "plant.yaml").write_text(yaml.safe_dump({"plant": "cases", "areas": {folder.name: area | keys}}))
    (work / "origins.txt").write_text("\n".join(case["origins"]))
    started = time.perf_counter()
    plantcast("train", work / "plant.yaml", "--until", case["test_start"])
    return case, time.perf_counter() - started


def backtest(work, *options):
    files = "--origins", work / "origins.txt", "--out", work / "forecasts.csv"
    plantcast("backtest", work / "plant.yaml", "--model", "challenger", *files, *options)
    return pd.read_csv(work / "forecasts.csv")


def without_network(folder, work):
    """The model just registered, with its network's correction switched off."""
    from plantcast import open_model

    model = open_model(work / "plant.yaml", folder.name, "challenger")
    model.forecaster.network.correction_weight[:] = 0
    return model.backtest(work / "origins.txt").table


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--seeds", type=int, nargs="*", default=[0])
    parser.add_argument("--ablation", action="store_true")
    options = parser.parse_args()
    folders = sorted(path.parent for path in options.cases.glob("*/case.json"))
    if not folders:
        sys.exit(f"{options.cases} holds no cases. Set CASES to a folder of them.")
    spec = importlib.util.spec_from_file_location("score", options.cases.absolute().parent / "score.py")
    scorer = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(scorer)

    runs = {f"seed {seed}": {"seed": seed} if seed else {} for seed in options.seeds}
    rows = []
    with tempfile.TemporaryDirectory() as temporary:
        forget_servers()
        work = Path(temporary)
        os.environ["PLANTCAST_HOME"] = str(work / "home")
        for label, keys in (runs | (ABLATIONS if options.ablation else {})).items():
            for folder in folders:
                case, seconds = train(folder, work, keys)
                on_plan = "plan" in case["tracks"]
                track = "no-plan" if "no-plan" in case["tracks"] else "no plan, on the plan track's other cases"
                forecasts = {(track, label): backtest(work, "--no-plan")}
                forecasts |= {("plan", label): backtest(work)} if on_plan else {}
                forecasts |= {("plan", "no network"): without_network(folder, work)} if on_plan and not keys else {}
                for (track, run), table in forecasts.items():
                    names = {"track": track, "run": run, "case": folder.name, "seconds": seconds}
                    rows.append(names | scorer.score(folder, table))
                    print(json.dumps(rows[-1]), file=sys.stderr, flush=True)

    for track, results in pd.DataFrame(rows).groupby("track"):
        for measure in ("relative_mae", "coverage", "relative_winkler", "seconds"):
            table = results.pivot_table(measure, "run", "case", sort=False)
            if measure.startswith("relative"):
                table["geometric mean"] = np.exp(np.log(table).mean(axis=1))
            else:
                table["mean"] = table.mean(axis=1)
            print(f"\n{track}: {measure}\n{table.round(0 if measure == 'seconds' else 3).to_string(index_names=False)}")


if __name__ == "__main__":
    main()
