import os
import traceback
import uuid

import pandas as pd
import pytest
import sqlalchemy as sql

from plantcast.data.sources import read_source
from plantcast.errors import DataError
from plants import make_area, tank

VARIABLE = "PLANTCAST_TEST_POSTGRES_URL"
pytestmark = pytest.mark.skipif(not os.environ.get(VARIABLE), reason=f"{VARIABLE} does not name a PostgreSQL database")
RECORDS = tank(48).astype(float).round(3)
RECORDS.index = pd.date_range("2023-10-28 12:00", periods=48, freq="h", tz="Europe/Berlin", name="time")


@pytest.fixture(scope="module")
def schema():
    engine, name = sql.create_engine(os.environ[VARIABLE], poolclass=sql.NullPool), f"test_{uuid.uuid4().hex}"
    with engine.begin() as connection:
        connection.execute(sql.schema.CreateSchema(name))
        RECORDS.to_sql("Wide Table", connection, schema=name, dtype={"level": sql.Numeric(9, 3), "pumps": sql.Integer})
        long = RECORDS.melt(var_name="tag", ignore_index=False).assign(quality=192)
        pd.concat([long, long[:1].assign(value=0, quality=0, tag="dead")]).to_sql("history", connection, schema=name)
    yield name
    with engine.begin() as connection:
        connection.execute(sql.schema.DropSchema(name, cascade=True))


def read(**source):
    return read_source(make_area(source={"url_env": VARIABLE} | source, timezone="Europe/Berlin")).values


def test_a_wide_table_across_a_clock_change(schema):
    pd.testing.assert_frame_equal(read(table=f"{schema}.Wide Table"), RECORDS, check_freq=False)


def test_a_long_query(schema):
    values = read(query=f"SELECT time, tag, value::numeric, quality FROM {schema}.history WHERE tag LIKE '%'")
    assert values.pop("dead").isna().all()
    pd.testing.assert_frame_equal(values, RECORDS, check_freq=False)


def test_the_repeated_hour_needs_rows_in_a_fixed_order(schema):
    local = RECORDS.tz_localize(None).reset_index()
    with sql.create_engine(os.environ[VARIABLE], poolclass=sql.NullPool).begin() as connection:
        for name in ("keyed", "unkeyed"):
            local.to_sql(name, connection, schema=schema, index_label="id")
            connection.exec_driver_sql(f"UPDATE {schema}.{name} SET feed = feed WHERE id = 14")
        connection.exec_driver_sql(f"ALTER TABLE {schema}.keyed ADD PRIMARY KEY (id)")
    assert read(table=f"{schema}.keyed")["level"].tolist() == RECORDS["level"].tolist()
    assert read(table=f"{schema}.unkeyed")["level"].tolist() == RECORDS["level"].drop(RECORDS.index[14:16]).tolist()


def test_a_query_cannot_write(schema):
    with pytest.raises(DataError, match="The database answered"):
        read(query=f"WITH gone AS (DELETE FROM {schema}.history RETURNING *) SELECT * FROM gone")
    assert len(read(table=f"{schema}.history")) == len(RECORDS)


def test_a_refused_login_shows_no_part_of_the_url(monkeypatch):
    url = sql.make_url(os.environ[VARIABLE]).set(username="nobody_known", password="not-the-password")
    monkeypatch.setenv(VARIABLE, url.render_as_string(hide_password=False))
    with pytest.raises(DataError, match="The database answered") as caught:
        read(table="history")
    shown = "".join(traceback.format_exception(caught.value))
    assert not any(part in shown for part in (url.username, url.password, url.host))
