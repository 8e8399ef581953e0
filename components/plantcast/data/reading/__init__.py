"""Historian exports, lab sheets, databases, plans and lists of origins, read as users keep them."""

from .file_changes import wait_for_writers
from .joining import join_records, refuse_overlaps
from .readers import parse_time, parse_times, read_frame, read_records, read_times, records_from_frame
from .records import Records
