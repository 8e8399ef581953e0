"""Historian exports, lab sheets, databases, plans and lists of origins, read as users keep them."""

from .joining import join_records, refuse_rivals
from .readers import matching_files, parse_time, read_database, read_records, read_times, records_from_frame
from .records import ReadOptions, Records
from .writers import wait_for_writers

__all__ = [
    "ReadOptions",
    "Records",
    "join_records",
    "matching_files",
    "parse_time",
    "read_database",
    "read_records",
    "read_times",
    "records_from_frame",
    "refuse_rivals",
    "wait_for_writers",
]
