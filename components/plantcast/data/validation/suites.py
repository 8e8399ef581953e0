"""The parts of validation that need no Great Expectations: where the suites are, and their findings."""

from importlib.resources import files
from pathlib import Path

from pydantic import BaseModel

from ...errors import ConfigError, DataError
from ...utils.names import suggest

SUITES = ("table", "targets", "planned", "observed", "records")
_MAX_SHOWN = 10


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


class Finding(BaseModel):
    subject: str
    measure: str
    message: str
    stops: bool


class ValidationReport(BaseModel):
    findings: list[Finding]
    notes: list[str]

    def lines(self) -> list[str]:
        return self.notes + [finding.message for finding in self.findings]

    def raise_if_stopped(self) -> None:
        """Name each subject's first reason; its later ones follow from that."""
        reasons: dict[str, str] = {}
        for finding in self.findings:
            if finding.stops:
                reasons.setdefault(finding.subject, finding.message)
        if reasons:
            shown = list(reasons.values())[:_MAX_SHOWN]
            more = [f"and {len(reasons) - len(shown)} more"] if len(reasons) > len(shown) else []
            raise DataError("\n  ".join(["Validation failed:", *shown, *more]))
