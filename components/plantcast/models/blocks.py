"""Blocks of neighbouring origins, which share one adaptation.

Blocks start at fixed grid times. A backtest can then share work between origins, and still gives what single
forecasts give.
"""

from collections.abc import Iterable

import numpy as np

from ..data.preprocessing import ModelInputs
from ..data.splits import stratified_sample

BLOCK = 64
MEMORY = 2048  # how many rows before a block a member may read again
MAX_BLOCKS = 160
_MAX_ORIGINS = 6144


def blocks(data: ModelInputs, origins: np.ndarray) -> Iterable[tuple[int, np.ndarray]]:
    """Each block's first row, and the indices of its origins in `origins`."""
    indices: dict[int, list[int]] = {}
    for index, start in enumerate((origins - data.step_numbers[origins] % BLOCK).tolist()):
        indices.setdefault(start, []).append(index)
    return {start: np.array(each) for start, each in indices.items()}.items()


def sample_blocks(data: ModelInputs, origins: np.ndarray, max_blocks: int = MAX_BLOCKS) -> np.ndarray:
    """Each block costs one adaptation, so a long history is sampled in whole blocks."""
    numbers = data.step_numbers[origins] // BLOCK
    return stratified_sample(origins[np.isin(numbers, stratified_sample(np.unique(numbers), max_blocks))], _MAX_ORIGINS)
