"""For `closed_loop.py`: one simulated loop, whose records were made under feedback by an operator or a PI controller.

Each controller then follows set points that change without notice. The PI gains are tuned on the run that is scored.
"""

import copy
import time
from itertools import product

import numpy as np
import pandas as pd

import plantcast
from loops import HORIZON, Lag, Pi, drift, steps, table

PAST, STEPS, LEVEL = 6000, 600, 20
GAINS, RESET_STEPS = np.arange(0.1, 1.6, 0.1), (3, 5, 7, 10, 15, 25, 50, 100)


def operator(random):
    return lambda t, u, y: u[t - 1] - (0.35 * y[t] + random.normal(0, 0.12)) * (random.random() < 1 / 6)


def pi_set_points(random):
    law, wanted = Pi(0.45, 7), steps(random, PAST, 100, 0.9)
    return lambda t, u, y: law(wanted[t] - y[t])


class Loop:
    def __init__(self, recorded_under, seed):
        random, self.lag = np.random.default_rng(seed), Lag(2.0, 6, 2)
        self.disturbance, self.noise = drift(random, PAST + STEPS, 0.98, 0.15), random.normal(0, 0.05, PAST + STEPS)
        self.wanted = np.concatenate([np.zeros(PAST), steps(random, STEPS, 100, 0.5)])
        self.u, self.y = np.zeros((2, PAST + STEPS))
        self._advance(self.lag, self.u, self.y, recorded_under(random), range(1, PAST))

    def _advance(self, lag, u, y, law, times):
        for t in times:
            y[t] = lag(u[t - 1]) + self.disturbance[t] + self.noise[t]
            u[t] = law(t, u, y)

    def run(self, law):
        u, y = self.u.copy(), self.y.copy()
        self._advance(copy.deepcopy(self.lag), u, y, law, range(PAST, PAST + STEPS))
        deviation = np.abs(y - self.noise - self.wanted)[PAST:].mean()
        return {"deviation": deviation, "travel a step": np.abs(np.diff(u[PAST - 1 :])).mean()}


def pi_controller(loop, gain, reset_steps, wait):
    """A plan starts one step after its origin. With a `wait` of 1, PI acts on the same measurements as a plan."""
    law = Pi(gain, reset_steps)
    return lambda t, u, y: loop.u[PAST - 1] + law(loop.wanted[t - wait] - y[t - wait])


def recommending(loop, model, seconds):
    """It plans at every step."""
    planned = loop.u[PAST - 1]

    def law(t, u, y):
        nonlocal planned
        u[t], started = planned, time.perf_counter()
        advice = model.recommend(f"y={LEVEL + loop.wanted[t]}", records=table(u=u[: t + 1], y=y[: t + 1]))
        seconds.append(time.perf_counter() - started)
        planned = advice.plan["u"].iloc[0] - LEVEL
        return u[t]

    return law


def compare(recorded_under, seed, seconds):
    loop = Loop(recorded_under, seed)
    records = table(u=loop.u[:PAST], y=loop.y[:PAST])
    model = plantcast.fit(records, targets=["y"], controls=["u"], horizon=HORIZON, progress=False)
    results = {"hold": loop.run(lambda t, u, y: u[t - 1])}
    for name, wait in (("PI", 1), ("PI, a step sooner", 0)):
        tried = [loop.run(pi_controller(loop, *pair, wait)) for pair in product(GAINS, RESET_STEPS)]
        results[name] = min(tried, key=lambda each: each["deviation"])
    return pd.DataFrame(results | {"recommend": loop.run(recommending(loop, model, seconds))}).T
