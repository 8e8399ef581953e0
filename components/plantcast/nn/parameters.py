"""Named weights as a torch module, which Lightning can train."""

import numpy as np
import torch
from torch import Tensor, nn

from ..models.layers import Shapes


class Parameters(nn.Module):
    """Initialised as in Keras: Glorot weights, zero biases, orthogonal recurrent weights and a forget bias of 1."""

    def __init__(self, shapes: Shapes, generator: torch.Generator) -> None:
        super().__init__()
        self.names, values = list(shapes), [torch.zeros(shape) for shape in shapes.values()]
        for name, weight in zip(shapes, values, strict=True):
            if name.endswith(".weight"):
                nn.init.xavier_uniform_(weight, generator=generator)
            elif name.endswith(".lstm"):
                units = weight.shape[1] // 4
                nn.init.xavier_uniform_(weight[: -units - 1], generator=generator)
                nn.init.orthogonal_(weight[-units - 1 : -1], generator=generator)
                weight[-1, units : 2 * units] = 1
        self.values = nn.ParameterList(values)

    def named(self) -> dict[str, Tensor]:
        return dict(zip(self.names, self.values.parameters(), strict=True))

    def tensor(self, array: np.ndarray) -> Tensor:
        """On the weights' device."""
        return torch.from_numpy(array).to(self.values[0].device)

    def export(self) -> dict[str, np.ndarray]:
        return {name: weight.numpy(force=True).copy() for name, weight in self.named().items()}
