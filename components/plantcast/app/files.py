"""Use cases on files: showing how one is read, and writing a first plant file."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..config import Reading
from ..config.loader import plant_schema
from ..data.missing_codes import describe_codes, find_codes, mask_codes
from ..data.plant_template import draft_plant
from ..data.reading import Records, read_records
from ..data.writing import check_output
from ..errors import ConfigError

_SCHEMA_FILE = "plantcast.schema.json"


def inspect_file(file: Path, options: Reading) -> Records:
    """The file as training would understand it, with a note on all that is set aside."""
    records = read_records(file, options)
    codes, times = find_codes(records.values), records.values.index
    notes = [*records.notes, *describe_codes(records.values, codes)]
    if len(repeated := times[times.duplicated()]):
        notes.append(f"{len(repeated):,} row(s) repeat a time, first {repeated[0]}. If clocks changed, set `timezone`.")
    return replace(records, values=mask_codes(records.values, codes), notes=tuple(notes))


def write_plant_file(
    data: Sequence[Path], options: Reading, roles: Mapping[str, Sequence[str]], out: Path
) -> list[str]:
    """Returns the findings in the data. The JSON Schema is written beside the plant file."""
    check_output(out, [])
    schema_file = out.with_name(_SCHEMA_FILE)
    if out.exists() or out == schema_file:
        raise ConfigError(f"{out} exists and is not overwritten. Move it, or choose another `out=`.")
    text, findings = draft_plant(
        {path: read_records(path, options) for path in data}, options, roles, out, _SCHEMA_FILE
    )
    with out.open("x", encoding="utf-8") as file:
        file.write(text)
    if not schema_file.exists():
        schema_file.write_text(schema_text(), encoding="utf-8")
    return findings


def schema_text() -> str:
    return json.dumps(plant_schema(), indent=1) + "\n"
