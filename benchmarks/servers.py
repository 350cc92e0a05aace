"""Fit a table where it lies in PostgreSQL or Spark: the time, passes and bytes moved.

    python benchmarks/servers.py --postgres postgresql://localhost/cases --table cases
    python benchmarks/servers.py --spark cases.parquet

In PostgreSQL the peer reads the table into pandas and runs one LightGBM round.
"""

import argparse
import os
import sys
import time
import warnings
from importlib import import_module

from dido_mine import fit
from memory import Peak


def timed_fit(engine: type, target: str, output: str | None, **source) -> float:
    fetch, start, peak = engine.fetch, time.perf_counter(), Peak()

    def counted(server, query):
        asked, rows = time.perf_counter(), fetch(server, query)
        seconds = time.perf_counter() - asked
        print(f"  {seconds:5.1f} s {rows.num_rows:9,} rows {rows.nbytes / 1e6:6.1f} MB", flush=True)
        return rows

    engine.fetch = counted
    model = fit(target=target, **source)
    seconds = time.perf_counter() - start
    print(f"dido-mine: {seconds:.1f} s, {peak.megabytes:.0f} MB, {model.n_conditions} conditions")
    if output:
        model.save(output)
    return seconds


def read_and_boost(address: str, table: str, target: str) -> float:
    import lightgbm
    import pandas as pd
    import psycopg

    start = time.perf_counter()
    with psycopg.connect(address) as connection, warnings.catch_warnings(action="ignore"):
        cases = pd.read_sql(f"SELECT * FROM {table}", connection)
    print(f"read_sql: {time.perf_counter() - start:.1f} s")
    cases = cases.astype(dict.fromkeys(cases.select_dtypes(exclude="number"), "category"))
    outcome = cases.pop(target).cat
    settings = {"objective": "multiclass", "num_class": len(outcome.categories), "verbose": -1}
    data = lightgbm.Dataset(cases, outcome.codes)
    lightgbm.train(settings | {"num_leaves": 17}, data, num_boost_round=1)
    return time.perf_counter() - start


def local_cluster():
    import pyspark

    os.environ.update(SPARK_HOME=pyspark.__path__[0], SPARK_LOCAL_IP="127.0.0.1")
    os.environ.update(PYSPARK_PYTHON=sys.executable)
    settings = {"spark.ui.enabled": False, "spark.ui.showConsoleProgress": False}
    builder = pyspark.sql.SparkSession.builder.master("local-cluster[2,1,1024]")
    return builder.config(map=settings).getOrCreate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    engines = parser.add_mutually_exclusive_group(required=True)
    engines.add_argument("--postgres", metavar="ADDRESS")
    engines.add_argument("--spark", metavar="PARQUET")
    parser.add_argument("--table", default="cases")
    parser.add_argument("--target", default="outcome")
    parser.add_argument("-o", "--output", help="where to save the model")
    options = parser.parse_args()

    if options.spark:
        frame = local_cluster().read.parquet(options.spark)
        engine = import_module("dido_connectors.remote.spark").Spark
        timed_fit(engine, options.target, options.output, source=frame)
        return
    engine = import_module("dido_connectors.remote.postgres").Postgres
    source = {"source": options.postgres, "table": options.table}
    ours = timed_fit(engine, options.target, options.output, **source)
    peer = read_and_boost(options.postgres, options.table, options.target)
    print(f"pandas and LightGBM: {peer:.1f} s, {peer / ours:.1f} times as long")


if __name__ == "__main__":
    main()
