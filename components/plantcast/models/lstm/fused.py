"""The recurrence on a CPU: lays out the kernels' buffers and joins them to autograd."""

from collections.abc import Callable
from math import ceil
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from .cells import Cell
from .kernels import TAPE_FIELDS, backward_pass, forward_pass
from .matmul import BLOCK_ROWS
from .simd import LANES

# Sequences that step together. A multiple of `BLOCK_ROWS`.
TILE_ROWS = 16


def fused_recurrence(sequence: Tensor, weight: Tensor, mask: Tensor, cell: Cell) -> Tensor:
    """The same as `reference_recurrence`, for float32 tensors on the CPU."""
    if torch.is_grad_enabled() and (sequence.requires_grad or weight.requires_grad):
        return _Recurrence.apply(sequence.contiguous(), weight, mask, cell)
    return _forward(sequence.contiguous(), weight, mask, cell, tiles=0)[0]


def _forward(sequence: Tensor, weight: Tensor, mask: Tensor, cell: Cell, tiles: int) -> tuple[Tensor, Tensor]:
    """The states, and the tape of `tiles` tiles."""
    (batch, steps, _), units = sequence.shape, mask.shape[1]
    states, tape = _large(batch, steps, units), _large(tiles, steps, TILE_ROWS, TAPE_FIELDS, units)
    scratch = map(_tile_scratch, (len(weight), 4 * units, units))
    _run(forward_pass, sequence, _padded(weight), mask, *cell, states, tape, *scratch)
    return states, tape


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, sequence: Tensor, weight: Tensor, mask: Tensor, cell: Cell) -> Tensor:
        states, tape = _forward(sequence, weight, mask, cell, ceil(len(sequence) / TILE_ROWS))
        ctx.save_for_backward(sequence, weight, mask, states, tape)
        ctx.cell = cell
        return states

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_states: Tensor) -> tuple[Tensor | None, ...]:
        sequence, weight, mask, states, tape = ctx.saved_tensors
        batch, steps, inputs = sequence.shape
        units = mask.shape[1]
        wanted_inputs = inputs if ctx.needs_input_grad[0] else 0
        transposed_weight = _padded(weight[inputs - wanted_inputs : -1].T)
        d_sequence = _large(batch, steps, wanted_inputs)
        d_weight = _zeros(_round_up(len(weight), BLOCK_ROWS), 4 * units)
        operands, *scratch = map(_tile_scratch, (len(weight), wanted_inputs + units, 4 * units, units))
        recorded = (sequence, transposed_weight, mask, *ctx.cell, states, tape)
        _run(
            backward_pass,
            *recorded,
            d_states.contiguous(),
            d_sequence,
            d_weight,
            operands,
            operands.T,
            *scratch,
        )
        return d_sequence if wanted_inputs else None, d_weight[: len(weight), : 4 * units], None, None


def _run(kernel: Callable, *arguments: Tensor | int) -> None:
    kernel(*(each.detach().numpy() if isinstance(each, Tensor) else int(each) for each in arguments))


def _round_up(count: int, multiple: int) -> int:
    return ceil(count / multiple) * multiple


def _large(*shape: int) -> Tensor:
    """Uninitialised memory from NumPy, which asks for huge pages and so takes far fewer page faults."""
    return torch.from_numpy(np.empty(shape, np.float32))


def _zeros(rows: int, columns: int) -> Tensor:
    """A matrix widened to a whole number of vectors, as the matrix product needs."""
    return torch.zeros(rows, _round_up(columns, LANES), dtype=torch.float32)


def _tile_scratch(columns: int) -> Tensor:
    return _zeros(TILE_ROWS, columns)


def _padded(matrix: Tensor) -> Tensor:
    padded = _zeros(*matrix.shape)
    padded[:, : matrix.shape[1]] = matrix
    return padded
