"""What is particular to Spark: native prediction, Spark Connect and cancelling."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time

import pytest

from dido_mine import DidoError, fit, load
from engines.awkward import awkward_table

DIDO = [sys.executable, "-m", "dido_mine"]


def run(*arguments):
    return subprocess.run([*DIDO, *map(str, arguments)], capture_output=True, text=True, timeout=90)


def test_spark_predicts_natively(in_spark):
    table = awkward_table()
    model = fit(table, "y", max_conditions=None)
    scored = model.predict(in_spark("awkward")["source"])
    plan = scored._jdf.queryExecution().executedPlan().toString()
    assert "Python" not in plan
    assert "UDF" not in plan
    found = scored.toArrow().sort_by("id")
    assert found.column_names[: table.num_columns] == table.column_names
    assert found["dido_prediction"].to_pylist() == model.predict(table).tolist()
    assert found["dido_p_b"].to_pylist() == model.predict_proba(table)[:, 0].tolist()


def test_spark_connect_from_the_command_line(spark, spark_port, in_spark, tmp_path):
    in_spark("few_kinds")["source"].createOrReplaceGlobalTempView("few")
    source = [f"sc://127.0.0.1:{spark_port}", "--table", "global_temp.few"]
    result = run("fit", *source, "--target", "y", "-o", tmp_path / "m.json")
    assert result.returncode == 0, result.stderr
    assert (load(tmp_path / "m.json").n_conditions, spark.catalog.listTables()) == (2, [])
    missing = run("fit", source[0], "--table", "absent", "--target", "y")
    assert (missing.returncode, missing.stderr.count("\n")) == (1, 1)
    assert "absent" in missing.stderr


def test_spark_connect_gives_up_on_a_server_that_is_gone(spark):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        result = run(
            "fit", f"sc://127.0.0.1:{unused.getsockname()[1]}", "--table", "t", "--target", "y"
        )
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "Cannot read from Spark" in result.stderr


def test_ctrl_c_cancels_the_spark_job(spark):
    jobs = spark.sparkContext.statusTracker().getActiveJobsIds
    endless = spark.range(10**14, numPartitions=2).selectExpr("id % 7 AS x", "id % 2 AS y")

    def interrupt():
        # Only the count of all the rows runs for long.
        while not (running := set(jobs())) or time.sleep(1) or not running & set(jobs()):
            time.sleep(0.1)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        fit(endless, "y")
    deadline = time.monotonic() + 20
    while jobs():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_a_spark_frame_takes_no_table_name(spark):
    with pytest.raises(DidoError, match="already a table"):
        fit(spark.range(3), "id", table="cases")


def test_a_collation_that_ignores_case_changes_nothing(spark):
    letter = "IF(id % 2 = 0, 'a', 'A') COLLATE UTF8_LCASE"
    rows = spark.range(200).selectExpr(letter, "id % 2 AS y").toDF("${x}", "y")
    model = fit(rows, "y")
    assert model.rules()["confidence"].tolist() == [1, 1]
    rows.createOrReplaceTempView("collated")
    for scored in (
        model.predict(rows),
        spark.sql(model.export("sql", dialect="spark", table="collated")),
    ):
        assert all(row["y"] == row["dido_prediction"] for row in scored.collect())
    spark.catalog.dropTempView("collated")
