"""The `plantcast` command. Commands import what they need when they run, so that `--help` is instant."""

import gc
import os
import sys

import typer

from ..environment import configure
from ..failures import explain
from ..terminal import say
from . import checking, decisions, demo, files, forecasting, models, operations, study, training, ui

app = typer.Typer(
    help="Forecasts the key variables of continuous chemical plants, and keeps the models in production.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _module in (demo, files, checking, training, forecasting, decisions, models, operations, study, ui):
    for _command in _module.COMMANDS:
        app.command()(_command)


def main() -> None:
    # The big libraries make millions of lasting objects as they load; collecting among them is wasted.
    gc.set_threshold(100_000, 20, 100)
    try:
        configure()
        app()
    except Exception as error:
        if os.environ.get("PLANTCAST_DEBUG"):
            raise
        say(f"Error: {explain(error)}", "red", error=True)
        sys.exit(1)
    finally:
        gc.freeze()  # spares the collection at exit
