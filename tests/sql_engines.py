"""Runs an exported model on a frame's rows in each real engine, in a time zone other than UTC."""

import ast
import sqlite3
from contextlib import closing

import duckdb
import pandas as pd
import pyarrow as pa
import sqlglot

ENGINES = ["duckdb", "sqlite", "postgres", "mariadb", "spark", "python"]
POSTGRES_TYPES = {"f": "float8", "i": "bigint", "b": "boolean", "M": "timestamp", "O": "text"}
MARIADB_TYPES = {"f": "double", "i": "bigint", "b": "boolean", "M": "datetime(6)", "O": "text"}


def scored_in(engine, request, model, rows):
    """Each row's prediction, rule and rates."""
    if engine in ("postgres", "mariadb", "spark"):
        scored = globals()[f"in_{engine}"](request.getfixturevalue(engine), model, rows)
    else:
        scored = globals()[f"in_{engine}"](model, rows)
    n_added = 2 + len(model.outcomes)
    assert {len(row) for row in scored} == {n_added + rows.shape[1] * (engine != "python")}
    return [tuple(row[-n_added:]) for row in scored]


def in_duckdb(model, rows):
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'Asia/Tokyo'")
        connection.register("cases", rows)
        table = connection.sql(model.export("sql")).to_arrow_table()
        return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def in_sqlite(model, rows):
    with closing(sqlite3.connect(":memory:")) as connection:
        rows.to_sql("cases", connection, index=False)
        return connection.execute(model.export("sql", dialect="sqlite")).fetchall()


def in_postgres(connection, model, rows):
    with connection.transaction(force_rollback=True):
        connection.execute("SET LOCAL TimeZone = 'America/New_York'")
        columns = _declared(rows, POSTGRES_TYPES, "timestamptz", "postgres")
        connection.execute(f"CREATE TABLE cases ({columns})")
        with connection.cursor().copy("COPY cases FROM STDIN") as copy:
            for row in rows.to_dict("records"):
                # Among numbers NaN stays NaN, which PostgreSQL puts above them all.
                copy.write_row(
                    [None if pd.isna(v) and rows[k].dtype != float else v for k, v in row.items()]
                )
        return connection.execute(model.export("sql", dialect="postgres")).fetchall()


def in_mariadb(connection, model, rows):
    columns = _declared(rows, MARIADB_TYPES, "timestamp(6) NULL", "mysql")
    zoned = [name for name in rows if hasattr(rows[name].dtype, "tz")]
    rows = rows.assign(**{n: rows[n].dt.tz_convert("+05:30").dt.tz_localize(None) for n in zoned})
    values = [[None if pd.isna(v) else v for v in row.values()] for row in rows.to_dict("records")]
    with connection.cursor() as cursor:
        cursor.execute(f"CREATE OR REPLACE TABLE cases ({columns})")
        cursor.executemany(
            f"INSERT INTO cases VALUES ({', '.join(['%s'] * rows.shape[1])})", values
        )
        cursor.execute(model.export("sql", dialect="mysql"))
        return cursor.fetchall()


def in_spark(session, model, rows):
    spark_frame(session, rows).createOrReplaceTempView("cases")
    try:
        return session.sql(model.export("sql", dialect="spark")).collect()
    finally:
        session.catalog.dropTempView("cases")


def spark_frame(session, rows):
    """With times that have no zone as TIMESTAMP_NTZ, as Spark reads them from Parquet."""
    from pyspark.sql.pandas.types import from_arrow_schema

    table = pa.Table.from_pandas(rows, preserve_index=False)
    cells = list(zip(*(column.to_pylist() for column in table.columns), strict=True))
    schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
    names = [f"c{place}" for place in range(len(schema))]
    frame = session.sql(
        f"SELECT * FROM VALUES {', '.join(map(_spark_row, cells))} AS t({', '.join(names)})"
    )
    casts = (
        f"CAST({n} AS {f.dataType.simpleString()})" for n, f in zip(names, schema, strict=True)
    )
    return frame.selectExpr(*casts).toDF(*table.column_names)


def _spark_row(cells):
    """As text in hexadecimal, which needs neither escapes nor a Python worker."""
    texts = ("NULL" if c is None else f"STRING(X'{str(c).encode().hex()}')" for c in cells)
    return f"({', '.join(texts)})"


def in_python(model, rows):
    predict = exported_function(model)
    return [tuple(predict(row).values()) for row in rows.to_dict("records")]


def exported_function(model):
    # The module copies our own source, and yet must run on older Pythons than we do.
    module = ast.parse(model.export("python"), feature_version=(3, 11))
    exec(compile(module, "rules.py", "exec"), names := {})
    return names["predict"]


def _declared(rows, types, zoned, dialect):
    return ", ".join(
        sqlglot.exp.to_identifier(name, quoted=True).sql(dialect)
        + f" {zoned if hasattr(dtype, 'tz') else types[dtype.kind]}"
        for name, dtype in rows.dtypes.items()
    )
