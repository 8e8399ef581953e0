"""A rolling-origin comparison of Plantcast with rivals, on an area's own records."""
