"""The options of a comparison."""

from pydantic import Field

from ..config.section import Section
from .defaults import DEFAULT_FOLDS, DEFAULT_ORIGINS, DEFAULT_SHARE


class Options(Section):
    folds: int = Field(default=DEFAULT_FOLDS, ge=1, le=50)
    share: float = Field(default=DEFAULT_SHARE, gt=0, le=0.8)  # of the measurements, at the end, that the folds hold
    origins: int = Field(default=DEFAULT_ORIGINS, ge=1, le=20_000)  # over all folds
    no_plan: bool = False
