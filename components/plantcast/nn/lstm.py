"""The layer: its weights, their initialisation, and recurrent dropout."""

import torch
from torch import Tensor, nn

from ..models.lstm.cells import CELLS
from .lstm_fused import fused_recurrence
from .lstm_reference import reference_recurrence


class LSTMLayer(nn.Module):
    """One LSTM layer that starts from a zero state and returns every step.

    `weight` [inputs + units + 1, 4 * units] stacks Keras's kernel, recurrent kernel and bias. Its columns
    are the input gate, the forget gate, the candidate and the output gate. It is zero until `reset`.
    """

    def __init__(self, inputs: int, units: int, cell: str, recurrent_dropout: float = 0.0) -> None:
        super().__init__()
        if cell not in CELLS:
            raise ValueError(f"Unknown LSTM cell {cell!r}; choose from {', '.join(CELLS)}")
        if not 0 <= recurrent_dropout < 1:
            raise ValueError(f"Recurrent dropout must be at least 0 and below 1, not {recurrent_dropout}")
        self.inputs = inputs
        self.units = units
        self.cell = cell
        self.recurrent_dropout = recurrent_dropout
        self.weight = nn.Parameter(torch.zeros(inputs + units + 1, 4 * units))

    @torch.no_grad()
    def reset(self, generator: torch.Generator) -> None:
        """Initialise as Keras does: Glorot input weights, orthogonal recurrent weights, forget bias 1."""
        weight = torch.zeros(self.weight.shape)
        nn.init.xavier_uniform_(weight[: self.inputs], generator=generator)
        nn.init.orthogonal_(weight[self.inputs : -1], generator=generator)
        weight[-1, self.units : 2 * self.units] = 1
        self.weight.copy_(weight)

    def forward(self, sequence: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """Map [batch, steps, inputs] to [batch, steps, units]. Recurrent dropout draws from `generator`."""
        if sequence.ndim != 3 or sequence.shape[2] != self.inputs:
            raise ValueError(f"Expected a shape of [batch, steps, {self.inputs}], not {list(sequence.shape)}")
        mask = self._recurrent_mask(len(sequence), generator).to(sequence)
        can_fuse = all(each.is_cpu and each.dtype == torch.float32 for each in (sequence, self.weight))
        recurrence = fused_recurrence if can_fuse else reference_recurrence
        return recurrence(sequence, self.weight, mask, CELLS[self.cell])

    def _recurrent_mask(self, batch: int, generator: torch.Generator | None) -> Tensor:
        """One inverted-dropout mask [batch, units] for all the steps and gates of each sequence."""
        if not self.training or self.recurrent_dropout == 0:
            return torch.ones(batch, self.units)
        if generator is None:
            raise ValueError("Training with recurrent dropout needs a generator")
        kept = torch.rand(batch, self.units, generator=generator) >= self.recurrent_dropout
        return kept / (1 - self.recurrent_dropout)
