"""`read` and `init`."""

COMMANDS = ()
