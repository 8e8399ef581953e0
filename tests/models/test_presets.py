import math

import pytest
import yaml

from plantcast.config import Architecture
from plantcast.config.loader import load_plant
from plantcast.config.presets import PRESETS
from plantcast.models.budget import budget_violation
from plantcast.models.encoder import Encoder, autoencoder_shape
from plantcast.models.network import Widths
from plantcast.models.networks import build_network
from plants import KEYS


def gibbsite_widths(columns):
    return Widths(targets=3, outputs=8, planned=columns - 8, observed=0, code=0, horizon=60)


def area_with(folder, **keys):
    path = folder / "plant.yaml"
    path.write_text(yaml.safe_dump({"plant": "works", "areas": {"one": {"source": "one.csv"} | KEYS | keys}}))
    return load_plant(path).area("one")


@pytest.mark.parametrize(
    ("preset", "columns", "by_layer", "total", "cells", "dropouts", "history"),
    [
        ("gibbsite-area3", 17, [832, 2_320, 168], 3_320, ("sigmoid", "tanh"), (0.014, 0.44), 122),
        ("gibbsite-area6", 16, [5_640, 7_320, 248], 13_208, ("sigmoid", "sigmoid"), (0.15, 0.05), 100),
        ("gibbsite-area10", 17, [3_040, 2_160, 128], 5_328, ("sigmoid", "tanh"), (0.1, 0.38), 111),
    ],
)
def test_gibbsite_presets_are_the_papers_winners(tmp_path, preset, columns, by_layer, total, cells, dropouts, history):
    area = area_with(tmp_path, preset=preset)
    network, recipe = build_network(area.network, gibbsite_widths(columns)), area.recipe
    sizes = [math.prod(shape) for shape in network.shapes().values()]
    assert [*sizes[:2], sum(sizes[2:])] == by_layer
    assert network.n_parameters == total
    assert budget_violation(total, 0) is None
    assert (area.network.cells, area.network.history) == (cells, history)
    assert (area.network.dropout, area.network.recurrent_dropout) == dropouts
    assert (recipe.optimizer, recipe.learning_rate, recipe.loss) == ("rmsprop", 0.001, "rmse")
    assert (recipe.batch, recipe.epochs, recipe.patience) == (128, 200, 20)


@pytest.mark.parametrize(
    ("family", "units", "total"),
    [
        ("lstm", [10, 10], 2_008),
        ("lstm", [20, 20], 6_408),
        ("lstm", [40, 40], 22_408),
        ("lstm", [50, 50], 34_008),
        ("mlp", [32, 32], 1_864),
        ("mlp", [32, 32, 32], 2_920),
    ],
)
def test_the_compared_networks_have_the_papers_counts(family, units, total):
    architecture = Architecture(family=family, units=units, history=100, anchored=False)
    assert build_network(architecture, gibbsite_widths(16)).n_parameters == total


def test_the_salt_preset_has_the_papers_encoder_and_cell(tmp_path):
    area = area_with(tmp_path, preset="salt-ae-lstm")
    shape = autoencoder_shape(589, area.autoencoder)
    assert (shape.sizes, shape.activations) == ((589, 200, 50), ("relu", "normal"))
    assert Encoder(shape, 0, 1, {}, 0, 1).n_parameters == 128_050
    assert area.network.cells == ("salt",)
    network = build_network(area.network, Widths(targets=12, outputs=12, planned=0, observed=577, code=50, horizon=30))
    assert network.n_parameters == 4 * 32 * (50 + 32 + 1) + 12 * (32 + 1)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_key_beside_a_preset_replaces_only_itself(tmp_path, preset):
    area = area_with(tmp_path, preset=preset, recipe={"epochs": 3})
    assert (area.recipe.epochs, area.recipe.optimizer, area.network.anchored) == (3, "rmsprop", False)
