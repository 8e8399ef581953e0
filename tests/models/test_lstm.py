"""The LSTM layer as a network sees it."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.testing import assert_close

from lstm_layer import LSTMLayer
from plantcast.models.lstm.activations import CELLS
from plantcast.provenance import PACKAGE_FOLDER


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def make_layer(inputs=5, units=18, cell="tanh", recurrent_dropout=0.0):
    layer = LSTMLayer(inputs, units, cell, recurrent_dropout)
    return layer


def noise(*shape):
    return torch.randn(shape, generator=seeded(1))


@pytest.mark.parametrize(("inputs", "units", "count"), [(17, 8, 832), (16, 30, 5640), (30, 30, 7320)])
def test_parameter_counts_are_the_papers(inputs, units, count):
    assert sum(weight.numel() for weight in LSTMLayer(inputs, units, "sigmoid").parameters()) == count


def test_initialisation_is_glorot_orthogonal_and_remembering():
    input_weight, recurrent_weight, bias = make_layer(20, 10).weight.detach().split([20, 10, 1])
    assert 0.95 < input_weight.abs().max() / (6 / (20 + 40)) ** 0.5 <= 1
    assert_close(recurrent_weight @ recurrent_weight.T, torch.eye(10))
    assert bias[0].tolist() == [0] * 10 + [1] * 10 + [0] * 20


def test_tanh_cell_is_torchs_lstm():
    layer, peer = make_layer(), torch.nn.LSTM(5, 18, batch_first=True)
    input_weight, recurrent_weight, bias = layer.weight.detach().split([5, 18, 1])
    peer.load_state_dict(
        {
            "weight_ih_l0": input_weight.T,
            "weight_hh_l0": recurrent_weight.T,
            "bias_ih_l0": bias[0],
            "bias_hh_l0": torch.zeros(4 * 18),
        }
    )
    sequence = noise(19, 200, 5)
    assert_close(layer(sequence), peer(sequence)[0])


def test_salt_cell_has_a_sigmoid_candidate_and_a_relu_output():
    # With zero weights every sigmoid is a half, so the memory goes 1/4, 3/8 and the output is half of it.
    torch.nn.init.zeros_((layer := LSTMLayer(1, 1, "salt")).weight)
    assert layer(torch.ones(1, 2, 1)).flatten().tolist() == [1 / 8, 3 / 16]


def test_recurrent_dropout_follows_the_generator_and_stops_in_evaluation():
    layer, sequence = make_layer(recurrent_dropout=0.5), noise(4, 6, 5)
    plain, dropped = make_layer()(sequence), layer(sequence, seeded())
    assert torch.equal(dropped, layer(sequence, seeded()))
    assert not torch.equal(dropped, layer(sequence, seeded(1)))
    assert torch.equal(dropped[:, 0], plain[:, 0])
    assert torch.equal(layer.eval()(sequence), plain)


def test_the_global_generator_is_left_alone():
    before = torch.get_rng_state()
    make_layer(recurrent_dropout=0.5)(noise(4, 6, 5), seeded())
    assert torch.equal(torch.get_rng_state(), before)


def test_a_row_alone_without_gradients_is_as_in_its_batch():
    layer, sequence = make_layer(), noise(37, 20, 5)
    together = layer(sequence)
    with torch.inference_mode():
        assert_close(torch.cat([layer(row[None]) for row in sequence]), together)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["fused", "reference"])
@pytest.mark.parametrize("value", [float("nan"), float("inf"), -float("inf")])
@pytest.mark.parametrize("cell", CELLS)
def test_a_non_finite_input_spoils_only_its_row_from_its_step_on(cell, value, dtype):
    layer, sequence = make_layer(cell=cell).to(dtype), noise(20, 6, 5).to(dtype)
    sequence[2, 3, 1] = value
    states = layer(sequence)
    spoiled = torch.zeros_like(states, dtype=torch.bool)
    spoiled[2, 3:] = True
    assert torch.equal(~states.isfinite(), spoiled)
    states.sum().backward()
    assert not layer.weight.grad.isfinite().all()


def test_threads_get_the_same_result_as_one():
    layer = make_layer(recurrent_dropout=0.3)

    def states_and_gradient(seed):
        states = layer(torch.randn(40, 100, 5, generator=seeded(seed)), seeded(seed))
        return states, *torch.autograd.grad(states.sum(), layer.weight)

    with ThreadPoolExecutor(2) as pool:
        concurrent = list(pool.map(states_and_gradient, range(12)))
    assert_close(concurrent, [states_and_gradient(seed) for seed in range(12)], rtol=0, atol=0)


def test_a_copy_runs_under_another_name_beside_the_original(tmp_path):
    make_layer()(noise(1, 2, 5))
    shutil.copytree(PACKAGE_FOLDER, tmp_path / "stored")
    script = """
import numpy as np
from stored.models import backend as stored
from plantcast.models import backend
weight, sequence = np.ones((6, 12), "f"), np.ones((1, 4, 2), "f")
first, second = (package.NUMPY.lstm(weight, sequence, (0, 0), 0) for package in (stored, backend))
assert np.array_equal(first, second)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_a_sequence_of_the_wrong_width_never_reaches_the_kernels():
    with pytest.raises(ValueError, match="does not fit 6 inputs"):
        make_layer()(noise(2, 3, 6))
