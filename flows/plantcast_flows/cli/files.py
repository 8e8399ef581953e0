"""`read`, `init` and `schema`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from plantcast import app

from ..terminal import say, show_table

if TYPE_CHECKING:
    from plantcast.config import Reading

Time = Annotated[list[str] | None, Option(help="The time column; repeat it for a time in several columns.")]
TimeFormat = Annotated[str | None, Option(help="As for strptime, such as '%y.%m.%d %H:%M'. Spaces join columns.")]
Start = Annotated[str | None, Option(help="The time from which the time column counts seconds.")]
HeaderRow = Annotated[list[int] | None, Option(help="The row with the names, from 1; repeat it to join several.")]
Timezone = Annotated[str | None, Option(help="The zone of local times, such as Europe/Berlin.")]
DayFirst = Annotated[bool | None, Option("--day-first/--month-first", help="`day_first`: how to read 01/02/2024.")]
Decimal = Annotated[str | None, Option(help="The decimal mark, a point or a comma.")]
Encoding = Annotated[str | None, Option(help="The code page, such as cp1250.")]
Sheet = Annotated[str | None, Option(help="The one sheet to read.")]
Tag = Annotated[
    list[str] | None, Option(help="In a long table, the column of tag names; may be repeated. '' for none.")
]
Value = Annotated[str | None, Option(help="In a long table, the column of readings.")]
Quality = Annotated[list[str] | None, Option(help="The column of quality marks; may be repeated.")]
Good = Annotated[list[str] | None, Option(help="A quality mark of good readings; may be repeated.")]


def read(
    file: Annotated[Path, Argument(help="A data file, or a quoted glob.")],
    out: Annotated[Path | None, Option(help="Write the records to this CSV file.")] = None,
    time: Time = None,
    time_format: TimeFormat = None,
    start: Start = None,
    timezone: Timezone = None,
    day_first: DayFirst = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    header_row: HeaderRow = None,
    tag: Tag = None,
    value: Value = None,
    quality: Quality = None,
    good: Good = None,
) -> None:
    """Show how a file is understood, and what is set aside."""
    options = _read_options(locals())
    from plantcast.data.writing import check_output, write_records

    if out:
        check_output(out, [file])
    values = (records := app.files.inspect_file(file, options)).values
    span = f" from {values.index[0]} to {values.index[-1]}" if len(values) else ""
    say(f"{len(values):,} records of {values.shape[1]:,} tags{span}; the time column is {records.time!r}.")
    show_table(
        ["Tag", "Values", "Lowest", "Highest"],
        [(name, int(column.count()), column.min(), column.max()) for name, column in values.items()],
    )
    for note in records.notes:
        say(note, "yellow")
    if out:
        write_records(values, out)
        say(f"Wrote {out}.")


def init(
    data: Annotated[list[Path], Argument(help="The files, or quoted globs, of one area.")],
    out: Annotated[Path, Option(help="The plant file to write.")] = Path("plant.yaml"),
    target: Annotated[list[str] | None, Option(help="A tag to forecast; may be repeated.")] = None,
    control: Annotated[list[str] | None, Option(help="A tag that you plan; may be repeated.")] = None,
    time: Time = None,
    time_format: TimeFormat = None,
    start: Start = None,
    timezone: Timezone = None,
    day_first: DayFirst = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    header_row: HeaderRow = None,
    tag: Tag = None,
    value: Value = None,
    quality: Quality = None,
    good: Good = None,
) -> None:
    """Write a commented plant file from the data."""
    options = _read_options(locals())
    for finding in app.files.write_plant_file(data, options, {"targets": target or [], "controls": control or []}, out):
        say(finding, "yellow")
    say(f"Wrote {out}. {'Check it' if target else 'Name the targets and controls in it'}, then: plantcast train {out}")


def schema() -> None:
    """Print the plant file's JSON Schema, for editors."""
    print(app.files.schema_text(), end="")


def _read_options(given: dict[str, Any]) -> "Reading":
    """A command's options, checked as the plant file's keys of the same names are."""
    from plantcast.config import Reading
    from plantcast.config.section import validated

    return validated(Reading, {key: given[key] for key in Reading.model_fields})


COMMANDS = (init, read, schema)
