"""The latency and throughput of `plantcast serve` with the champion of one area.

Usage: python tests/benchmarks/serving.py PLANT AREA [--seconds 10]
With no arguments it fits and serves the simulated gibbsite plant's area 6 in a temporary home.
Each request holds as many of the latest records as the model reads. Clients and server share the machine.
"""

import argparse
import json
import logging
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from plantcast.app.areas import open_area
from plantcast.app.demo import write_demo
from plantcast.app.promotion import promote
from plantcast.config.loader import load_plant
from plantcast.data.sources import read_source
from plantcast.utils.settings import home
from plants import fit, forget_servers
from production import register, running


def demo_champion(folder):
    os.environ["PLANTCAST_HOME"] = str(folder)
    forget_servers()
    write_demo("gibbsite", plant_file := folder / "gibbsite.yaml")
    area = open_area(plant_file, "area6", trials=1)
    register(area, fit(read_source(area.config).values, **area.config.model_dump()))
    promote(area, force=True, reason="for the benchmark")
    return plant_file, "area6"


def bodies(area, model):
    records = read_source(area).values.tail(model["history_wanted"])
    frame = records.set_axis(records.index.astype(str)).rename_axis(model["time"]).reset_index()
    columns = frame.astype(object).where(frame.notna(), None).to_dict("list")
    print(f"{len(records):,} records of {records.shape[1]} tags in, {model['horizon']} steps out")
    return {
        "application/json": json.dumps({"records": columns}).encode(),
        "text/csv": frame.to_csv(index=False).encode(),
    }


def measure(url, media, body, clients, seconds):
    def ask(_):
        taken = []
        with httpx.Client(headers={"content-type": media}, trust_env=False, timeout=120) as client:
            while (sent := time.perf_counter()) < started + seconds:
                client.post(url, content=body).raise_for_status()
                taken.append(time.perf_counter() - sent)
        return taken

    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        taken = np.concatenate(list(pool.map(ask, range(clients))))
    rate, (median, slow) = len(taken) / (time.perf_counter() - started), np.percentile(1000 * taken, [50, 99])
    print(f"| {media} | {len(body) / 1000:,.0f} kB | {clients} | {median:.1f} ms | {slow:.1f} ms | {rate:.0f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plant", type=Path, nargs="?")
    parser.add_argument("area", nargs="?")
    parser.add_argument("--seconds", type=float, default=10)
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        plant_file, name = (given.plant, given.area) if given.plant else demo_champion(Path(folder))
        command = ("plantcast", "serve", plant_file, "--port", 0)
        with running(home(), Path(folder, "serve.log"), "Ctrl-C", *command, PLANTCAST_TOKEN="") as address:
            model = httpx.get(f"{address}/areas", trust_env=False, timeout=120).json()[name]["champion"]
            requests = bodies(load_plant(plant_file).area(name), model)
            print(f"Load average before: {os.getloadavg()[0]:.1f}")
            print("| Body | Size | Clients | Median | 99th percentile | Requests a second |")
            for media, body in requests.items():
                for clients in (1, 8):
                    measure(f"{address}/areas/{name}/forecast", media, body, clients, given.seconds)


if __name__ == "__main__":
    main()
