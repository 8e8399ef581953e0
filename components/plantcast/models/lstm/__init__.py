"""Numba kernels for an LSTM with a choice of activations and recurrent dropout."""
