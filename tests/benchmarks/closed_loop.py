"""`recommend` in closed loop on simulated plants, against holding the controls and PI control.

`single_loop.py` has the plants `operator` and `pi_set_points`. On `gibbsite`, operators run area 6 for ten years and
`plantcast train` fits the default model. Every controller then takes over the same plant for two years, under the
same disturbances, and sees only noisy measurements. Scores are of the true values. The PI gains are tuned on the
very run that they are scored on, which favours them.
"""

import argparse
import copy
import os
import subprocess
import sys
import tempfile
import time
from importlib.resources import files
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1]))

import single_loop

from plantcast.api import open_model
from plantcast.errors import DataError
from plantcast.simulation.gibbsite import CONTROLS, START, TRAINS, WARM_UP_DAYS, Refinery, record
from plantcast.simulation.operators import F45_AIM, MOVE_RULES
from plantcast.simulation.precipitation import NOMINAL
from plants import forget_servers

PLANTS = ("gibbsite", "operator", "pi_set_points")
AREA, PAST_DAYS, DAYS = "area6", 3653, 730
STEADY = {tag: NOMINAL[tag] * (TRAINS[AREA] if tag == "Q" else 1) for tag in CONTROLS}
GAINS, RESET_DAYS = (0.2, 0.5, 1.0, 1.5, 2.0, 3.0, 4.5, 7.0), (30, 100, 300, 1000, np.inf)


def measured(truth, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({tag: record(tag, values.to_numpy(), rng) for tag, values in truth.items()}, truth.index)


class Plant:
    """A seed's plant after its ten years, from which each controller starts."""

    def __init__(self, seed):
        self.refinery = Refinery(np.random.default_rng(seed), WARM_UP_DAYS + PAST_DAYS + DAYS)
        rows = [self.refinery.advance()[AREA] for _ in range(WARM_UP_DAYS + PAST_DAYS)][WARM_UP_DAYS:]
        self.dates = pd.date_range(START, periods=PAST_DAYS + DAYS, name="date")
        truth = pd.DataFrame(rows, self.dates[:PAST_DAYS]).drop(columns="Qs3")
        self.past = measured(truth, seed)
        typical = truth.mean().to_frame().T.iloc[np.zeros(DAYS, int)]
        self.errors = (measured(typical, seed + 1) - typical).to_numpy()  # the same for every controller

    def run(self, controller):
        refinery, tags, rows = copy.deepcopy(self.refinery), list(self.past), []
        records = np.vstack([self.past.to_numpy(), self.errors])
        for day in range(PAST_DAYS, PAST_DAYS + DAYS):
            rows.append(refinery.advance(**{AREA: controller(records[:day])})[AREA])
            records[day] += [rows[-1][tag] for tag in tags]
        truth = pd.DataFrame(rows)
        productivity = truth["A"] - truth["AC"] * truth["C"]
        return {
            "F45 deviation": (truth["F45"] - F45_AIM).abs().mean(),
            "productivity g/L": productivity.mean(),
            "alumina t/d": (productivity * truth["Q"]).mean() * 24 / 1000,
            "T1 travel a day": truth["T1"].diff().abs().mean(),
            "AC": truth["AC"].mean(),
        }


def pi_controller(plant, gain, reset_days):
    """T1, the one control with a strong effect on F45, on the median of three days, which ignores outliers."""
    column, reach, integral = plant.past.columns.get_loc("F45"), MOVE_RULES["T1"].max_move, 0.0

    def decide(records):
        nonlocal integral
        recent = records[-30:, column]
        error = np.median(recent[~np.isnan(recent)][-3:]) - F45_AIM
        if abs(wanted := gain * (error + integral)) < reach:  # no wind-up at a limit
            integral += error / reset_days
        return STEADY | {"T1": STEADY["T1"] + np.clip(wanted, -reach, reach)}

    return decide


def recommending(plant, model, highest_ac, every, seconds):
    """It follows each plan for `every` days. Q stays, so that productivity is not bought with throughput."""
    waiting, setting = [], dict(STEADY)

    def decide(records):
        if not waiting:
            frame = pd.DataFrame(records, plant.dates[: len(records)], plant.past.columns)
            started = time.perf_counter()
            limits = [f"Q={STEADY['Q']}"]
            try:
                plan = model.recommend([f"F45={F45_AIM}", f"AC<={highest_ac}"], limits=limits, records=frame).plan
            except DataError:  # the last record has a fault, so the controls stay for a day
                return dict(setting)
            seconds.append(time.perf_counter() - started)
            waiting.extend(plan.iloc[:every].to_dict("records"))
        setting.update(waiting.pop(0))
        return dict(setting)

    return decide


def trained_model(plant, folder):
    (folder / "data").mkdir(parents=True)
    plant.past.to_csv(folder / "data" / f"{AREA}.csv")
    (plant_file := folder / "plant.yaml").write_bytes(files("plantcast_conf").joinpath("gibbsite.yaml").read_bytes())
    os.environ["PLANTCAST_HOME"] = str(folder / "home")
    command = [Path(sys.executable).with_name("plantcast"), "train", plant_file, "--area", AREA]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return open_model(plant_file, AREA, "challenger")


def compare(plant, model, every, seconds):
    results = {"hold": plant.run(lambda _: STEADY)}
    tried = {pair: plant.run(pi_controller(plant, *pair)) for pair in product(GAINS, RESET_DAYS)}
    best = min(tried, key=lambda pair: tried[pair]["F45 deviation"])
    results["PI"] = tried[best] | {"gain": best[0], "reset days": best[1]}
    results["recommend"] = plant.run(recommending(plant, model, round(plant.past["AC"].median(), 4), every, seconds))
    return pd.DataFrame(results).T


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103, 104, 105])
    parser.add_argument("--every", type=int, default=3, help="days between plans, on gibbsite")
    parser.add_argument("--plants", nargs="+", choices=PLANTS, default=PLANTS)
    options = parser.parse_args()
    forget_servers()
    for name in options.plants:
        tables, seconds = {}, []
        for seed in options.seeds:
            if name == "gibbsite":
                with tempfile.TemporaryDirectory() as temporary:
                    model = trained_model(plant := Plant(seed), Path(temporary))
                    tables[seed] = compare(plant, model, options.every, seconds)
            else:
                tables[seed] = single_loop.compare(getattr(single_loop, name), seed, seconds)
            print(f"{name}, seed {seed} (simulated)\n{tables[seed].round(3).to_string(na_rep='')}\n", flush=True)
        means = pd.concat(tables).groupby(level=1, sort=False).mean().iloc[:, :4]
        print(f"{name}, mean\n{means.round(3).to_string()}")
        print(f"recommend took {np.median(seconds):.2f} s (median) and {max(seconds):.2f} s at most.\n")


if __name__ == "__main__":
    main()
