"""The environment variables that Plantcast reads. An empty variable counts as unset."""

from pathlib import Path

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    """A field is the variable `PLANTCAST_FIELD`, unless it names another."""

    model_config = SettingsConfigDict(env_prefix="PLANTCAST_", env_ignore_empty=True)

    home: Path = Path(".plantcast")
    debug: str = ""
    token: str = ""
    optuna_url: str = ""
    dask_address: str = ""
    mlflow_ui: str = ""
    embedded_api: bool = False  # set by Plantcast while it runs its own Prefect server
    tracking_uri: str = Field(default="", validation_alias="MLFLOW_TRACKING_URI")
    registry_uri: str = Field(default="", validation_alias="MLFLOW_REGISTRY_URI")
    prefect_api_url: str = Field(default="", validation_alias="PREFECT_API_URL")
