"""Torch, for training only: the backend that runs the layers of `models`, and their trainable parameters."""
