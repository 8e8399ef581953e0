"""Settings that Darts and NeuralForecast share."""

from collections.abc import Callable

from torch import nn

QUIET_TRAINER = {
    "accelerator": "cpu",
    "logger": False,
    "enable_checkpointing": False,
    "enable_model_summary": False,
    "enable_progress_bar": False,
}


def count_parameters(network: nn.Module) -> int:
    return sum(weights.numel() for weights in network.parameters())


def nearest_width(build: Callable[[int], nn.Module], parameters: int) -> int:
    """The hidden size that brings a peer nearest to our model's size. Its kernels prefer multiples of 8."""
    return min(range(8, 72, 8), key=lambda width: abs(count_parameters(build(width)) - parameters))
