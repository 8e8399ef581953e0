"""The LSTM recurrence: in plain torch, which defines it and runs on any device, and fused for a CPU."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..models.lstm import kernels
from ..models.lstm.activations import Activation, Cell

FUNCTIONS = {Activation.TANH: torch.tanh, Activation.SIGMOID: torch.sigmoid, Activation.RELU: torch.relu}


def reference_recurrence(sequence: Tensor, weight: Tensor, mask: Tensor, cell: Cell) -> Tensor:
    """Return the hidden states [batch, steps, units] of `sequence` [batch, steps, inputs].

    `weight` is laid out as in `layers.LSTM`. `mask` [batch, units] scales the hidden state that is fed back.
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


def fused_recurrence(sequence: Tensor, weight: Tensor, mask: Tensor, cell: Cell) -> Tensor:
    """The same as `reference_recurrence`, for float32 tensors on the CPU."""
    with_tape = torch.is_grad_enabled() and (sequence.requires_grad or weight.requires_grad)
    return _Recurrence.apply(sequence.contiguous(), weight, mask, cell, with_tape)


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, sequence: Tensor, weight: Tensor, mask: Tensor, cell: Cell, with_tape: bool) -> Tensor:
        states, tape = map(
            torch.from_numpy, kernels.forward(_array(sequence), _array(weight), _array(mask), cell, with_tape)
        )
        ctx.save_for_backward(sequence, weight, mask, states, tape)
        ctx.cell = cell
        return states

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_states: Tensor) -> tuple[Tensor | None, ...]:
        arrays, with_input = map(_array, (*ctx.saved_tensors, d_states)), ctx.needs_input_grad[0]
        d_sequence, d_weight = map(torch.from_numpy, kernels.backward(ctx.cell, with_input, *arrays))
        return d_sequence if with_input else None, d_weight, None, None, None


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().numpy()
