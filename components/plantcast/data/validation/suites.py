"""Where the expectation suites are."""

from importlib.resources import files
from pathlib import Path

from ...errors import ConfigError
from ...utils.names import suggest

SUITES = ("table", "targets", "planned", "observed", "records")


def suite_files(folder: Path | None) -> dict[str, Path]:
    """The shipped suites, each replaced by a file of the same name in `folder`."""
    shipped = Path(str(files("plantcast_expectations")))
    paths = {path.stem: path for path in shipped.glob("*.yaml")}
    if folder is not None:
        own = {path.stem: path for path in folder.glob("*.y*ml")}
        if not own:
            raise ConfigError(f"`expectations` points at {folder}, which holds no .yaml suites.")
        for name in own.keys() - set(SUITES):
            raise ConfigError(f"{own[name]} is not one of the suites. {suggest(name, SUITES)}")
        paths |= own
    return {name: paths[name] for name in SUITES if name in paths}
