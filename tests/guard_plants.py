"""Simulated plants and their models, for the tests of the guards."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from plants import train

FITTED = 2000
KEYS = {"targets": ["y"], "controls": ["u"], "horizon": 12, "network": {"units": [26], "history": 8}}
KEYS |= {"base": {"analogues": False}}


def hours(rows):
    return pd.date_range("2024-01-01", periods=rows, freq="h", name="time", unit="us")


def plain(rows=2500):
    random = np.random.default_rng(0)
    u = random.uniform(-1, 1, rows)[np.cumsum(random.random(rows) < 1 / 10)]
    y = 50 + 2 * np.pad(u, (3, 0), "edge")[:rows] + random.normal(0, 0.1, rows)
    return pd.DataFrame({"y": y, "u": u, "T": 80 + lfilter([0.7], [1, -0.98], random.normal(size=rows))}, hours(rows))


def driven():
    """`T` drives `y` too."""
    return (records := plain()).assign(y=records["y"] + 0.5 * (records["T"].shift(6).bfill() - 80))


def changed(records, tag, values, rows=slice(-1, None)):
    records = records.copy()
    records.iloc[rows, records.columns.get_loc(tag)] = values
    return records


@cache
def plain_model():
    return train(plain()[:FITTED], **KEYS)


@cache
def driven_model():
    return train(driven()[:FITTED], **KEYS | {"horizon": 6})


@cache
def spiky_model():
    records, random = plain()[:FITTED], np.random.default_rng(1)
    records.iloc[random.choice(FITTED, 40, replace=False), 0] += random.choice([-8, 8], 40)
    return train(records, **KEYS, cleaning={"outlier_z": 3, "smoothing": 1})
