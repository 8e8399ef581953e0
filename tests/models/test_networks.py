import pytest
import torch

from plantcast.config import Architecture, AutoencoderSettings
from plantcast.data.windows import Batch
from plantcast.models.autoencoder import autoencoder_shape
from plantcast.models.budget import budget_breach
from plantcast.models.encoder import Encoder
from plantcast.models.families import FAMILIES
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
