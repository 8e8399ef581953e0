"""The papers' comparisons, on any area's records."""
