"""How soon monitoring notices the simulated gibbsite plant's capacity change, and how often it alarms without cause.

Each area's model is fitted on the first 2,600 days. The checks then run every 5 days, as `monitor` runs them.
Usage: python tests/benchmarks/monitoring.py [SEED...]
"""

import logging
import sys
from importlib.resources import files
from pathlib import Path

import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1]))

from plantcast.config.loader import load_plant
from plantcast.evaluation import monitoring
from plantcast.evaluation.backtest import Backtester
from plantcast.simulation.gibbsite import EXPANDED_AREA, EXPANDED_AT, simulate_gibbsite
from plants import fit

FITTED_DAYS, EVERY, TRIALS = 2600, 5, 1


def replay(area, records):
    """A row for each check on each day."""
    forecaster, tested = fit(records[:FITTED_DAYS], **area.model_dump() | {"search": {"trials": TRIALS}})
    days, settings = range(FITTED_DAYS, len(records), EVERY), area.monitoring
    forecasts = Backtester(forecaster, records).backtest(records.index[days]).loc[:, :"upper"]
    for day in days:
        present = Backtester(forecaster, records[: day + 1])
        recent = forecasts["origin"].between(monitoring.window_start(present, settings), present.latest)
        scored = present.outcomes.score(forecasts[recent])
        for check in (
            *monitoring.check_forecasts(scored, tested, area.interval, settings),
            monitoring.check_drift(present, settings),
            monitoring.check_stale(present, records.index[day], settings),
            monitoring.check_frozen(present),
        ):
            yield {"day": day, **check._asdict()}


def main(seeds):
    logging.disable(logging.WARNING)
    plant, stable = load_plant(Path(str(files("plantcast_conf") / "gibbsite.yaml"))), []
    for seed in seeds:
        for name, records in simulate_gibbsite(seed).items():
            checks = pd.DataFrame(replay(plant.area(name), records)).assign(seed=seed, area=name)
            change = int(EXPANDED_AT * len(records)) if name == EXPANDED_AREA else len(records)
            stable.append(checks[(checks["day"] < change) & (checks["state"] != "waiting")])
            alarms = checks[(checks["day"] >= change) & (checks["state"] == "alarm")]
            for first in alarms.drop_duplicates("name").itertuples():
                print(f"seed {seed}: {first.name} alarms {first.day - change} days after the change: {first.message}")
        print(f"Alarms in stable periods, up to seed {seed}:")
        alarmed = pd.concat(stable).assign(alarm=lambda checks: checks["state"] == "alarm")
        print(alarmed.groupby("name")["alarm"].agg(["sum", "size", "mean"]).round(3).to_string(), flush=True)


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]] or [0, 2, 3])
