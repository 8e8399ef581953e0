import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from plantcast.config import Architecture, AutoencoderSettings
from plantcast.data.windows import Batch
from plantcast.models.autoencoder import autoencoder_shape
from plantcast.models.budget import budget_breach
from plantcast.models.encoder import Encoder
from plantcast.models.families import FAMILIES
from plantcast.models.least_squares import Design
from plantcast.models.linear import knot_shares
from plantcast.models.network import Widths, build_network
from plantcast.models.weights import count_weights, initialise

WIDTHS = Widths(targets=2, outputs=3, planned=2, observed=4, code=3, horizon=12)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("anchored", [True, False])
def test_a_change_planned_for_step_10_cannot_move_step_9(family, anchored):
    network = build_network(Architecture(family=family, units=(8, 8), history=20, kernel=5, anchored=anchored), WIDTHS)
    generator = torch.Generator().manual_seed(0)
    initialise(network.eval(), generator)
    batch = Batch(*(torch.randn(4, *shape, generator=generator) for shape in ((20, 9), (12, 2), (12, 2), (12, 3))))
    plan = batch.plan.clone()
    plan[:, 9:] += 1
    change = (network(batch._replace(plan=plan)) - network(batch)).abs().amax(dim=(0, 2))
    assert change[:9].max() == 0
    assert change[9] > 0


def test_the_autoencoder_is_the_papers_at_its_width_and_smaller_below():
    shape = autoencoder_shape(589, AutoencoderSettings())
    assert (shape.sizes, shape.activations) == ((589, 200, 50), ("relu", "normal"))
    assert count_weights(Encoder(shape)) == 128_050
    assert autoencoder_shape(16, AutoencoderSettings()).sizes[-1] < 16


@pytest.mark.parametrize(
    ("network", "base", "inside"),
    [(3000, 0, True), (2999, 5000, False), (20_000, 0, True), (20_001, 0, False), (19_000, 1001, False)],
)
def test_the_budget_counts_network_and_base(network, base, inside):
    assert (budget_breach(network, base) is None) == inside


@given(st.integers(0, 99), st.integers(1, 14), st.integers(0, 4), st.integers(0, 4))
def test_moments_equal_those_of_the_full_design_matrix(seed, horizon, past, ahead):
    random = np.random.default_rng(seed)
    history, planned = (random.normal(size=shape).astype(np.float32) for shape in ((30, past), (30, horizon, ahead)))
    design = Design(history, planned, knot_shares(horizon, 5))
    changes = np.where(random.random((30, horizon)) < 0.3, np.nan, random.normal(size=(30, horizon)))
    importance = random.random((30, horizon))
    at_knots = np.einsum("sk,oj->oskj", design.shares, history).reshape(30, horizon, -1)
    known = ~np.isnan(changes)
    rows, weights = np.concatenate([at_knots, planned], axis=2)[known], importance[known] / importance[known].sum()

    moments = design.moments(changes, importance)
    np.testing.assert_allclose(moments.gram, rows.T @ (weights[:, None] * rows), atol=1e-5)
    np.testing.assert_allclose(moments.cross, rows.T @ (weights * changes[known]), atol=1e-5)
    coefficients = random.normal(size=rows.shape[1])
    np.testing.assert_allclose(design.apply(coefficients)[known], rows @ coefficients, atol=1e-4)
