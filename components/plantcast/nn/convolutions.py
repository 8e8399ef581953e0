"""The torch modules for the convolutions in `models.layers`. Sequences are [batch, steps, channels]."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..models.layers import DILATIONS


class CausalConvolution(nn.Conv1d):
    def forward(self, sequence: Tensor) -> Tensor:
        padded = functional.pad(sequence, (0, 0, (self.kernel_size[0] - 1) * self.dilation[0], 0))
        # As a channels-last image of height one, the sequence needs no transposing.
        image = padded.unsqueeze(1).permute(0, 3, 1, 2)
        filtered = functional.conv2d(image, self.weight.unsqueeze(2), self.bias, dilation=(1, self.dilation[0]))
        return filtered.permute(0, 2, 3, 1).squeeze(1)


class PooledConvolution(nn.Module):
    def __init__(self, inputs: int, filters: int, kernel: int) -> None:
        super().__init__()
        self.convolution = CausalConvolution(inputs, filters, kernel)

    def forward(self, sequence: Tensor) -> Tensor:
        filtered = self.convolution(sequence).relu()
        earlier = functional.pad(filtered[:, :-1], (0, 0, 1, 0))
        return earlier + torch.relu(filtered - earlier)  # the maximum, with a far cheaper backward pass


class TemporalConvolutions(nn.Module):
    def __init__(self, inputs: int, filters: int, kernel: int) -> None:
        super().__init__()
        self.shortcut = nn.Linear(inputs, filters)
        self.convolutions = nn.ModuleList(
            CausalConvolution(filters if index else inputs, filters, kernel, dilation=dilation)
            for index, dilation in enumerate(DILATIONS)
        )

    def forward(self, sequence: Tensor) -> Tensor:
        carried = self.shortcut(sequence)
        for convolution in self.convolutions:
            sequence = carried = carried + convolution(sequence).relu()
        return sequence
