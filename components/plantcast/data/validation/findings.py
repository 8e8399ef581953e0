"""The verdict of validation, apart from the library that reaches it."""

from pydantic import BaseModel

from ...errors import DataError

_MAX_SHOWN = 10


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
