"""Every family in `FAMILIES`, in NumPy and in torch."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from plantcast.config import Architecture, AutoencoderSettings
from plantcast.models.budget import budget_violation
from plantcast.models.encoder import Encoder, autoencoder_shape
from plantcast.models.families import FAMILIES
from plantcast.models.lstm.activations import CELLS
from plantcast.models.network import Batch, Widths
from plantcast.models.networks import build_network
from plantcast.nn.backend import TORCH
from plantcast.nn.parameters import Parameters
from plantcast.training.pretraining import encode_in_torch

WIDTHS = Widths(targets=2, outputs=3, planned=2, observed=4, code=3, horizon=12)


def random_network(history=20, **keys):
    """The network, and a batch."""
    network = build_network(Architecture(units=(8, 8), history=history, **keys), WIDTHS)
    random = np.random.default_rng(0)
    weights = {name: random.normal(0, 0.15, shape).astype("f") for name, shape in network.shapes().items()}
    shapes = ((history, 9), (12, 2), (12, 2), (12, 3), (history + 12,))
    return (
        replace(network, weights=weights),
        Batch(*(random.normal(size=(4, *each)).astype("f") for each in shapes)),
    )


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=15)
@given(
    st.integers(1, 30),
    st.integers(1, 15),
    st.sampled_from(list(CELLS)),
    st.lists(st.booleans(), min_size=4, max_size=4),
)
def test_numpy_gives_the_numbers_of_torch(family, history, kernel, cell, flags):
    form = dict(zip(("anchored", "levels", "increments", "clock"), flags, strict=True))
    network, batch = random_network(history, family=family, kernel=kernel, cells=cell, **form)
    sequences, weights = network.sequences(batch), {name: torch.tensor(each) for name, each in network.weights.items()}
    trained = network.forward(torch.from_numpy(sequences), TORCH, weights)
    np.testing.assert_allclose(network.forward(sequences), trained.numpy(), rtol=1e-4, atol=1e-4, strict=True)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("anchored", [True, False])
def test_a_change_planned_for_step_10_cannot_move_step_9(family, anchored):
    network, batch = random_network(family=family, kernel=5, anchored=anchored, increments=True, clock=True)
    plan = batch.plan.copy()
    plan[:, 9:] += 1
    changed, unchanged = (network.forward(network.sequences(each)) for each in (batch._replace(plan=plan), batch))
    change = np.abs(changed - unchanged).max(axis=(0, 2))
    assert change[:9].max() == 0
    assert change[9] > 0


@pytest.mark.parametrize("activation", ["normal", "sigmoid"])
def test_the_numpy_encoder_gives_the_code_that_training_used(activation):
    shape = autoencoder_shape(30, AutoencoderSettings(activation=activation, mean=0.2, width=0.7))
    layers = Parameters(Encoder(shape, -2, 4, {}, 0, 1).shapes(), torch.Generator()).export()
    encoder, rows = Encoder(shape, -2, 4, layers, 0, 1), np.random.default_rng(0).normal(size=(5000, 30)).astype("f")
    np.testing.assert_allclose(encoder.encode(rows), encode_in_torch(encoder, rows), atol=1e-6, strict=True)


def test_the_autoencoder_is_the_papers_at_its_width_and_smaller_below():
    shape = autoencoder_shape(589, AutoencoderSettings())
    assert (shape.sizes, shape.activations) == ((589, 200, 50), ("relu", "normal"))
    assert autoencoder_shape(16, AutoencoderSettings()).sizes[-1] < 16


@pytest.mark.parametrize(
    ("network", "base", "inside"),
    [(3000, 0, True), (2999, 5000, False), (20_000, 0, True), (20_001, 0, False), (19_000, 1001, False)],
)
def test_the_budget_counts_network_and_base(network, base, inside):
    assert (budget_violation(network, base) is None) == inside
