"""`read`, `init` and `schema`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from plantcast.errors import ConfigError

from ..terminal import say, show_table

if TYPE_CHECKING:
    from plantcast.data.reading import ReadOptions

_SCHEMA_FILE = "plantcast.schema.json"

Time = Annotated[str | None, Option(help="The time column, if it is not the first with dates.")]
Timezone = Annotated[str | None, Option(help="The zone of local times, such as Europe/Berlin.")]
DayFirst = Annotated[bool | None, Option("--day-first/--month-first", help="`day_first`: how to read 01/02/2024.")]
Decimal = Annotated[str | None, Option(help="The decimal mark, a point or a comma.")]
Encoding = Annotated[str | None, Option(help="The code page, such as cp1250.")]
Sheet = Annotated[str | None, Option(help="The one sheet to read.")]
Tag = Annotated[str | None, Option(help="In a long table, the column of tag names.")]
Value = Annotated[str | None, Option(help="In a long table, the column of readings.")]
Quality = Annotated[str | None, Option(help="In a long table, the column of quality marks.")]
Good = Annotated[list[str] | None, Option(help="A quality mark of good readings; may be repeated.")]


def read(
    file: Annotated[Path, Argument(help="A data file, or a quoted glob.")],
    out: Annotated[Path | None, Option(help="Write the records to this CSV file.")] = None,
    time: Time = None,
    timezone: Timezone = None,
    day_first: DayFirst = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    tag: Tag = None,
    value: Value = None,
    quality: Quality = None,
    good: Good = None,
) -> None:
    """Show how a file is understood, and what is set aside."""
    options = _read_options(locals())
    from plantcast.data.missing_codes import describe_codes, find_codes, mask_codes
    from plantcast.data.reading import read_records
    from plantcast.data.writing import check_output, write_records

    if out:
        check_output(out, [file])
    records = read_records(file, options)
    codes = find_codes(records.values)
    values = mask_codes(records.values, codes)
    span = f" from {values.index[0]} to {values.index[-1]}" if len(values) else ""
    say(f"{len(values):,} records of {values.shape[1]:,} tags{span}; the time column is '{records.time}'.")
    show_table(
        ["Tag", "Values", "Lowest", "Highest"],
        [(name, int(column.count()), column.min(), column.max()) for name, column in values.items()],
    )
    for note in (*records.notes, *describe_codes(records.values, codes)):
        say(note, "yellow")
    if len(repeated := values.index[values.index.duplicated()]):
        say(
            f"{len(repeated):,} row(s) repeat a time, first {repeated[0]}. If clocks changed, set `timezone`.", "yellow"
        )
    if out:
        write_records(values, out)
        say(f"Wrote {out}.")


def init(
    data: Annotated[list[Path], Argument(help="The files, or quoted globs, of one area.")],
    out: Annotated[Path, Option(help="The plant file to write.")] = Path("plant.yaml"),
    target: Annotated[list[str] | None, Option(help="A tag to forecast; may be repeated.")] = None,
    control: Annotated[list[str] | None, Option(help="A tag that you plan; may be repeated.")] = None,
    time: Time = None,
    timezone: Timezone = None,
    day_first: DayFirst = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    tag: Tag = None,
    value: Value = None,
    quality: Quality = None,
    good: Good = None,
) -> None:
    """Write a commented plant file from the data."""
    options = _read_options(locals())
    from plantcast.data.reading import read_records
    from plantcast.data.starter import draft_plant
    from plantcast.data.writing import check_output

    check_output(out, [])
    schema_file = out.with_name(_SCHEMA_FILE)
    if out.exists() or out == schema_file:
        raise ConfigError(f"{out} exists and is not overwritten. Move it, or choose another --out.")
    sources = {path: read_records(path, options) for path in data}
    text, findings = draft_plant(
        sources, options, {"targets": target or [], "controls": control or []}, out, _SCHEMA_FILE
    )
    with out.open("x", encoding="utf-8") as file:
        file.write(text)
    if not schema_file.exists():
        schema_file.write_text(_schema_text(), encoding="utf-8")
    for finding in findings:
        say(finding, "yellow")
    say(f"Wrote {out}. {'Check it' if target else 'Name the targets and controls in it'}, then: plantcast train {out}")


def schema() -> None:
    """Print the plant file's JSON Schema, for editors."""
    print(_schema_text(), end="")


def _schema_text() -> str:
    from plantcast.plant_file import plant_schema

    return json.dumps(plant_schema(), indent=1) + "\n"


def _read_options(given: dict[str, Any]) -> "ReadOptions":
    """A command's options, checked as the plant file's keys of the same names are."""
    from dataclasses import fields

    from pydantic import ValidationError

    from plantcast.config.records import Reading
    from plantcast.data.reading import ReadOptions
    from plantcast.plant_file import describe_problems

    try:
        checked = Reading.model_validate({key.name: given[key.name] for key in fields(ReadOptions)})
    except ValidationError as error:
        raise ConfigError(f"An option is wrong.\n{describe_problems(error)}") from None
    return ReadOptions(**checked.model_dump())


COMMANDS = (init, read, schema)
