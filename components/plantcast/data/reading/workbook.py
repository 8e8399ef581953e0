"""Excel and OpenDocument workbooks, and plain zip archives."""

import io
import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa

from ...config import Reading
from ...errors import DataError
from ...utils.names import match_names, suggest
from ..size_limits import MAX_SHEET_CELLS, MAX_UNPACKED_BYTES
from .header import find_header
from .records import RawTable
from .typed import objects_to_arrow

_HIDDEN = re.compile(r"(^|/)(\.|__MACOSX|~\$)")
_MAX_MEMBERS = 10_000
_BATCH_ROWS = 10_000
_CURE = "Delete stray cells far from the table, or save the sheet as CSV."


def is_workbook(file: io.BufferedReader) -> bool:
    return file.peek().startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def unpack_archive(file: io.BufferedReader, folder: Path) -> list[tuple[str, Path]] | None:
    """The name of each file in a zip archive, and where it now is. None if this is no archive, or is a workbook."""
    if not (file.peek().startswith(b"PK") and zipfile.is_zipfile(file)):
        file.seek(0)
        return None
    try:
        with zipfile.ZipFile(file) as archive:
            if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
                return None
            members = [each for each in archive.infolist() if not (each.is_dir() or _HIDDEN.search(each.filename))]
            if sum(each.file_size for each in members) > MAX_UNPACKED_BYTES or len(members) > _MAX_MEMBERS:
                raise DataError(f"It holds over {MAX_UNPACKED_BYTES:,} bytes or {_MAX_MEMBERS:,} files. Unpack it.")
            return [(each.filename, Path(archive.extract(each, folder))) for each in members]
    except (zipfile.BadZipFile, RuntimeError, ValueError) as error:
        raise DataError(f"The archive is damaged or has a password ({error}). Unpack it.") from None
    finally:
        file.seek(0)


def sheet_tables(file: io.BufferedReader, options: Reading) -> Iterator[tuple[str, RawTable, list[str]]]:
    """The name, table and notes of the chosen sheet, or else of each visible one."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        if file.peek().startswith(b"PK"):
            _check_unpacked_size(file)
        file.seek(0)
        book = CalamineWorkbook.from_filelike(file)
        shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        names = [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == shown]
        if options.sheet and not (names := list(match_names([options.sheet], book.sheet_names).values())):
            raise DataError(f"There is no sheet '{options.sheet}'. {suggest(options.sheet, book.sheet_names)}")
        for name in names:
            rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=not options.header_row
            )
            header = find_header(([_shown(cell) for cell in row] for row in rows), options)
            batches = _batches(islice(rows, header.body, None)) if header.names else []
            yield name, RawTable(header.names, batches, above=header.above), header.notes()
    except (CalamineError, zipfile.BadZipFile) as error:
        raise DataError(
            f"This is no readable workbook ({error}): it is truncated or has a password. Save it again."
        ) from error


def _batches(rows: Iterator[list]) -> Iterator[list[pa.Array]]:
    while batch := list(islice(rows, _BATCH_ROWS)):
        yield [objects_to_arrow([None if cell == "" else cell for cell in cells]) for cells in zip(*batch, strict=True)]


def _shown(cell: object) -> object:
    """Sheets keep every number as a float, a tag named 101 too."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _check_unpacked_size(file: io.BufferedReader) -> None:
    """A sheet is loaded as one rectangle, so a single far cell can ask for more memory than there is."""
    with zipfile.ZipFile(file) as archive:
        if (size := sum(member.file_size for member in archive.infolist())) > MAX_UNPACKED_BYTES:
            raise DataError(f"It unpacks to {size:,} bytes; the limit is {MAX_UNPACKED_BYTES:,}. {_CURE}")
        for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
            width = height = 0
            with archive.open(name) as sheet:
                while xml := sheet.read(1 << 22):
                    if filled := re.findall(rb' r="([A-Z]+)(\d+)"[^>/]*>', xml):
                        width = max(width, *map(_column_number, {letters for letters, _ in filled}))
                        height = max(height, int(filled[-1][1]))
                    if width * height > MAX_SHEET_CELLS:
                        raise DataError(
                            f"A sheet spans {width * height:,} cells; the limit is {MAX_SHEET_CELLS:,}. {_CURE}"
                        )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))
