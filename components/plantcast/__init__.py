"""Forecasts for continuous chemical plants."""
