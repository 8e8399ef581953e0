"""Simulated plants for the demo, the studies and the tests."""
