"""Fitting: preprocessing, pretraining, the base forecast, networks and the search."""
