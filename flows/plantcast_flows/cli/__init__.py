"""The `plantcast` command. Commands import what they need when they run, so that `--help` is instant."""

import gc
import io
import sys
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

import plantcast

from ..environment import silence_libraries
from ..terminal import say
from . import evaluating, files, forecasting, models, operations, training

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """Forecasts the key variables of continuous chemical plants, and keeps the models in production."""
    if version:
        print(f"plantcast {plantcast.__version__}")
        raise typer.Exit


def _reporting_errors(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(**arguments: Any) -> None:
        from plantcast.utils.failures import explain
        from plantcast.utils.settings import Settings

        try:
            silence_libraries()
            command(**arguments)
        except Exception as error:
            if isinstance(error, typer.Exit) or Settings().debug:
                raise
            say(f"Error: {explain(error)}", "red", error=True)
            raise typer.Exit(1) from None

    return run


for _module in (files, training, evaluating, forecasting, models, operations):
    for _command in _module.COMMANDS:
        app.command()(_reporting_errors(_command))


def main() -> None:
    # The big libraries make millions of lasting objects as they load; collecting among them is wasted.
    gc.set_threshold(100_000, 20, 100)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a tag's name need not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    finally:
        gc.freeze()  # spares the collection at exit
