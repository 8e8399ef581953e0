"""An area's report: one HTML page that loads nothing."""
