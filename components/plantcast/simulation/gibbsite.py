"""Daily records of a simulated alumina refinery with three precipitation areas."""

import numpy as np
import pandas as pd

from .operators import MOVE_RULES, Operator
from .precipitation import NOMINAL, OUTPUTS, SIZE_TAGS, PrecipitationArea
from .signals import Faults, drift, measure, random_runs

START = "2011-01-01"
TRAINS = {"area3": 3, "area6": 4, "area10": 6}
SEED_SOURCE = "area10"
SEED_TAGS = {"area3": "Qs3", "area6": "Qs6"}  # the flow that each area receives
SEED_FLOW_M3_H = 8.0
EXPANDED_AREA = "area6"
EXPANDED_AT = 0.92  # the share of the span after which it has one more train
WARM_UP_DAYS = 300
IMPURITY_DEVIATION = 0.2
IMPURITY_MEMORY_DAYS = 25.0

SHUTDOWN_DAYS = (7, 15)
SHUTDOWN_SPAN = (0.2, 0.6)  # the part of the span in which the shutdown starts
SHORTEST_WITH_SHUTDOWN_DAYS = 365
LAB_CLOSURES_A_DAY = 1 / 45
LAB_CLOSURE_DAYS = 1.6

CONTROLS = tuple(MOVE_RULES)
LIQUOR_TAGS = ("A", "C", "S")
LAB_TAGS = (*LIQUOR_TAGS, *OUTPUTS)
# Controls and seed flows have no outliers: a planned step must be the only jump in them.
LOG_FAULTS = Faults(gap_rate=0.003)
LAB_FAULTS = Faults(outlier_rate=0.012, gap_rate=0.01)
# The noise's deviation in the tag's unit, and the decimals recorded.
PRECISION = {
    "Q": (2.0, 0),
    "T1": (0.1, 1),
    "Tn": (0.1, 1),
    "Cs": (4.0, 0),
    "A": (0.6, 1),
    "C": (0.8, 1),
    "S": (0.9, 1),
    "Qs3": (0.0, 1),
    "Qs6": (0.0, 1),
    "AC": (0.002, 4),
}
SIEVE_NOISE = 0.015  # times sqrt(F * (100 - F)), as for any counted share


def simulate_gibbsite(seed: int = 0, days: int = 3653) -> dict[str, pd.DataFrame]:
    """Each area's records as measured: controls, liquor composition, seed flows, size fractions and AC."""
    rng = np.random.default_rng(seed)
    running = _running_days(rng, days)
    truths = _run_refinery(rng, running)
    dates = pd.date_range(START, periods=days, freq="D", name="date")
    lab_closed = random_runs(rng, days, LAB_CLOSURES_A_DAY, LAB_CLOSURE_DAYS)
    records = {}
    for area, truth in truths.items():
        frame = pd.DataFrame({tag: record(tag, truth[tag].to_numpy(), rng) for tag in _tags(area)}, dates)
        frame.loc[lab_closed, list(LAB_TAGS)] = np.nan
        records[area] = frame
    return records


def _tags(area: str) -> list[str]:
    seed_tags = ["Qs6"] if area == "area6" else ["Qs3", "Qs6"]
    return [*CONTROLS, *LIQUOR_TAGS, *seed_tags, *OUTPUTS]


def _running_days(rng: np.random.Generator, days: int) -> np.ndarray:
    running = np.ones(days, dtype=bool)
    if days >= SHORTEST_WITH_SHUTDOWN_DAYS:
        start = int(days * rng.uniform(*SHUTDOWN_SPAN))
        running[start : start + rng.integers(*SHUTDOWN_DAYS)] = False
    return running


def _supplies(rng: np.random.Generator, days: int) -> pd.DataFrame:
    """What the areas share and their operators do not set: the liquor's composition and the seed flows."""
    caustic = NOMINAL["C"] + 3.0 * drift(rng, days, 40)
    supplies = {
        "A": caustic * (NOMINAL["A"] / NOMINAL["C"] + 0.008 * drift(rng, days, 15)),
        "C": caustic,
        "S": caustic + NOMINAL["S"] - NOMINAL["C"] + 2.5 * drift(rng, days, 150),
    }
    for tag in SEED_TAGS.values():
        pumps = random_runs(rng, days, 1 / 40, 20).astype(float) + random_runs(rng, days, 1 / 80, 10)
        supplies[tag] = SEED_FLOW_M3_H * pumps
    return pd.DataFrame(supplies)


class Refinery:
    """The three areas and their operators, with the disturbances of `days` days drawn in advance."""

    def __init__(self, rng: np.random.Generator, days: int) -> None:
        self.areas = {name: PrecipitationArea(trains) for name, trains in TRAINS.items()}
        self._operators = {name: Operator(rng) for name in TRAINS}
        self._impurity = {name: IMPURITY_DEVIATION * drift(rng, days, IMPURITY_MEMORY_DAYS) for name in TRAINS}
        self._supplies, self._day = _supplies(rng, days).to_dict("records"), 0

    def advance(self, **controls: dict[str, float]) -> dict[str, dict[str, float]]:
        """Each area's true values for one more day. `controls`, by area, overrule its operator."""
        supply, truths = self._supplies[self._day], {}
        seed_flows = {name: supply[tag] for name, tag in SEED_TAGS.items()}
        seed_flows[SEED_SOURCE] = -sum(seed_flows.values())
        for name, area in self.areas.items():
            inputs = self._operators[name].decide(area.trains) | controls.get(name, {}) | supply
            outputs = area.advance(inputs, seed_flows[name], self.areas[SEED_SOURCE], self._impurity[name][self._day])
            self._operators[name].observe(outputs["F45"])
            truths[name] = inputs | outputs
        self._day += 1
        return truths


def _run_refinery(rng: np.random.Generator, running: np.ndarray) -> dict[str, pd.DataFrame]:
    """Each area's true values. In a shutdown the tanks stand still and the rows are empty."""
    days = len(running)
    calendar = [*range(-WARM_UP_DAYS, 0), *np.flatnonzero(running).tolist()]
    refinery, rows = Refinery(rng, len(calendar)), []
    for day in calendar:
        if day == int(EXPANDED_AT * days):
            refinery.areas[EXPANDED_AREA].add_train()
        rows.append(refinery.advance())
    return {name: pd.DataFrame([row[name] for row in rows], calendar).reindex(range(days)) for name in TRAINS}


def record(tag: str, truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A tag's true values as the plant measures them."""
    if tag in SIZE_TAGS:
        noise = SIEVE_NOISE * np.sqrt((truth * (100 - truth)).clip(0))
        return measure(truth, rng, LAB_FAULTS, noise, decimals=2, limits=(0.0, 100.0))
    return measure(truth, rng, LAB_FAULTS if tag in LAB_TAGS else LOG_FAULTS, *PRECISION[tag])
