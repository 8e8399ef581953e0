"""`study`."""

COMMANDS = ()
