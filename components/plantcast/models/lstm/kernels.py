"""The fused forward and backward passes.

A tile of sequences goes through all its steps before the next tile starts, so its state stays in cache.
A step is one matrix product: the rows [input, masked hidden state, 1] times the stacked weights.
The tape outgrows the cache, so each step prefetches for the next ones, which saves a third of the time.
Arrays are contiguous float32, and nothing checks their bounds. A `d_` prefix marks a gradient.
"""

from math import ceil

import numpy as np

from .activations import Cell, activate, flush, sigmoid, sigmoid_slope, slope
from .matmul import BLOCK_ROWS, multiply
from .simd import FLOAT_BYTES, LANES, helper, kernel, load, prefetch, store

# What the forward pass records for the backward pass. The first four are also the order of the weights.
ADMIT, KEEP, CANDIDATE, EMIT, OLD_MEMORY = range(5)
TAPE_FIELDS = 5
TILE_ROWS = 16  # sequences that step together; a multiple of `BLOCK_ROWS`


@helper
def _gather_operands(layer: tuple, operands: np.ndarray, first: int, rows: int, step: int) -> None:
    """Fill `operands[:rows]` with the input, masked hidden state and 1 of the sequences from `first` on."""
    sequence, mask, states, _ = layer
    inputs, units = sequence.shape[2], states.shape[2]
    for row in range(rows):
        for column in range(0, inputs, LANES):
            count = inputs - column
            value = load(sequence, (first + row, step, column), count)
            # Makes an infinity NaN, or saturating gates would hide it.
            store(operands, (row, column), count, value + 0 * value)
        for unit in range(0, units, LANES):
            count = units - unit
            hidden = load(states, (first + row, step - 1, unit), count if step else 0)
            store(operands, (row, inputs + unit), count, hidden * load(mask, (first + row, unit), count))
        operands[row, inputs + units] = 1


@kernel
def forward_pass(layer: tuple, weight: np.ndarray, activations: tuple[int, int], scratch: tuple) -> None:
    """Fill `states` [batch, steps, units] and, unless empty, `tape` [tiles, steps, tile, fields, units]."""
    (_, _, states, tape), (candidate_activation, output_activation) = layer, activations
    operands, gates, memories = scratch  # a row for each sequence of a tile
    batch, steps, units = states.shape
    tile_rows = len(operands)
    for tile, first in enumerate(range(0, batch, tile_rows)):
        rows = min(tile_rows, batch - first)
        for step in range(steps):
            _gather_operands(layer, operands, first, rows, step)
            multiply(operands, weight, gates, rows, len(weight), False)
            for row in range(rows):
                for unit in range(0, units, LANES):
                    count = units - unit
                    admit = sigmoid(load(gates, (row, ADMIT * units + unit), count))
                    keep = sigmoid(load(gates, (row, KEEP * units + unit), count))
                    candidate = load(gates, (row, CANDIDATE * units + unit), count)
                    candidate = activate(candidate_activation, candidate)
                    emit = sigmoid(load(gates, (row, EMIT * units + unit), count))
                    old_memory = load(memories, (row, unit), count if step else 0)
                    memory = flush(keep * old_memory + admit * candidate)
                    store(memories, (row, unit), count, memory)
                    hidden = emit * activate(output_activation, memory)
                    store(states, (first + row, step, unit), count, hidden)
                    prefetch(states, (first + row, step + 2, unit))
                    if len(tape):
                        for field in range(TAPE_FIELDS):
                            prefetch(tape, (tile, step + 1, row, field, unit))
                        store(tape, (tile, step, row, ADMIT, unit), count, admit)
                        store(tape, (tile, step, row, KEEP, unit), count, keep)
                        store(tape, (tile, step, row, CANDIDATE, unit), count, candidate)
                        store(tape, (tile, step, row, EMIT, unit), count, emit)
                        store(tape, (tile, step, row, OLD_MEMORY, unit), count, old_memory)


