"""A table or a query behind a SQLAlchemy URL. No part of the URL leaves this module."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sql

from ...errors import DataError
from .columns import tidy_name
from .records import RawTable
from .typed import objects_to_arrow

_BATCH_ROWS = 20_000
_CONNECT_SECONDS = 15
_READ_ONLY = {"sqlite": "PRAGMA query_only = ON", "postgresql": "SET TRANSACTION READ ONLY"}


@contextmanager
def database_table(address: str, table: str | None, query: str | None) -> Iterator[RawTable]:
    """The rows stream while the block is open. Nothing is ever committed."""
    try:
        url = sql.make_url(address)
        backend = url.get_backend_name()
        timeout = {"connect_timeout": _CONNECT_SECONDS} if "connect_timeout" not in url.query else {}
        is_libpq = url.get_driver_name().startswith("psycopg")
        engine = sql.create_engine(url, poolclass=sql.NullPool, connect_args=timeout if is_libpq else {})
    except ImportError as error:
        raise DataError(f"The driver '{error.name}' is not installed. Install it with pip.") from None
    except (sql.exc.ArgumentError, ValueError):
        raise DataError("It holds no SQLAlchemy URL. Write one as postgresql://USER:PASSWORD@HOST/NAME.") from None
    if "@" in (url.host or ""):  # the rest of the password would be looked up as a host
        raise DataError("The URL's password holds an @. Write it as %40.")
    if backend == "sqlite" and "uri" not in url.query and not Path(url.database or "").is_file():
        raise DataError("The SQLite file does not exist. An absolute path follows four slashes.")
    try:
        with engine.connect() as connection:
            if backend in _READ_ONLY:
                connection.exec_driver_sql(_READ_ONLY[backend])
            streaming = {"stream_results": True, "no_parameters": True}
            if query:
                result, is_ordered = (
                    connection.exec_driver_sql(query, execution_options=streaming),
                    bool(re.search(r"(?i)order\s+by", query)),
                )
            else:
                schema, _, name = str(table).rpartition(".")
                keys = _primary_key(connection, name, schema or None) if backend != "sqlite" else []
                rows = sql.select(sql.text("*")).select_from(sql.table(name, schema=schema or None))
                result, is_ordered = (
                    connection.execute(rows.order_by(*map(sql.column, keys)), execution_options=streaming),
                    bool(keys),
                )
            is_ordered |= backend == "sqlite"  # which keeps rows in the order of their insertion
            with result:
                batches = (
                    list(map(objects_to_arrow, zip(*rows, strict=True))) for rows in result.partitions(_BATCH_ROWS)
                )
                yield RawTable([tidy_name(name) for name in result.keys()], batches, is_ordered=is_ordered)  # noqa: SIM118
    except sql.exc.SQLAlchemyError as error:
        cause = _without(url, str(getattr(error, "orig", error))).partition("\n")[0]
        raise DataError(f"The database answered: {cause}. Check the URL, and `table` or `query`.") from None


def _primary_key(connection: sql.Connection, name: str, schema: str | None) -> list[str]:
    try:
        return sql.inspect(connection).get_pk_constraint(name, schema)["constrained_columns"]
    except sql.exc.NoSuchTableError:  # the query that follows has the database's own words for that
        return []


def _without(url: sql.URL, text: str) -> str:
    """Drivers quote the host, the user and more in their errors."""
    options = [value for values in url.normalized_query.values() for value in values]
    parts = [str(part) for part in (url.password, url.username, url.host, url.port, url.database, *options) if part]
    for part in sorted(parts, key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(part)}(?!\w)", "***", text)
    return text
