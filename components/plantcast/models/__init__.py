"""The networks, their building blocks and the baselines."""
