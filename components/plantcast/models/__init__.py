"""The fitted components of a forecaster, in NumPy and Numba. Nothing here imports torch."""
