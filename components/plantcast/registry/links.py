"""Addresses of pages in the MLflow UI."""

import os
from urllib.parse import quote

from ..errors import without_credentials
from .store import Store

_LOCAL_UI = "http://127.0.0.1:5000"  # where `plantcast ui` serves the embedded store


def version_page(store: Store, name: str, number: int) -> str:
    """`PLANTCAST_MLFLOW_UI` is for a UI that browsers reach at another address than jobs do."""
    address = os.environ.get("PLANTCAST_MLFLOW_UI") or (store.uri if store.uri.startswith("http") else _LOCAL_UI)
    return f"{without_credentials(address).rstrip('/')}/#/models/{quote(name, safe='')}/versions/{number}"
