"""A private Spark cluster on loopback, which lasts for one run of the tests."""

import os
import sys

import pytest

from postgres_server import free_port, lacking

SHORT_LIVED = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
"""The JVM's optimising compiler costs these tests more time than it saves."""


@pytest.fixture(scope="session")
def spark_port():
    return free_port()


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
            "spark.driver.extraJavaOptions": SHORT_LIVED,
            "spark.executor.extraJavaOptions": SHORT_LIVED,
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
