"""The studies' names and defaults. It imports nothing slow, as `--help` reads it."""

from typing import Literal

DEFAULT_SEEDS = 3
DEFAULT_SAMPLES = 4096  # over twice the gibbsite paper's epoch, so only long records are sampled
MAX_SIZE = 200
StudyName = Literal["features", "architectures", "width", "kernel", "extractors"]
