"""Simulated plants under feedback, whose true step responses are known.

Each gives its records, and the response of `y` to a step of `u` from the last record, for one unit of the step.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from plantcast.forecaster.control_stats import ControlStats
from plantcast.identification.feedback import find_feedback
from plantcast.training.preprocessing import split_table
from plants import make_area, make_table

HORIZON = 24


class Case(NamedTuple):
    records: pd.DataFrame
    response: np.ndarray  # from the step in which `u` moves, long enough to settle
    identifiable: bool = True
    feedback: bool = True
    controls: tuple = ("u",)
    step: float = 1.0  # the size of step that the response is for
    mean_gain: float | None = None  # where it differs from the gain at the last record


class Lag:
    """First order plus dead time. With no dead time, a move first shows one step later."""

    def __init__(self, gain, time_constant, dead_time=0):
        self.gain, self.pole, self.state = gain, np.exp(-1 / time_constant), 0.0
        self.waiting = [0.0] * dead_time

    def __call__(self, last_input):
        self.waiting.append(last_input)
        self.state = self.pole * self.state + (1 - self.pole) * self.gain * self.waiting.pop(0)
        return self.state


class Pi:
    def __init__(self, gain, integral_time, limit=np.inf):
        self.gain, self.integral_time, self.limit, self.total = gain, integral_time, limit, 0.0

    def __call__(self, error):
        if abs(self.gain * (error + self.total)) < self.limit or error * self.total < 0:
            self.total += error / self.integral_time
        return min(max(self.gain * (error + self.total), -self.limit), self.limit)


def drift(random, rows, pole, size):
    return lfilter([size], [1, -pole], random.normal(size=rows))


def steps(random, rows, every, size):
    return random.normal(0, size, rows)[np.cumsum(random.random(rows) < 1 / every)]


def upset(random, rows, size=0.12):
    return drift(random, rows, 0.98, size) + random.normal(0, 0.05, rows)


def response(*lags):
    values = np.ones(400)
    for lag in lags:
        values = np.array([0.0, *map(lag, values[:-1])])
    return values


def table(**columns):
    rows = len(columns["y"])
    return 20 + pd.DataFrame(columns, pd.date_range("2024-01-01", periods=rows, freq="h", name="time", unit="us"))


def simulate(plant, law, disturbance):
    u, y = np.zeros((2, len(disturbance)))
    for t in range(1, len(u)):
        y[t] = plant(u[t - 1]) + disturbance[t]
        u[t] = law(t, u, y)
    return u, y


def one_loop(random, rows, law, lag=(1.5, 5, 3), **keys):
    u, y = simulate(Lag(*lag), law, upset(random, rows))
    return Case(table(u=u, y=y), response(Lag(*lag)), **keys)


def designed(random, rows):
    moves = steps(random, rows, 12, 0.5)
    return one_loop(random, rows, lambda t, u, y: moves[t], feedback=False)


def operator(random, rows):
    return one_loop(random, rows, lambda t, u, y: u[t - 1] - (0.4 * y[t] + random.normal(0, 0.2)) * (t % 8 == 0))


def set_points(random, rows):
    law, wanted = Pi(0.4, 6), steps(random, rows, 60, 1.0)
    return one_loop(random, rows, lambda t, u, y: law(wanted[t] - y[t]))


def recorded_set_point(random, rows):
    law, wanted = Pi(0.4, 6), steps(random, rows, 60, 1.0)
    case = one_loop(random, rows, lambda t, u, y: law(wanted[t] - y[t]))
    return case._replace(records=case.records.assign(sp=20 + wanted))


def saturation(random, rows):
    law, wanted = Pi(0.5, 6, limit=0.6), steps(random, rows, 80, 0.8)
    return one_loop(random, rows, lambda t, u, y: law(wanted[t] - y[t]), step=0.3)


def dead_band(random, rows):
    law, wanted = Pi(0.4, 6), steps(random, rows, 80, 0.8)
    return one_loop(
        random, rows, lambda t, u, y: now if abs((now := law(wanted[t] - y[t])) - u[t - 1]) > 0.2 else u[t - 1]
    )


def long_dead_time(random, rows):
    law, wanted = Pi(-0.2, 10), steps(random, rows, 80, 1.5)
    return one_loop(random, rows, lambda t, u, y: law(wanted[t] - y[t]), lag=(-1.5, 4, 10))


def inverse_response(random, rows):
    slow, fast, law, wanted = Lag(3, 7), Lag(-1.2, 1.5), Pi(0.25, 8), steps(random, rows, 60, 1.5)
    u, y = simulate(lambda u: slow(u) + fast(u), lambda t, u, y: law(wanted[t] - y[t]), upset(random, rows))
    return Case(table(u=u, y=y), response(Lag(3, 7)) + response(Lag(-1.2, 1.5)))


def curved(random, rows):
    def valve(u):
        return 2 * np.expm1(0.5 * u)

    lag, law, wanted = Lag(1.5, 5, 1), Pi(0.35, 6, limit=2.5), steps(random, rows, 60, 1.0)
    u, y = simulate(lambda u: lag(valve(u)), lambda t, u, y: law(wanted[t] - y[t]), upset(random, rows, 0.08))
    true = response(Lag(1.5, 5, 1)) * (valve(u[-1] + 0.5) - valve(u[-1])) / 0.5
    return Case(table(u=u, y=y), true, step=0.5, mean_gain=1.5 * np.exp(0.5 * u.mean()))


def level(random, rows):
    """An integrating plant."""
    law, wanted, inflow = Pi(0.8, 40), steps(random, rows, 80, 0.6), drift(random, rows, 0.95, 0.05)
    u, y, stored = *np.zeros((2, rows)), 0.0
    for t in range(1, rows):
        stored += 0.1 * (u[t - 1] + inflow[t])
        y[t] = stored + random.normal(0, 0.02)
        u[t] = law(wanted[t] - y[t])
    return Case(table(u=u, y=y), 0.1 * np.arange(400))


def mediator(random, rows):
    """The operator watches a tray temperature, through which `u` acts."""
    first, second, rough, fine = Lag(1.2, 3, 1), Lag(-1.4, 5, 1), upset(random, rows), upset(random, rows, 0.04)
    u, tray, y = np.zeros((3, rows))
    for t in range(1, rows):
        tray[t], y[t] = first(u[t - 1]) + rough[t], second(tray[t - 1]) + fine[t]
        u[t] = u[t - 1] - (0.4 * tray[t] + random.normal(0, 0.25)) * (random.random() < 1 / 6)
    return Case(table(u=u, y=y, tray=tray), response(Lag(1.2, 3, 1), Lag(-1.4, 5, 1)))


def flow_meter(random, rows):
    """An observed tag measures the control itself."""
    case = operator(random, rows)
    return case._replace(records=case.records.assign(flow=3 * case.records["u"] + random.normal(0, 0.05, rows)))


def cascade(random, rows):
    """`u` is the set point of an inner flow loop, and the outer loop moves it."""

    def run(outer, rough, fine):
        inner, pipe, vessel = Pi(0.6, 2), Lag(1.0, 1.5), Lag(1.8, 8, 1)
        u, valve, flow, y = np.zeros((4, len(fine)))
        for t in range(1, len(u)):
            flow[t], y[t] = pipe(valve[t - 1]) + rough[t], vessel(flow[t - 1]) + fine[t]
            u[t] = outer(t, y[t])
            valve[t] = inner(u[t] - flow[t])
        return {"u": u, "y": y, "flow": flow, "valve": valve}

    law, wanted = Pi(0.4, 10), steps(random, rows, 70, 1.2)
    records = table(**run(lambda t, y: law(wanted[t] - y), upset(random, rows, 0.08), upset(random, rows, 0.08)))
    return Case(records, run(lambda t, y: 1.0, *np.zeros((2, 401)))["y"][1:])


def _with_feed(random, rows, law, **keys):
    feed, cooling = drift(random, rows, 0.97, 0.25), Lag(-1.8, 4, 1)
    disturbance = np.array([0.0, *map(cooling, feed[:-1])]) + upset(random, rows, 0.06)
    u, y = simulate(Lag(1.5, 5, 2), lambda t, u, y: law(t, feed[t], y[t]), disturbance)
    return Case(table(u=u, y=y, feed=feed), response(Lag(1.5, 5, 2)), **keys)


def ratio(random, rows):
    """`u` follows the feed, in a ratio that is changed now and then."""
    ratios = steps(random, rows, 40, 0.03)
    return _with_feed(random, rows, lambda t, feed, y: (1 + ratios[t]) * (10 + feed) - 10)


def feedforward_and_trim(random, rows):
    law, wanted = Pi(0.3, 8), steps(random, rows, 60, 1.0)
    return _with_feed(random, rows, lambda t, feed, y: feed + law(wanted[t] - y))


def irregular_lab(random, rows):
    sampled = random.random(rows) < 1 / 5
    law = lambda t, u, y: u[t - 1] - (0.3 * y[t - 2] + random.normal(0, 0.2)) * sampled[t - 2]  # noqa: E731
    case = one_loop(random, rows, law)
    return case._replace(records=case.records.assign(y=case.records["y"].where(sampled)))


def messy(random, rows):
    """Gaps, a shutdown, spikes and tags that have nothing to do with the loop."""
    case = set_points(random, rows)
    records = case.records.assign(**{f"other{index}": drift(random, rows, 0.99, 1) for index in range(20)})
    records = records.mask(random.random(records.shape) < 0.01)
    records.iloc[rows // 3 : rows // 3 + 100] = np.nan
    records.loc[random.random(rows) < 0.003, "y"] += 8
    records.iloc[-50:, :2] = case.records.iloc[-50:]
    return case._replace(records=records)


def on_off(random, rows):
    """Only the times of its moves answer the plant."""
    return one_loop(random, rows, lambda t, u, y: -0.6 * np.sign(y[t]) if abs(y[t]) > 0.3 else u[t - 1])


def fast_plant(random, rows):
    """Half of the response comes in the next step, but none within the step."""
    law, wanted = Pi(0.25, 2), steps(random, rows, 60, 1.0)
    return one_loop(random, rows, lambda t, u, y: law(wanted[t] - y[t]), lag=(2, 1.5, 0))


def split_range(random, rows):
    """One loop heats with `v` and cools with `u`."""
    law, lag, wanted = Pi(0.4, 7), Lag(2.0, 6, 2), steps(random, rows, 80, 1.0)
    output, y = simulate(lambda u: lag(max(u, 0.6 * u)), lambda t, u, y: law(wanted[t] - y[t]), upset(random, rows))
    records = table(u=np.maximum(-output, 0), v=np.maximum(output, 0), y=y)
    return Case(records, response(Lag(-1.2, 6, 2)), controls=("u", "v"))


def fixed_law(random, rows):
    law = Pi(0.4, 6)
    return one_loop(random, rows, lambda t, u, y: law(-y[t]), identifiable=False)


def fixed_law_read_back(random, rows):
    """The record of `u` has noise, which looks like a test but never reached the plant."""
    case = fixed_law(random, rows)
    return case._replace(records=case.records.assign(u=case.records["u"] + random.normal(0, 0.03, rows)))


def fixed_law_second_sensor(random, rows):
    """The loop reads a better sensor than the one that is recorded, so `u` seems to lead `y`."""
    case = fixed_law(random, rows)
    return case._replace(records=case.records.assign(y=case.records["y"] + random.normal(0, 0.1, rows)))


def fixed_law_on_change(random, rows):
    case, stored = fixed_law(random, rows), [20.0]
    for value in case.records["u"][1:]:
        stored.append(value if abs(value - stored[-1]) > 0.1 else stored[-1])
    return case._replace(records=case.records.assign(u=stored))


def follower(random, rows):
    """`u` follows a random walk, and does nothing to it."""
    walk = random.normal(0, 0.2, rows).cumsum()
    return Case(table(u=0.5 * walk, y=walk + random.normal(0, 0.1, rows)), np.zeros(400), identifiable=False)


def pure_feedforward(random, rows):
    return _with_feed(random, rows, lambda t, feed, y: 1.1 * feed, identifiable=False)


def fixed_ratio(random, rows):
    u, one, other = steps(random, rows, 12, 0.5), Lag(1.5, 5, 2), Lag(-0.4, 3)
    y = np.array([0.0, *(one(each) + other(2 * each) for each in u[:-1])]) + upset(random, rows)
    return Case(table(u=u, v=2 * u, y=y), response(Lag(1.5, 5, 2)), False, False, ("u", "v"))


def within_one_step(random, rows, lag=(2.0, 5, 0)):
    """Means of ten scans of a fast loop, whose set point changes."""
    law, wanted = Pi(0.5 / (1 + lag[2] / lag[1]), lag[1]), steps(random, 10 * rows, 600, 0.6)
    u, y = simulate(Lag(*lag), lambda t, u, y: law(wanted[t] - y[t]), drift(random, 10 * rows, 0.998, 0.05))
    u, y, first = (each.reshape(-1, 10).mean(axis=1) for each in (u, y, response(Lag(*lag))))
    return Case(table(u=u, y=y), np.pad(first, (0, 360), mode="edge"), identifiable=False)


def never_moved(random, rows):
    return one_loop(random, rows, lambda t, u, y: 0.0, identifiable=False, feedback=False)


CASES = [
    designed,
    operator,
    set_points,
    recorded_set_point,
    saturation,
    dead_band,
    long_dead_time,
    inverse_response,
    curved,
    level,
    mediator,
    flow_meter,
    cascade,
    ratio,
    feedforward_and_trim,
    irregular_lab,
    messy,
    on_off,
    fast_plant,
    split_range,
    fixed_law,
    fixed_law_read_back,
    fixed_law_second_sensor,
    fixed_law_on_change,
    follower,
    pure_feedforward,
    fixed_ratio,
    within_one_step,
    never_moved,
]


def make(plant, seed=0, rows=6000):
    return plant(np.random.default_rng([seed, *plant.__name__.encode()]), rows)


def response_error(found, true):
    """Over the horizon: 0 is exact, and 1 is no better than finding no effect."""
    return float(np.abs(found[:HORIZON] - true[:HORIZON]).mean() / np.abs(true[:HORIZON]).mean())


class Found(NamedTuple):
    """In plant units. The curve is for the case's step from its last record, and the band for the mean level."""

    stats: ControlStats
    curve: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    contradictions: tuple


def identified(case, **keys):
    """The response of `y` to `u` as training finds it, without fitting a forecaster."""
    area = make_area(targets=["y"], controls=list(case.controls), horizon=HORIZON, **keys)
    dataset = split_table(make_table(case.records, area), area)
    structure, feedback = find_feedback(dataset.table[: dataset.split.test.start], dataset.preprocessor)
    dataset = replace(dataset, structure=structure, feedback=feedback).with_all_records()
    controls, responses = dataset.identify()
    center, spread = dataset.preprocessor.statistics[:2]
    midway = (case.records["u"].iloc[-1] + case.step / 2 - center[1]) / (spread[1] or 1)
    bands = np.array([responses.curves, responses.lower, responses.upper])[:, 0, 0] * spread[0] / (spread[1] or 1)
    curve, lower, upper = responses.by_step(bands, responses.lags[-1] + 1)
    return Found(
        controls["u"], curve * (1 + 2 * responses.curvatures[0, 0] * midway), lower, upper, responses.contradictions
    )
