"""What the command line's help shows of a comparison. It imports nothing, so that the help is instant."""

DEFAULT_FOLDS = 3
DEFAULT_SHARE = 0.3
DEFAULT_ORIGINS = 300
ALWAYS = ("persistence", "seasonal-naive", "ridge")
OPTIONAL = ("lightgbm", "chronos-2")