@kernel
def backward_pass(
    layer: tuple, transposed_weight: np.ndarray, activations: tuple, gradients: tuple, scratch: tuple
) -> None:
    """Fill `d_sequence` [batch, steps, inputs] and add to `d_weight`, given `d_states` [batch, steps, units].

    `transposed_weight` [4 * units, inputs + units] has no bias. To skip the input's gradient, leave the
    inputs out of it and of `d_sequence`.
    """
    (sequence, mask, states, tape), (candidate_activation, output_activation) = layer, activations
    (d_states, d_sequence, d_weight), (operands, transposed_operands, d_operands, d_gates, d_memories) = (
        gradients,
        scratch,
    )
    batch, steps, units = states.shape
    inputs = d_sequence.shape[2]
    tile_rows = len(operands)
    for tile, first in enumerate(range(0, batch, tile_rows)):
        rows = min(tile_rows, batch - first)
        for step in range(steps - 1, -1, -1):
            for row in range(rows):
                for unit in range(0, units, LANES):
                    count = units - unit
                    for field in range(TAPE_FIELDS):
                        prefetch(tape, (tile, step - 1, row, field, unit))
                    prefetch(d_states, (first + row, step - 2, unit))
                    prefetch(states, (first + row, step - 3, unit))
                    prefetch(sequence, (first + row, step - 2, unit))
                    prefetch(d_sequence, (first + row, step - 2, unit))

                    carried = count if step < steps - 1 else 0
                    admit = load(tape, (tile, step, row, ADMIT, unit), count)
                    keep = load(tape, (tile, step, row, KEEP, unit), count)
                    candidate = load(tape, (tile, step, row, CANDIDATE, unit), count)
                    emit = load(tape, (tile, step, row, EMIT, unit), count)
                    old_memory = load(tape, (tile, step, row, OLD_MEMORY, unit), count)
                    output = activate(output_activation, flush(keep * old_memory + admit * candidate))

                    d_fed_back = load(d_operands, (row, inputs + unit), carried)
                    d_fed_back = d_fed_back * load(mask, (first + row, unit), count)
                    d_hidden = flush(load(d_states, (first + row, step, unit), count) + d_fed_back)
                    d_memory = load(d_memories, (row, unit), carried)
                    d_memory = flush(d_memory + d_hidden * emit * slope(output_activation, output))
                    store(d_memories, (row, unit), count, d_memory * keep)

                    d_admit = d_memory * candidate * sigmoid_slope(admit)
                    d_keep = d_memory * old_memory * sigmoid_slope(keep)
                    d_candidate = d_memory * admit * slope(candidate_activation, candidate)
                    d_emit = d_hidden * output * sigmoid_slope(emit)
                    store(d_gates, (row, ADMIT * units + unit), count, d_admit)
                    store(d_gates, (row, KEEP * units + unit), count, d_keep)
                    store(d_gates, (row, CANDIDATE * units + unit), count, d_candidate)
                    store(d_gates, (row, EMIT * units + unit), count, d_emit)
            _gather_operands(layer, operands, first, rows, step)
            multiply(transposed_operands, d_gates, d_weight, len(d_weight), rows, True)
            multiply(d_gates, transposed_weight, d_operands, rows, 4 * units, False)
            for row in range(rows):
                for column in range(0, inputs, LANES):
                    count = inputs - column
                    d_input = load(d_operands, (row, column), count)
                    store(d_sequence, (first + row, step, column), count, d_input)


def forward(
    sequence: np.ndarray, weight: np.ndarray, mask: np.ndarray, cell: Cell, with_tape: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The hidden states [batch, steps, units], and the tape that `backward` needs."""
    (batch, steps, inputs), units = sequence.shape, mask.shape[1]
    if weight.shape != (inputs + units + 1, 4 * units):  # the kernels check no bounds
        raise ValueError(f"An LSTM weight of shape {weight.shape} does not fit {inputs} inputs and {units} units")
    states = np.empty((batch, steps, units), np.float32)
    tape = np.empty((ceil(batch / TILE_ROWS) * with_tape, steps, TILE_ROWS, TAPE_FIELDS, units), np.float32)
    scratch = tuple(_zeros(TILE_ROWS, columns) for columns in (len(weight), 4 * units, units))
    forward_pass((np.ascontiguousarray(sequence), mask, states, tape), _padded(weight), tuple(map(int, cell)), scratch)
    return states, tape


def backward(cell: Cell, with_input: bool, *arrays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gradients of the sequence, which is empty unless `with_input`, and of the weight."""
    sequence, weight, mask, states, tape, d_states = arrays
    (batch, steps, inputs), units = sequence.shape, mask.shape[1]
    wanted = inputs * with_input
    d_sequence = np.empty((batch, steps, wanted), np.float32)
    d_weight = _zeros(ceil(len(weight) / BLOCK_ROWS) * BLOCK_ROWS, 4 * units)
    operands, *scratch = (_zeros(TILE_ROWS, columns) for columns in (len(weight), wanted + units, 4 * units, units))
    layer, gradients = (sequence, mask, states, tape), (np.ascontiguousarray(d_states), d_sequence, d_weight)
    transposed = _padded(weight[inputs - wanted : -1].T)
    backward_pass(layer, transposed, tuple(map(int, cell)), gradients, (operands, operands.T, *scratch))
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
