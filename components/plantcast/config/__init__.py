"""The plant file's keys, their defaults and their rules."""

from .knowledge import KnownResponse, Loop
from .operations import Monitoring, Promotion, Retention, Schedule
from .plant import Area, Plant
from .records import AreaTags, Reading, TagRules
from .training import Architecture, AutoencoderSettings, BaseSettings, Cleaning, Recipe, Search, SplitShares
