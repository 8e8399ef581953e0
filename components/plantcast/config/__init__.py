"""The plant file's keys, their defaults and their rules."""

from .plant import Area, Plant
from .records import AreaTags, TagRules
from .training import Architecture, AutoencoderSettings, BaseSettings, Cleaning, Recipe, Search, SplitShares

__all__ = [
    "Architecture",
    "Area",
    "AreaTags",
    "AutoencoderSettings",
    "BaseSettings",
    "Cleaning",
    "Plant",
    "Recipe",
    "Search",
    "SplitShares",
    "TagRules",
]
