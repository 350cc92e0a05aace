"""The same tables in each engine. A fixture gives the arguments that open one of them."""

import os

import duckdb
import pytest

from engines.awkward import (
    awkward_table,
    claims_table,
    copied_table,
    few_kinds_table,
    load_postgres,
    written_table,
)

TABLES = {"awkward": awkward_table(), "few_kinds": few_kinds_table(), "written": written_table()}
TABLES |= {"patients": copied_table(), "claims": claims_table()}


@pytest.fixture(scope="session")
def in_duckdb(tmp_path_factory):
    path = tmp_path_factory.mktemp("engines") / "cases.duckdb"
    with duckdb.connect(path) as connection:
        for name, table in TABLES.items():
            connection.from_arrow(table).create(name)
    return lambda name: {"source": path, "table": name}


@pytest.fixture(scope="session")
def in_postgres(postgres_url):
    import psycopg

    with psycopg.connect(postgres_url) as connection:
        for name, table in TABLES.items():
            load_postgres(connection, name, table)
    return lambda name: {"source": postgres_url, "table": name}


@pytest.fixture(scope="session")
def in_spark(spark, tmp_path_factory):
    import pyarrow.parquet as pq

    folder = tmp_path_factory.mktemp("spark")
    for name, table in TABLES.items():
        (folder / name).mkdir()
        for part, start in enumerate((0, table.num_rows // 2)):
            pq.write_table(
                table.slice(start, table.num_rows // 2), folder / name / f"{part}.parquet"
            )
    frames = {name: spark.read.parquet(os.fspath(folder / name)) for name in TABLES}
    return lambda name: {"source": frames[name]}


@pytest.fixture(scope="module", params=["duckdb", "postgres", "spark"])
def engine(request):
    return request.getfixturevalue(f"in_{request.param}")
