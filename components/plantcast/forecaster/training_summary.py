"""What training reported about a forecaster. It is stored beside it, for its report and its scores."""

import io
from pathlib import Path
from typing import Any, Self

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from ..errors import ModelError

_SUMMARY, _TEST_FORECASTS = "training.json", "test_forecasts.parquet"


class RunRecord(BaseModel):
    """Values under the names that they have in an MLflow run. A curve has one value for each epoch or step."""

    model_config = ConfigDict(ser_json_inf_nan="constants", arbitrary_types_allowed=True)

    params: dict[str, Any] = {}
    metrics: dict[str, float] = {}
    curves: dict[str, list[float]] = {}
    tags: dict[str, Any] = {}

    def update(self, other: "RunRecord") -> None:
        for name in RunRecord.model_fields:
            getattr(self, name).update(getattr(other, name))


class TrainingSummary(RunRecord):
    trials: list[RunRecord] = []
    findings: list[str] | None = None  # of validation
    cleaning: list[dict[str, Any]] | None = None  # the counts for each tag
    test_distributions: dict[str, dict[str, Any]] = {}  # as validation gave them, for `forecast` and `no_plan`
    # Scored forecasts of the model as fitted before the test period.
    test_forecasts: pd.DataFrame = Field(default_factory=pd.DataFrame, exclude=True)

    def files(self) -> dict[str, bytes]:
        return {
            _SUMMARY: self.model_dump_json().encode(),
            _TEST_FORECASTS: self.test_forecasts.to_parquet(compression="zstd"),
        }

    @staticmethod
    def read_files(folder: Path) -> dict[str, bytes]:
        return {name: (folder / name).read_bytes() for name in (_SUMMARY, _TEST_FORECASTS) if (folder / name).exists()}

    @classmethod
    def from_files(cls, files: dict[str, bytes]) -> Self:
        """A model of format 1 has only the test forecasts."""
        try:
            summary = cls.model_validate_json(files.get(_SUMMARY, b"{}"))
            summary.test_forecasts = pd.read_parquet(io.BytesIO(files[_TEST_FORECASTS]))
        except (KeyError, OSError, ValueError):
            raise ModelError(f"The model's {_SUMMARY} or {_TEST_FORECASTS} is missing or damaged.") from None
        return summary
