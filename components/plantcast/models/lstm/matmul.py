"""A product of small matrices. At these sizes BLAS spends as long packing its operands as multiplying."""

from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from .simd import CONTRACT, FLOAT_BYTES, FLOATS, HAS_AVX512, LANES, address, broadcast, helper, intrinsic

# A block of this many rows by two vectors has enough sums to hide their latency, and fits the registers.
BLOCK_ROWS = 8 if HAS_AVX512 else 4


def _block_product(rows: int, vectors: int) -> Any:
    """Make the unrolled code for one block of the result, whose sums stay in registers."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: list) -> None:
        left, right, result = range(3)  # Their places among the arguments.
        top, start, depth, accumulate = values[3:]

        def element(matrix: int, row: ir.Value, column: ir.Value) -> ir.Value:
            return address(context, builder, signature.args[matrix], values[matrix], [row, column])

        def vector(matrix: int, row: ir.Value, column: ir.Value) -> ir.Value:
            return builder.bitcast(element(matrix, row, column), FLOATS.as_pointer())

        def read(matrix: int, row: ir.Value, column: ir.Value) -> ir.Value:
            return builder.load(vector(matrix, row, column), align=FLOAT_BYTES)

        def add(total: ir.Value, term: ir.Value) -> None:
            builder.store(builder.fadd(builder.load(total), term, flags=CONTRACT), total)

        block_rows = [builder.add(top, top.type(row)) for row in range(rows)]
        block_columns = [builder.add(start, start.type(LANES * column)) for column in range(vectors)]
        sums = {place: cgutils.alloca_once_value(builder, FLOATS(None)) for place in product(block_rows, block_columns)}
        with cgutils.for_range(builder, depth) as loop:
            for (row, column), total in sums.items():
                factor = broadcast(builder, builder.load(element(left, row, loop.index)))
                add(total, builder.fmul(factor, read(right, loop.index, column), flags=CONTRACT))
        with builder.if_then(accumulate):
            for place, total in sums.items():
                add(total, read(result, *place))
        for place, total in sums.items():
            builder.store(builder.load(total), vector(result, *place), align=FLOAT_BYTES)

    @intrinsic
    def block(
        _typing: Any, left: Any, right: Any, result: Any, top: Any, start: Any, depth: Any, accumulate: Any
    ) -> tuple:
        return types.void(left, right, result, types.intp, types.intp, types.intp, types.boolean), emit

    return block


_wide_block = _block_product(BLOCK_ROWS, 2)
_narrow_block = _block_product(BLOCK_ROWS, 1)
_wide_row = _block_product(1, 2)
_narrow_row = _block_product(1, 1)


@helper
def multiply(left: np.ndarray, right: np.ndarray, result: np.ndarray, rows: int, depth: int, accumulate: bool) -> None:
    """Set `result[:rows]` to `left[:rows, :depth] @ right[:depth]`, or add that to it.

    `right` and `result` are contiguous, and equally wide: a whole number of vectors.
    """
    columns = result.shape[1]
    rows_in_blocks = rows - rows % BLOCK_ROWS
    for start in range(0, columns, 2 * LANES):
        wide = columns - start > LANES
        for top in range(0, rows_in_blocks, BLOCK_ROWS):
            if wide:
                _wide_block(left, right, result, top, start, depth, accumulate)
            else:
                _narrow_block(left, right, result, top, start, depth, accumulate)
        for top in range(rows_in_blocks, rows):
            if wide:
                _wide_row(left, right, result, top, start, depth, accumulate)
            else:
                _narrow_row(left, right, result, top, start, depth, accumulate)
