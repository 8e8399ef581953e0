"""The recurrence in plain torch: the definition of the layer, and its path on any device but a CPU."""

import torch
from torch import Tensor

from ..models.lstm.cells import Activation, Cell

FUNCTIONS = {Activation.TANH: torch.tanh, Activation.SIGMOID: torch.sigmoid, Activation.RELU: torch.relu}


def reference_recurrence(sequence: Tensor, weight: Tensor, mask: Tensor, cell: Cell) -> Tensor:
    """Return the hidden states [batch, steps, units] of `sequence` [batch, steps, inputs].

    `weight` is laid out as in `LSTMLayer`. `mask` [batch, units] scales the hidden state that is fed back.
    """
    input_weight, recurrent_weight, bias = weight.split([sequence.shape[2], mask.shape[1], 1])
    hidden = memory = torch.zeros_like(mask)
    sequence = sequence + 0 * sequence  # Makes an infinity NaN, or saturating gates would hide it.
    states = []
    for from_input in (sequence @ input_weight + bias).unbind(1):
        admit, keep, candidate, emit = (from_input + (hidden * mask) @ recurrent_weight).chunk(4, dim=1)
        memory = keep.sigmoid() * memory + admit.sigmoid() * FUNCTIONS[cell.candidate](candidate)
        hidden = emit.sigmoid() * FUNCTIONS[cell.output](memory)
        states.append(hidden)
    return torch.stack(states, dim=1)
