"""How long a clean CSV takes to load, against PyArrow alone: python tests/benchmarks/loading.py"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from plantcast.config import Reading
from plantcast.data.reading import read_records


def write_records(path, rows, tags):
    random = np.random.default_rng(0)
    columns = {f"tag{tag}": random.normal(100, 10, rows).round(4) for tag in range(tags)}
    times = pd.date_range("2024", periods=rows, freq="5min", unit="s")
    pyarrow.csv.write_csv(pa.table({"time": times} | columns), path)


def seconds(load):
    start = time.perf_counter()
    load()
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"rows": 80_000, "tags": 589, "repeats": 5, "threads": pa.cpu_count()}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    pa.set_cpu_count(given.threads)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "records.csv"
        write_records(path, given.rows, given.tags)
        # In turns, so that both meet the same load on the machine.
        pairs = [
            (seconds(lambda: pyarrow.csv.read_csv(path)), seconds(lambda: read_records(path, Reading(time="time"))))
            for _ in range(given.repeats)
        ]
    arrow, ours = map(statistics.median, zip(*pairs, strict=True))
    print(f"{given.rows:,} x {given.tags}, {given.threads} thread(s), median of {given.repeats}")
    print(f"PyArrow {arrow:.2f} s, Plantcast {ours:.2f} s: {ours / arrow:.2f} times as long (the aim is 1.5 at most)")


if __name__ == "__main__":
    main()
