"""Prefect flows and the command line."""

from plantcast.data.secrets import use_secret_store

from .environment import keep_private
from .secrets import prefect_secret
from .terminal import show_library_log

keep_private()
use_secret_store(prefect_secret)
show_library_log()
