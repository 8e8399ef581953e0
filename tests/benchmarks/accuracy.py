"""Accuracy on real plants, through the real commands, with plant files that hold only the required keys.

Each case is trained up to its `test_start` and backtested from its origins; `score.py`, beside the cases,
does the scoring. Each case is scored on its tracks, `plan` and `no-plan`, with and without its network.
The chance of being off spec is scored too. `--ablation` trains again with one part switched off at a time.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.cases import backtest, folders_in, read_case, scorer, train
from plants import forget_servers

ABLATIONS = {
    "no encoder": {"search": {"features": ["named", "raw"]}},
    "no Gaussian process or analogues": {"base": {"analogues": False}},
    "no adaptation": {"base": {"adaptation": 0}},
    "no linear model": {"base": {"linear": False}},
    "network alone": {"base": {"linear": False, "analogues": False}},
}


def with_specs(folder):
    """An upper spec for each target, at its 70th percentile in the test period. No forecast depends on it."""
    case, records = read_case(folder), pd.read_csv(folder / "data.csv.gz", index_col="time", parse_dates=True)
    limits = records.loc[case["test_start"] :, case["targets"]].quantile(0.7)
    return records[case["targets"]], limits


def off_spec_scores(table, records, limits):
    """`brier` is relative to the better of the base rate's and that of "as it is now"."""
    keys = [pd.MultiIndex.from_arrays([pd.to_datetime(table[key]), table["tag"]]) for key in ("time", "origin")]
    actual, now = records.stack().reindex(keys[0]), records.ffill().stack().reindex(keys[1])
    limit, is_measured = table["tag"].map(limits).to_numpy(), actual.notna().to_numpy()
    rows = table.assign(is_off=actual.to_numpy() > limit, was_off=now.to_numpy() > limit)[is_measured]
    happened, rate = rows["is_off"].astype(float), rows.groupby("tag")["is_off"].transform("mean")
    own, *baselines = (((each - happened) ** 2).mean() for each in (rows["p_off_spec"], rate, rows["was_off"]))
    at_all = rows.groupby(["origin", "tag"])[["p_off_spec_by_then", "is_off"]].max().astype(float).mean()
    bias = rows["p_off_spec"].mean() - happened.mean()
    return {"brier": own / min(baselines), "off_spec_bias": bias, "any_time_bias": at_all.iloc[0] - at_all.iloc[1]}


def without_network(folder, work, no_plan):
    """The model just registered, with its network's weights set to zero."""
    from plantcast import open_model

    model = open_model(work / "plant.yaml", folder.name, "challenger")
    model.forecaster.network.blend_weights[:] = 0
    return model.backtest(work / "origins.txt", no_plan=no_plan).table


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--seeds", type=int, nargs="*", default=[0, 1, 2])
    parser.add_argument("--ablation", action="store_true")
    parser.add_argument("--only", nargs="*", help="the names of some cases")
    options = parser.parse_args()
    folders = [each for each in folders_in(options.cases) if not options.only or each.name in options.only]
    scores = scorer(options.cases, "score")

    runs = {f"seed {seed}": {"seed": seed} if seed else {} for seed in options.seeds}
    rows = []
    with tempfile.TemporaryDirectory() as temporary:
        forget_servers()
        work = Path(temporary)
        os.environ["PLANTCAST_HOME"] = str(work / "home")
        for label, keys in (runs | (ABLATIONS if options.ablation else {})).items():
            for folder in folders:
                records, limits = with_specs(folder)
                specs = {"tags": {tag: {"spec": [None, limit]} for tag, limit in limits.items()}}
                case, seconds = train(folder, work, keys | specs)
                forecasts = {}
                for track in (each for each in case["tracks"] if each != "soft"):
                    forecasts[track, label] = backtest(work, *["--no-plan"] * (track == "no-plan"))
                    if label in runs:
                        forecasts[track, f"{label}, no network"] = without_network(folder, work, track == "no-plan")
                for (track, run), table in forecasts.items():
                    names = {"track": track, "run": run, "case": folder.name, "seconds": seconds}
                    rows.append(names | scores.score(folder, table) | off_spec_scores(table, records, limits))
                    print(json.dumps(rows[-1]), file=sys.stderr, flush=True)

    for track, results in pd.DataFrame(rows).groupby("track"):
        for measure in (
            "relative_mae",
            "coverage",
            "relative_winkler",
            "brier",
            "off_spec_bias",
            "any_time_bias",
            "seconds",
        ):
            table = results.pivot_table(measure, "run", "case", sort=False)
            if measure.startswith("relative"):
                logs = np.log(table)
                table["real plants"] = np.exp(logs.loc[:, ~logs.columns.str.endswith("_sim")].mean(axis=1))
                table["geometric mean"] = np.exp(logs.mean(axis=1))
            else:
                table["mean"] = table.mean(axis=1)
            print(f"\n{track}: {measure}\n{table.round(0 if measure == 'seconds' else 3).to_string(index_names=False)}")


if __name__ == "__main__":
    main()
