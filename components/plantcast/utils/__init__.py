"""Helpers that know nothing of plants or models."""
