"""An LSTM layer with a choice of activations and recurrent dropout."""

from .layer import LSTMLayer

__all__ = ["LSTMLayer"]
