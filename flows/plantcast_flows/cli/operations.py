"""`monitor`, `schedule` and `serve`."""

COMMANDS = ()
