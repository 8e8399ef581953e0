"""The LSTM's forward and backward passes on float32 arrays: these allocate the kernels' buffers."""

from math import ceil

import numpy as np

from .cells import Cell
from .kernels import TAPE_FIELDS, backward_pass, forward_pass
from .matmul import BLOCK_ROWS
from .simd import FLOAT_BYTES, LANES

TILE_ROWS = 16  # sequences that step together; a multiple of `BLOCK_ROWS`


def forward(
    sequence: np.ndarray, weight: np.ndarray, mask: np.ndarray, cell: Cell, with_tape: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The hidden states [batch, steps, units], and the tape that `backward` needs."""
    (batch, steps, _), units = sequence.shape, mask.shape[1]
    states = np.empty((batch, steps, units), np.float32)
    tape = np.empty((ceil(batch / TILE_ROWS) * with_tape, steps, TILE_ROWS, TAPE_FIELDS, units), np.float32)
    scratch = (_zeros(TILE_ROWS, columns) for columns in (len(weight), 4 * units, units))
    forward_pass(np.ascontiguousarray(sequence), _padded(weight), mask, *map(int, cell), states, tape, *scratch)
    return states, tape


def backward(cell: Cell, with_input: bool, *arrays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gradients of the sequence, which is empty unless `with_input`, and of the weight."""
    sequence, weight, mask, states, tape, d_states = arrays
    (batch, steps, inputs), units = sequence.shape, mask.shape[1]
    wanted = inputs * with_input
    d_sequence = np.empty((batch, steps, wanted), np.float32)
    d_weight = _zeros(ceil(len(weight) / BLOCK_ROWS) * BLOCK_ROWS, 4 * units)
    operands, *scratch = (_zeros(TILE_ROWS, columns) for columns in (len(weight), wanted + units, 4 * units, units))
    recorded = (sequence, _padded(weight[inputs - wanted : -1].T), mask, *map(int, cell), states, tape)
    backward_pass(*recorded, np.ascontiguousarray(d_states), d_sequence, d_weight, operands, operands.T, *scratch)
    return d_sequence, d_weight[: len(weight), : 4 * units]


def _zeros(rows: int, columns: int) -> np.ndarray:
    """A matrix whose rows are a whole number of vectors long, as the matrix product needs, and aligned to them."""
    width = ceil(columns / LANES) * LANES
    memory = np.zeros(rows * width + LANES, np.float32)
    return memory[-memory.ctypes.data // FLOAT_BYTES % LANES :][: rows * width].reshape(rows, width)


def _padded(matrix: np.ndarray) -> np.ndarray:
    padded = _zeros(*matrix.shape)
    padded[:, : matrix.shape[1]] = matrix
    return padded
