"""Historian exports, plans and lists of origins, read as users save them."""

from .readers import parse_time, read_records, read_times, records_from_frame
from .records import ReadOptions, Records

__all__ = ["ReadOptions", "Records", "parse_time", "read_records", "read_times", "records_from_frame"]
