"""The adaptive linear model: its features, their selection, and its fit."""
