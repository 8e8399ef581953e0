"""A soft sensor: the estimate of a target that only a slow or late lab measures."""
