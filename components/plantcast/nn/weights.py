"""Initialising weights, and exporting them to NumPy."""

import numpy as np
import torch
from torch import nn

from .lstm import LSTMLayer


def initialise(model: nn.Module, generator: torch.Generator) -> None:
    """Uniform weights and zero biases, from `generator` alone, so that trials in threads are reproducible."""
    for module in model.modules():
        if isinstance(module, LSTMLayer):
            module.reset(generator)
        elif isinstance(module, nn.Linear | nn.Conv1d):
            nn.init.xavier_uniform_(module.weight, generator=generator)
            if module.bias is not None:
                nn.init.zeros_(module.bias)


def export(module: nn.Module) -> dict[str, np.ndarray]:
    return {name: tensor.numpy(force=True).copy() for name, tensor in module.state_dict().items()}
