"""Great Expectations suites, run on an area's profile. A critical failure stops the area; others are reported."""

import html
import json
import re
import shutil
from pathlib import Path
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.exceptions import GreatExpectationsError
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

from ...config.loader import read_yaml
from ...errors import ConfigError
from ...utils.names import suggest
from ..table import AreaTable
from .profile import Profile, profile_table
from .suites import Finding, ValidationReport

_FETCHING = re.compile(r"<script\b.*?</script>|<style\b.*?</style>|<(?:link|img)\b[^>]*>", re.DOTALL)
_HEAD = """<head>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 system-ui, sans-serif; margin: 1.5em auto; max-width: 70em; padding: 0 1em }
table { border-collapse: collapse; margin: 0.5em 0 }
th, td { border: 1px solid #ccc; padding: 0.3em 0.7em; text-align: left; vertical-align: top }
nav, button, .modal, .card, .nav { display: none }
.fa-times::before { color: #c00; content: "failed" }
.fa-check-circle::before { color: #080; content: "passed" }
.fa-times, .fa-check-circle { font-style: normal; font-weight: bold }
</style>"""


def run_expectations(table: AreaTable, suites: dict[str, Path], output: Path | None = None) -> ValidationReport:
    """Validate the table. `output` receives the profile, the results and their Data Docs."""
    profile, schema = profile_table(table), table.schema
    subjects = {
        "table": profile.table,
        "targets": profile.tags.loc[list(schema.targets)],
        "planned": profile.tags.loc[list(schema.planned)],
        "observed": profile.tags.loc[list(schema.helpers + schema.observed)],
        "records": table.values,
    }
    context = _context(output)
    source = context.data_sources.add_pandas("area")
    findings, results = [], {}
    for name, path in suites.items():
        frame = subjects[name]
        suite = context.suites.add(_read_suite(name, path))
        if not len(frame):
            continue
        batch = source.add_dataframe_asset(name).add_batch_definition_whole_dataframe(name)
        definition = context.validation_definitions.add(gx.ValidationDefinition(name=name, data=batch, suite=suite))
        # The profile's tags all have to be named; of the records, the first few offenders are enough.
        result_format = "SUMMARY" if name == "records" else "COMPLETE"
        # Data Docs write the names of failing rows into their pages as they are.
        shown = frame.rename_axis(None) if name == "records" else frame.rename(index=html.escape)
        result = definition.run(batch_parameters={"dataframe": shown}, result_format=result_format)
        results[name] = result.to_json_dict()
        order = [expectation.id for expectation in suite.expectations]
        for outcome in sorted(result.results, key=lambda each: order.index(each.expectation_config.id)):
            if not outcome.success:
                findings += _findings(outcome, path, frame, None if name == "records" else profile)

    report = ValidationReport(findings=findings, notes=list(table.notes))
    if output is not None:
        context.build_data_docs()
        make_self_contained(output / "data_docs")
        profile.tags.to_json(output / "profile.json", orient="index", indent=1, force_ascii=False)
        (output / "results.json").write_text(json.dumps(results, indent=1, default=str), encoding="utf-8")
        (output / "report.txt").write_text("\n".join(report.lines()) or "Nothing to report.", "utf-8")
    return report


def _context(output: Path | None) -> Any:
    site = {
        "class_name": "SiteBuilder",
        "show_how_to_buttons": False,
        "store_backend": {
            "class_name": "TupleFilesystemStoreBackend",
            "base_directory": str((output or Path()).absolute() / "data_docs").replace(
                "$", r"\$"
            ),  # or it is a variable
        },
        "site_index_builder": {"class_name": "DefaultSiteIndexBuilder"},
    }
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        data_docs_sites={"docs": site} if output else {},
        progress_bars=ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    return gx.get_context(project_config=config, mode="ephemeral")


def _read_suite(name: str, path: Path) -> gx.ExpectationSuite:
    expectations = read_yaml(path).get("expectations")
    if not expectations:
        raise ConfigError(f"{path} lists no `expectations`, so it would pass any data.")
    try:
        # Given plain keys, a suite would drop a misspelt expectation and pass without it.
        return gx.ExpectationSuite(name, [ExpectationConfiguration(**keys).to_domain_obj() for keys in expectations])
    except (GreatExpectationsError, TypeError, ValueError) as error:
        raise ConfigError(f"{path} is not a valid suite: {error.__cause__ or error}") from None


def _findings(outcome: Any, path: Path, frame: pd.DataFrame, profile: Profile | None) -> list[Finding]:
    config = outcome.expectation_config
    column = config.kwargs.get("column")
    if column is not None and column not in frame:
        raise ConfigError(f"{path} names the unknown column '{column}'. {suggest(column, frame.columns)}")
    if not outcome.result:
        raise ConfigError(f"{path}: {config.type} could not be checked: {outcome.exception_info}")
    says, stops = config.description or f"fails {config.type}", config.severity == "critical"

    tags = outcome.result.get("unexpected_index_list")
    if profile is None or not tags or column is None:
        first = outcome.result.get("partial_unexpected_index_list")
        message = f"{column or path.stem} {says}." + (f" First at {first[0]}." if first else "")
        return [Finding(subject=column or path.stem, measure=config.type, message=message, stops=stops)]
    return [
        Finding(
            subject=tag,
            measure=column,
            message=f"{tag} {says} ({column} = {frame.at[tag, column]:.4g}). "
            f"{profile.details.get((tag, column), '')}".strip(),
            stops=stops,
        )
        for tag in map(html.unescape, tags)
    ]


def make_self_contained(site: Path) -> None:
    """Data Docs fetch scripts, styles and a tracked logo from other hosts. This leaves plain pages, and no index."""
    pages = {path.relative_to(site).parts[1]: path.read_text("utf-8") for path in site.glob("validations/**/*.html")}
    shutil.rmtree(site)
    site.mkdir()
    for suite, page in pages.items():
        (site / f"{suite}.html").write_text(_FETCHING.sub("", page).replace("<head>", _HEAD, 1), "utf-8")
