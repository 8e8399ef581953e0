"""From files to model inputs: reading, the time grid, validation, cleaning, scaling and windows."""
