"""What each kind of input gives one small LSTM, on the wide cases and the simulated salt plant.

Every network has the same form and recipe, and is fitted on the training period. The scores are those of the test
period that lies before a case's `test_start`, relative to persistence, as geometric means over the seeds.
"""

import argparse
import logging
import sys
import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.cases import folders_in, read_case
from plantcast.app.demo import write_demo
from plantcast.config import Architecture, Area, Recipe
from plantcast.config.loader import load_plant
from plantcast.config.training import Features
from plantcast.data.table import read_area
from plantcast.models.network import Windows, network_columns
from plantcast.training.dataset import ValidationScorer
from plantcast.training.preprocessing import choose_cleaning
from plantcast.training.pretraining import fit_autoencoder
from plantcast.training.selection import fit_base
from plantcast.training.trainer import NetworkTrainer
from plantcast.utils.threads import parallel_map, single_threaded

WIDE = 15  # observed tags


def compare(name, area, until, seeds):
    dataset = choose_cleaning(read_area(area, until), area)
    if len(dataset.schema.observed) < WIDE:
        return []
    base = fit_base(dataset, dataset.data, area.base, 8000)
    trainer = NetworkTrainer(dataset, fit_autoencoder(dataset, area).encoder, base, area)
    origins = dataset.sampled_origins(dataset.split.test)
    scorer = ValidationScorer(origins, dataset.actual_after(origins), dataset.persistence[origins, None])

    held_out = base.ensemble.predict(dataset.data, origins).values

    def row(job):
        network = Architecture(units=(24,), history=12, features=job[0], levels=False, increments=True)
        trained = trainer.train(network, Recipe(epochs=4), job[1])
        shrunk = trainer.with_shrunk_weights(trained)[0].network
        whole = replace(trained.network, blend_weights=np.ones(1))
        data = dataset.data.since(first := origins[0] - network.history)
        windows = Windows(data, network_columns(data, whole), origins - first, network.history, held_out)
        forecasts = {"alone": whole.predict(windows), "blended": shrunk.predict(windows), "base": held_out}
        scores = {
            key: np.log(scorer.score(dataset.preprocessor.to_plant_units(each))) for key, each in forecasts.items()
        }
        print(name, *job, {key: round(float(np.exp(each)), 3) for key, each in scores.items()}, file=sys.stderr)
        return {"case": name, "features": job[0]} | scores

    return parallel_map(row, product(get_args(Features), range(seeds)))


@single_threaded()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--seeds", type=int, default=2)
    options, rows = parser.parse_args(), []
    logging.disable(logging.WARNING)
    for folder in folders_in(options.cases):
        case = read_case(folder)
        keys = {key: case[key] for key in ("step", "horizon", "targets")} | {case["role"]: case["inputs"]}
        if len(pd.read_csv(folder / "data.csv.gz", nrows=0).columns) > WIDE + len(case["inputs"]):
            area = Area(source=str(folder / "data.csv.gz"), time="time", **keys)
            rows += compare(folder.name, area, case["test_start"], options.seeds)
    with tempfile.TemporaryDirectory() as temporary:
        write_demo("salt", plant := Path(temporary, "salt.yaml"))
        rows += compare("salt (simulated)", next(iter(load_plant(plant).areas.values())), None, options.seeds)
    for measure in ("alone", "blended", "base"):
        print(
            f"\n{measure}\n{np.exp(pd.DataFrame(rows).pivot_table(measure, 'case', 'features', sort=False)).round(3)}"
        )


if __name__ == "__main__":
    main()
