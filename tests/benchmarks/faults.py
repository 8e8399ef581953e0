"""Faults injected into real plants' records, at each case's origins: the error with and without them.

A fault is put into one tag at a time: the first target, the first input, and the observed tag that matters most. Each
error is that of the forecast with no plan, over its error when the same readings are simply blank.
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import plantcast
from plantcast.errors import DataError

# Each gives the number of last readings that it spoils, and what they become, from the tag's values up to the origin.
FAULTS = {
    "zero": (1, lambda past, random: 0.0),
    "-99": (1, lambda past, random: -99.0),
    "-9999": (1, lambda past, random: -9999.0),
    "full scale": (1, lambda past, random: 10 ** np.ceil(np.log10(2 * np.nanmax(np.abs(past))))),
    "times 1000": (1, lambda past, random: 1000 * past[-1]),
    "plus 273.15": (1, lambda past, random: past[-1] + 273.15),
    "spike": (1, lambda past, random: past[-1] + 2 * (np.nanmax(past) - np.nanmin(past))),
    "zero for 6 steps": (6, lambda past, random: 0.0),
    "frozen for 24 steps": (24, lambda past, random: past[-25]),
    "dead for 24 steps": (24, lambda past, random: past[-25] + 1e-4 * np.nanstd(past) * random.normal(size=24)),
}
KEPT = 2600  # rows before each origin, which is more than a model reads


def error_of(model, past, actual):
    """The summed error of each target, and whether the forecast was flagged or refused."""
    try:
        table = model.forecast(records=past).table
    except DataError:
        return np.full(actual.shape[1], np.nan), True
    errors = np.abs(table["forecast"].to_numpy().reshape(actual.shape) - actual)
    return np.nansum(errors, axis=0), table["status"].iloc[0] != "ok"


def measure(folder, trials, count):
    case = json.loads((folder / "case.json").read_text())
    records = pd.read_csv(folder / "data.csv.gz", index_col="time", parse_dates=True).astype(float)
    keys = {case["role"]: case["inputs"]} | {key: case[key] for key in ("step", "horizon", "targets")}
    model = plantcast.fit(records, until=case["test_start"], trials=trials, progress=False, **keys)
    statuses = model.backtest(case["origins"], no_plan=True).table.groupby("origin")["status"].first()
    print(folder.name, statuses.value_counts().to_dict(), file=sys.stderr, flush=True)
    watched = [model.schema.columns[column] for column in model.forecaster.watched]
    roles = {"target": case["targets"], "input": case["inputs"], "observed": model.schema.observed}
    tags = {role: next((tag for tag in watched if tag in each), None) for role, each in roles.items()}

    rows, random = [], np.random.default_rng(0)
    for origin in statuses.index[statuses == "ok"][:: max(len(statuses) // count, 1)]:
        past = records[:origin][-KEPT:]
        actual = records[case["targets"]].reindex(model.schema.grid.after(origin, case["horizon"])).to_numpy()
        clean = error_of(model, past, actual)[0]
        for role, tag in ((role, tag) for role, tag in tags.items() if tag):

            def spoilt(length, values, past=past, tag=tag, actual=actual):
                changed = past.copy()
                changed.iloc[-length:, past.columns.get_loc(tag)] = values
                return error_of(model, changed, actual)

            blank = {length: spoilt(length, np.nan)[0] for length in {length for length, _ in FAULTS.values()}}
            for fault, (length, make) in FAULTS.items():
                values = make(past[tag].to_numpy(), random)
                low, high = model.forecaster.guard.sensors[["low", "high"]][model.schema.columns.index(tag)].tolist()
                # No guard can tell a value that the tag often has from a measurement.
                kind = (
                    "inside the range"
                    if np.ndim(values) == 0 and "frozen" not in fault and low <= values <= high
                    else fault
                )
                errors, flagged = spoilt(length, values)
                for target, error in enumerate(errors):
                    row = {"case": folder.name, "role": role, "fault": kind, "target": target, "flagged": flagged}
                    rows.append(row | {"error": error, "blank": blank[length][target], "clean": clean[target]})
    return pd.DataFrame(rows), (statuses != "ok").mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, nargs="+", help="the folder of each case")
    parser.add_argument("--trials", type=int, default=1)
    parser.add_argument("--origins", type=int, default=20)
    options = parser.parse_args()
    results = {folder.name: measure(folder, options.trials, options.origins) for folder in options.cases}
    rows = pd.concat(each[0] for each in results.values())
    sums = rows.dropna().groupby(["fault", "role", "case", "target"], sort=False)[["error", "blank", "clean"]].sum()
    ratios = (
        sums[["blank", "clean"]].rdiv(sums["error"], axis=0).map(np.log).groupby(level=[0, 1, 2], sort=False).mean()
    )
    by_fault = ratios.groupby(level=[0, 1], sort=False)
    table = np.exp(by_fault.mean()).add_prefix("over ").assign(worst_over_blank=np.exp(by_fault["blank"].max()))
    table["worst_case"] = by_fault["blank"].idxmax().str[2]
    table["flagged"] = rows.groupby(["fault", "role"])["flagged"].mean()
    print(table.round(3).to_string())
    flagged = pd.Series({name: each[1] for name, each in results.items()})
    print(f"Origins that are flagged as recorded: {flagged.mean():.1%}\n{flagged.to_string()}")


if __name__ == "__main__":
    main()
