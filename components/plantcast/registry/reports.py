"""Gathering a version's report from its run, its model and the gate."""

import tempfile
from contextlib import suppress
from pathlib import Path

import pandas as pd
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from ..config import Area
from ..data.findings import ValidationReport
from ..errors import PlantcastError
from ..forecaster.situation import Situation
from ..report.dossier import Dossier, Gate
from ..report.page import render
from .hearing import Hearing
from .recovery import PARENT
from .store import Store
from .versions import CHAMPION, aliases, find_version, stored_test_forecasts


def report_page(store: Store, area: Area, version: ModelVersion, situation: Situation) -> str:
    """It moves no alias and records no verdict. Records after the situation's origin are left out."""
    number, known = int(version.version), aliases(store, version.name)
    findings = cleaning = base_error = None
    params, trials = {}, []
    with suppress(MlflowException, OSError), tempfile.TemporaryDirectory() as folder:  # the run may have been deleted
        run = store.client.get_run(str(version.run_id))
        params, base_error = run.data.params, run.data.metrics.get("val_relative_mae_base")
        # A training that was stopped and resumed keeps its trials under its last run.
        children = store.client.search_runs(
            [run.info.experiment_id], f"tags.`{PARENT}` = '{run.info.run_id}'", max_results=10_000
        )
        trials = [
            each.data.metrics | {"family": each.data.params["family"], "pruned": each.data.tags["state"] == "pruned"}
            for each in children
            if "val_relative_mae" in each.data.metrics
        ]
        validation, counts = (
            Path(store.client.download_artifacts(run.info.run_id, name, folder))
            for name in ("validation/report.json", "cleaning.csv")
        )
        findings = ValidationReport.model_validate_json(validation.read_bytes()).lines()
        cleaning = pd.read_csv(counts).assign(tag=situation.layout.columns)
    return render(
        Dossier(
            name=version.name,
            version=number,
            aliases=[alias for alias, each in sorted(known.items()) if each == number],
            situation=situation,
            tested=stored_test_forecasts(store, version),
            gate=_gate(store, area, version, known.get(CHAMPION), situation.origin),
            findings=findings,
            cleaning=cleaning,
            training=params,
            trials=pd.DataFrame(trials),
            base_error=base_error,
        )
    )


def _gate(store: Store, area: Area, version: ModelVersion, champion: int | None, until: pd.Timestamp) -> Gate:
    recorded = store.client.get_model_version(version.name, version.version).tags.get("gate")
    if champion == int(version.version):
        how = f"The gate recorded “{recorded}”" if recorded else "It was set by hand"
        return Gate(f"It is the champion. {how}.")
    rival = find_version(store, version.name, champion) if champion else None
    try:
        ruling = Hearing(store, area, rival, until).rule(version)
        judged = ruling.judged if ruling.judged is not None and "champion" in ruling.judged else None
        theirs = stored_test_forecasts(store, rival) if rival and judged is None else None
    except PlantcastError as error:
        return Gate(str(error))
    outcome = {"passed": "would promote it", "refused": "would refuse it", "waiting": "cannot judge it yet"}[
        ruling.outcome
    ]
    earlier = f" Its last record is “{recorded}”." if recorded and ruling.reason not in recorded else ""
    return Gate(f"The promotion gate {outcome}: {ruling.reason}.{earlier}", champion, judged, theirs)
