"""Epochs of the gibbsite paper's area 6 network, through the path that every trial takes."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from problem import Problem
from torch.optim.optimizer import register_optimizer_step_post_hook
from worker import WARM_UP_EPOCHS, median_interval, serve

from plantcast.config import Architecture, Area
from plantcast.config.loader import load_plant
from plantcast.config.presets import PRESETS
from plantcast.data.splits import Split
from plantcast.data.table import read_area
from plantcast.models.network import Windows
from plantcast.training.allocator import keep_freed_memory
from plantcast.training.dataset import Dataset
from plantcast.training.preprocessing import split_table
from plantcast.training.trainer import NetworkTrainer
from plantcast.utils.threads import single_threaded

_WINDOWS, _HORIZON = 1671, 59  # the paper's


@single_threaded()
def time_epochs(problem: str, changes: dict, epochs: int, windows_file: str) -> dict:
    """`changes` apply to the preset's network. The windows are saved for the peer."""
    keep_freed_memory()
    given, preset = Problem.load(problem), PRESETS["gibbsite-area6"]
    settings = load_plant(Path(given.plant_file)).area(given.area).model_dump(exclude_unset=True)
    recipe = preset["recipe"] | {"epochs": WARM_UP_EPOCHS + epochs}
    network = preset["network"] | changes
    area = Area.model_validate(settings | preset | {"horizon": _HORIZON, "network": network, "recipe": recipe})
    dataset = _training_only(split_table(read_area(area), area))
    sequences, labels = _windows(dataset, area.network)
    np.savez(windows_file, sequences=sequences, labels=labels)

    step_ends: list[float] = []
    register_optimizer_step_post_hook(lambda *_: step_ends.append(time.process_time()))
    NetworkTrainer(dataset, None, None, area).train(area.network, area.recipe, seed=0)
    steps = -(-len(sequences) // area.recipe.batch)
    if len(step_ends) != steps * area.recipe.epochs:
        raise RuntimeError(f"Expected {area.recipe.epochs} epochs of {steps} steps, not {len(step_ends)} steps")
    epoch_ends = step_ends[steps - 1 :: steps]
    return {
        "seconds": median_interval(epoch_ends[WARM_UP_EPOCHS - 1 :]),
        "flop": _matrix_flop(area.network, sequences.shape, labels.shape),
        "network": network,
        "recipe": recipe,
        "shape": sequences.shape,
    }


def _training_only(dataset: Dataset) -> Dataset:
    last_origin, nothing = dataset.origins(dataset.split.train)[_WINDOWS - 1], range(0)
    return replace(dataset, split=Split(range(last_origin + _HORIZON + 1), nothing, nothing))


def _windows(dataset: Dataset, network: Architecture) -> tuple[np.ndarray, np.ndarray]:
    """The peers' losses have no mask, so their labels are filled."""
    data, origins = dataset.data, dataset.origins(dataset.split.train)
    batch = Windows(data, np.ascontiguousarray(data.inputs), origins, network.history, None)[:]
    sequences = np.pad(batch.past, [(0, 0), (0, _HORIZON), (0, 0)])
    sequences[:, network.history :, dataset.schema.planned_columns] = batch.plan
    return sequences, np.nan_to_num(batch.labels)


def _matrix_flop(network: Architecture, sequences: tuple[int, ...], labels: tuple[int, ...]) -> int:
    """Three products a weight: forward, its own gradient and its input's. The records need no gradient."""
    windows, steps, columns = sequences
    layers = zip((columns, *network.units), network.units, strict=False)
    a_step = sum(3 * (inputs + units) * 4 * units for inputs, units in layers) - columns * 4 * network.units[0]
    return 2 * (windows * steps * a_step + 3 * network.units[-1] * int(np.prod(labels)))


if __name__ == "__main__":
    serve(time_epochs)
