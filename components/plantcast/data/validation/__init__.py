"""Validating an area's table with Great Expectations."""
