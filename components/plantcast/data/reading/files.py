"""From a path to bytes, and from bytes to blocks of whole lines."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from ...errors import DataError
from .records import NoRecordsError

_BLOCK_CHARACTERS = 1 << 22
_LONGEST_LINE = 1 << 20
_LINES_IN_A_CELL = 100
_ENCODING_SAMPLE = 1 << 16
# A header is too little text to choose among more; `encoding` names any other.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252", "cp1251", "gb18030", "cp932"]


@contextmanager
def opened(path: Path) -> Iterator[io.BufferedReader]:
    """The open file; whatever goes wrong while it is read becomes a DataError."""
    try:
        with path.open("rb") as file:
            yield file
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError) as error:
        raise DataError("No such file. Give the path of a CSV, Excel or Parquet file.") from error
    except PermissionError as error:
        raise DataError("Permission denied. Allow reading, or close the program that holds it.") from error
    except (OSError, EOFError, UnicodeError, zlib.error, pa.ArrowException) as error:
        raise DataError(f"The file is truncated or damaged ({error}). Export or copy it again.") from error


def is_parquet(file: io.BufferedReader) -> bool:
    return file.peek().startswith(b"PAR1")


def text_blocks(file: io.BufferedReader, declared: str | None, notes: list[str]) -> Iterator[str]:
    """The text from its start, in blocks that end where a record does, with \\n between lines."""
    file.seek(0)
    stream = gzip.GzipFile(fileobj=file) if file.peek().startswith(b"\x1f\x8b") else file
    encoding = declared or _encoding(stream)
    if not (declared or encoding.startswith("utf")):
        notes.append(f"The text was read as {encoding}; if names look wrong, set `encoding`.")
    stream.seek(0)
    text = io.TextIOWrapper(stream, encoding, errors="replace")
    try:
        while block := text.read(_BLOCK_CHARACTERS):
            yield (block + _rest_of_record(text, block)).removeprefix("\ufeff")
    finally:
        if not text.closed:
            text.detach()  # Or it would close the caller's file.


def _encoding(stream: io.BufferedReader | gzip.GzipFile) -> str:
    from chardet import detect

    # Rows of plain numbers would drown the few letters that tell.
    lines = (stream.read(_ENCODING_SAMPLE) + stream.readline(_LONGEST_LINE)).splitlines(keepends=True)
    sample = b"".join(line for line in lines if not line.isascii() or b"\0" in line)
    if not (encoding := detect(sample, include_encodings=_ENCODINGS, compat_names=False)["encoding"]):
        raise NoRecordsError("This is not text, Excel or Parquet. Save it as CSV in UTF-8, or set `encoding`.")
    return encoding


def _rest_of_record(text: io.TextIOWrapper, block: str) -> str:
    rest = text.readline(_LONGEST_LINE)
    if len(rest) == _LONGEST_LINE:
        raise DataError(f"A line is over {_LONGEST_LINE:,} characters long. Export one record a line.")
    quotes = block.count('"') if '"' in block else 0
    for _ in range(_LINES_IN_A_CELL):
        if (quotes + rest.count('"')) % 2 == 0:
            break
        rest += text.readline(_LONGEST_LINE)
    return rest
