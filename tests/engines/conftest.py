"""The same tables in each engine. A fixture gives the arguments that open one of them."""

import os
import socket
import sys

import duckdb
import pytest

from engines.awkward import awkward_table, few_kinds_table, load_postgres
from postgres_server import lacking

TABLES = {"awkward": awkward_table(), "few_kinds": few_kinds_table()}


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
def spark_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="session")
def spark(spark_port, tmp_path_factory):
    """Two executors and a Connect server on loopback, in a time zone with summer time."""
    try:
        import pyspark
    except ImportError:
        lacking('PySpark is not installed: pip install -e ".[spark]"')
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_HOME", os.fspath(pyspark.__path__[0]))
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_WORKER_DIR", os.fspath(tmp_path_factory.mktemp("workers")))
        settings = {
            "spark.driver.host": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.shuffle.partitions": "2",
            "spark.sql.session.timeZone": "America/New_York",
            "spark.sql.warehouse.dir": os.fspath(tmp_path_factory.mktemp("warehouse")),
            "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
            "spark.connect.grpc.binding.address": "127.0.0.1",
            "spark.connect.grpc.binding.port": str(spark_port),
        }
        builder = pyspark.sql.SparkSession.builder.master("local-cluster[2,1,1024]")
        session = builder.config(map=settings).getOrCreate()
    yield session
    session.stop()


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
