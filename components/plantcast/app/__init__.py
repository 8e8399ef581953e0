"""The use cases, each written once. Commands, flows, HTTP routes and the Python API only translate to these.

A module is imported when it is first used, so a command pays only for the libraries that it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import (
        areas,
        demo,
        evaluating,
        files,
        fitting,
        gate,
        model,
        promotion,
        registered,
        registration,
        status,
        training,
    )
else:

    def __getattr__(name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        return import_module(f".{name}", __name__)
