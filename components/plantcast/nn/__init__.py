"""Torch modules, for training only. TrainedNetwork weights are exported to the NumPy classes in `models`."""
