"""Reading a stored model's `model.json` without the model."""

import json
from pathlib import Path

from ..data.schema import TableSchema
from ..errors import ModelError

MANIFEST = "model.json"


def stored_schema(folder: Path) -> TableSchema:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        return TableSchema(**manifest["layout" if manifest["format_version"] == 1 else "schema"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ModelError(f"The model's {MANIFEST} is missing, damaged or not Plantcast's: {error}") from None
