"""The core's float32 matrix-product rate: that of the faster of NumPy and torch on large square matrices."""

import numpy as np
import torch
from worker import median_seconds, serve

_SIZE = 2048


def measure_rate() -> dict:
    matrix = np.random.default_rng(0).random((_SIZE, _SIZE), dtype=np.float32)
    other, tensor = matrix.copy(), torch.from_numpy(matrix)
    products = (lambda: matrix @ other, lambda: tensor @ tensor)
    return {"flop_a_second": 2 * _SIZE**3 / min(median_seconds(each, repeats=5, warm_up=1) for each in products)}


if __name__ == "__main__":
    serve(measure_rate)
