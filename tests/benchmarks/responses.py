"""Identified step responses against the true ones, on the simulated plants of `tests/loops.py`, over many seeds."""

import argparse
import sys
from pathlib import Path

import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1]))

from loops import CASES, identified, make, response_error
from plantcast.utils.threads import single_threaded


def measure(plant, seed):
    found = identified(case := make(plant, seed))
    row = {"plant": plant.__name__, "identifiable": case.identifiable, "feedback": found.stats.feedback}
    if found.stats.unidentifiable_reason:
        return row | {"refused": True}
    held = found.lower[-1] <= (case.mean_gain or case.response[len(found.curve) - 1]) <= found.upper[-1]
    return row | {"refused": False, "error": response_error(found.curve, case.response), "held": float(held)}


@single_threaded()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=[100, 130], metavar=("FIRST", "STOP"))
    seeds = range(*parser.parse_args().seeds)
    runs = pd.DataFrame(measure(plant, seed) for plant in CASES for seed in seeds)
    table = runs.groupby(["identifiable", "plant"], sort=False).agg(
        under_feedback=("feedback", "mean"),
        refused=("refused", "mean"),
        median_error=("error", "median"),
        largest_error=("error", "max"),
        band_holds_gain=("held", "mean"),
    )
    print(f"Simulated plants, {len(seeds)} seeds each\n{table.round(2).to_string(na_rep='')}")
    errors, held = runs["error"].dropna(), runs["held"].mean()
    print(f"Median error {errors.median():.3f}; over 0.2 in {(errors > 0.2).sum()} of {len(errors)}.")
    print(f"The 90% bands held {held:.1%} of the gains.")


if __name__ == "__main__":
    main()
