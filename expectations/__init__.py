"""The default Great Expectations suites."""
