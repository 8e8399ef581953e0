"""The recurrence on a CPU: the Numba passes as a torch autograd function."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..models.lstm import passes
from ..models.lstm.cells import Cell


def fused_recurrence(sequence: Tensor, weight: Tensor, mask: Tensor, cell: Cell) -> Tensor:
    """The same as `reference_recurrence`, for float32 tensors on the CPU."""
    with_tape = torch.is_grad_enabled() and (sequence.requires_grad or weight.requires_grad)
    return _Recurrence.apply(sequence.contiguous(), weight, mask, cell, with_tape)


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, sequence: Tensor, weight: Tensor, mask: Tensor, cell: Cell, with_tape: bool) -> Tensor:
        states, tape = map(
            torch.from_numpy, passes.forward(_array(sequence), _array(weight), _array(mask), cell, with_tape)
        )
        ctx.save_for_backward(sequence, weight, mask, states, tape)
        ctx.cell = cell
        return states

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_states: Tensor) -> tuple[Tensor | None, ...]:
        arrays, with_input = map(_array, (*ctx.saved_tensors, d_states)), ctx.needs_input_grad[0]
        d_sequence, d_weight = map(torch.from_numpy, passes.backward(ctx.cell, with_input, *arrays))
        return d_sequence if with_input else None, d_weight, None, None, None


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().numpy()
