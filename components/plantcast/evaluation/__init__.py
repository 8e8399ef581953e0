"""Scores of forecasts, their plots, and the verdict of the promotion gate."""
