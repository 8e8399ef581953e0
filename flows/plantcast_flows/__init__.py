"""Prefect flows and the command line."""

from .environment import keep_private

keep_private()
