"""The fused kernels, held to the plain recurrence in float64."""

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from lstm_layer import LSTMLayer
from plantcast.models.lstm.activations import CELLS
from plantcast.nn.lstm import fused_recurrence, reference_recurrence


def states_and_gradients(recurrence, sequence, weight, mask, cell, d_states):
    states = recurrence(sequence, weight, mask, CELLS[cell])
    wanted = [each for each in (sequence, weight) if each.requires_grad]
    return states, *torch.autograd.grad(states, wanted, d_states.to(states))


@pytest.mark.parametrize("cell", CELLS)
@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    shape=st.tuples(st.integers(1, 40), st.integers(1, 12), st.integers(1, 70), st.integers(1, 66)),
    dropout=st.sampled_from([0.0, 0.4]),
    scale=st.sampled_from([1.0, 30.0]),
    input_gradient=st.booleans(),
)
@example(shape=(17, 159, 16, 30), dropout=0.05, scale=1.0, input_gradient=True)
@example(shape=(3, 4, 600, 16), dropout=0.0, scale=1.0, input_gradient=True)
def test_values_and_gradients_match_the_reference(cell, shape, dropout, scale, input_gradient):
    batch, steps, inputs, units = shape
    generator = torch.Generator().manual_seed(0)
    layer = LSTMLayer(inputs, units, cell)
    weight = layer.weight + 0.02 * torch.randn(layer.weight.shape, generator=generator)
    # The sequence and the states' gradient are strided, as they are after a convolution.
    sequence = scale * torch.randn(batch, inputs, steps, generator=generator).mT
    sequence.requires_grad_(input_gradient)
    d_states = torch.randn(batch, units, steps, generator=generator).mT
    mask = (torch.rand(batch, units, generator=generator) >= dropout) / (1 - dropout)

    operands = (sequence, weight, mask)
    fused = states_and_gradients(fused_recurrence, *operands, cell, d_states)
    exact = states_and_gradients(reference_recurrence, *(each.double() for each in operands), cell, d_states)
    for ours, theirs in zip(fused, exact, strict=True):
        assert_close(ours.double(), theirs, rtol=0, atol=1e-5 * scale * max(1, theirs.abs().max().item()))


@pytest.mark.parametrize("cell", ["tanh", "sigmoid", "salt"])
def test_huge_inputs_saturate_exactly(cell):
    sequence = torch.tensor([[[1e30], [1e30], [-1e30], [1e30]]], requires_grad=True)
    operands = (sequence, torch.ones(3, 4, requires_grad=True), torch.ones(1, 1), cell, torch.ones(1, 4, 1))
    fused = states_and_gradients(fused_recurrence, *operands)
    assert_close(fused, states_and_gradients(reference_recurrence, *operands))


def test_a_fading_gradient_never_becomes_denormal():
    layer = LSTMLayer(3, 8, "sigmoid")
    sequence = torch.ones(2, 600, 3, requires_grad=True)
    layer(sequence)[:, -1].sum().backward()
    size = sequence.grad.abs()
    assert size[:, 0].max() == 0
    assert size[size > 0].min() >= torch.finfo(torch.float32).tiny
