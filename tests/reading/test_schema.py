"""The schema step, and its replay on other tables and on frames."""

import json
import subprocess
import sys
from dataclasses import asdict
from datetime import date, time, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sqlglot import exp

from dido_connectors.errors import DidoError
from dido_connectors.sources import open_table
from dido_mine.data.infer_schema import HEAD_ROWS, infer_schema
from dido_mine.options import FitOptions
from dido_mine.rules.schema import Column
from reading.routes import columns_of, from_frame, read, replayed


def names(schema):
    return [column.name for column in schema.features]


@pytest.mark.parametrize("seed", range(4))
def test_the_same_rows_give_the_same_values_from_every_format(tmp_path, seed):
    rng = np.random.default_rng(seed)

    def gappy(values):
        return pa.array(values, mask=rng.random(80) < 0.2)

    rows = pa.table(
        {
            "case_id": rng.permutation(80),
            "count": gappy(rng.integers(0, 9, 80)),
            "code": gappy(rng.integers(1, 4, 80)),
            "amount": gappy(rng.normal(size=80) * 10.0 ** rng.integers(-9, 9, 80)),
            "day": gappy(np.datetime64("2024-01-01") + rng.integers(0, 99, 80)),
            "flag": gappy(rng.random(80) < 0.5),
            "word": gappy(rng.choice(["a", "b c", "é"], 80)),
            "y": gappy(rng.integers(0, 2, 80)),
        }
    )
    pq.write_table(rows, tmp_path / "t.parquet")
    rows.to_pandas().to_csv(tmp_path / "pandas.csv", index=False)
    with duckdb.connect(tmp_path / "t.duckdb") as database:
        database.register("given", rows)
        database.execute(f"CREATE TABLE t AS FROM given; COPY t TO '{tmp_path / 't.csv'}'")
    frames = [
        rows,
        rows.to_pandas(date_as_object=False),
        rows.to_pandas().astype(object),
        rows.to_pandas().convert_dtypes(),
        rows.to_pandas(types_mapper=pd.ArrowDtype),
        rows.to_pandas().astype({"word": "category", "code": "category"}),
        pd.read_csv(tmp_path / "t.csv", converters={"amount": lambda cell: float(cell or "nan")}),
    ]
    schema, values = read(rows, categorical=["code"])
    assert names(schema) == ["count", "code", "amount", "day", "flag", "word"]
    assert {repr(label) for label in values["code"]} == {"1", "2", "3", "None"}
    json.dumps(asdict(schema))
    files = [tmp_path / name for name in ("t.parquet", "t.duckdb", "t.csv", "pandas.csv")]
    for source in [*files, *frames]:
        other, other_values = read(source, categorical=["code"])
        assert (other.features, repr(other_values)) == (schema.features, repr(values))
        assert replayed(source, columns_of(schema)) == values
    for frame in frames:
        assert repr(from_frame(frame, columns_of(schema))) == repr(values)
        assert from_frame(frame[3:4], columns_of(schema)) == {k: v[3:4] for k, v in values.items()}


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (pa.array([1.0, np.nan, np.inf]), [1, None, np.inf]),
        (pa.array([0.1, 2, None], pa.float32()), [float(np.float32(0.1)), 2, None]),
        (pa.array([0.5, 2, None]).cast(pa.float16()), [0.5, 2, None]),
        (pa.array([2**64 - 1, 0, None], pa.uint64()), [2.0**64, 0, None]),
        (pa.array([Decimal("0.10"), Decimal("1234567.89"), None]), [0.1, 1234567.89, None]),
        (pa.array([0, 3600, None], pa.timestamp("s", "Asia/Tokyo")), [0, 3.6e9, None]),
        (pa.array([1999, -1001, None], pa.timestamp("ns")), None),
        (pa.array([1999, 5000, None], pa.timestamp("ns", "Asia/Tokyo")), None),
        (pa.array([date(1500, 1, 1), date(9999, 12, 31), None]), None),
        (pa.array([time(9, 30), time(18), None]), ["09:30:00", "18:00:00", None]),
        (pa.array(["01", "2", None]), ["01", "2", None]),
        (pa.array(["a", " a", "A"], pa.string_view()), ["a", " a", "A"]),
    ],
)
def test_every_type_reads_alike_in_sql_and_in_memory(tmp_path, array, expected):
    rows = pa.table({"x": array, "y": [0, 1, 0]})
    pq.write_table(rows, tmp_path / "t.parquet")
    for source in (rows, tmp_path / "t.parquet"):
        schema, values = read(source)
        assert values["x"] == (expected or values["x"])
        assert from_frame(rows, columns_of(schema)) == values


def test_nan_in_parquet_is_missing_to_a_filter(tmp_path):
    pq.write_table(pa.table({"x": [1, np.nan, 2]}), tmp_path / "t.parquet")
    with open_table(tmp_path / "t.parquet") as table:
        x = table.value("x")
        assert table.draw({"x": x}, where=x <= 5).num_rows == 2
        assert table.draw({"x": x}, where=x.is_(exp.null())).num_rows == 1


def test_codes_past_the_precision_of_doubles_stay_apart(tmp_path):
    frame = pd.DataFrame({"y": [2**53, 2**53 + 1], "x": [0, 1]})
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert read(frame)[1]["y"] == read(tmp_path / "t.csv")[1]["y"] == [2**53, 2**53 + 1]


def test_useless_columns_are_left_out_aloud():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "CustomerID": rng.permutation(60),
            "ticket": [f"T{row}" for row in range(60)],
            "remark": [f"the caller said that {row % 55}" for row in range(60)],
            "same": 1,
            "nothing": None,
            "tags": [[row] for row in range(60)],
            "wait": [timedelta(row) for row in range(60)],
            "paid": rng.permutation(60),
            "ticked": ["x", None] * 30,
            "y": [0, 1] * 30,
        }
    )
    schema, _ = read(frame)
    assert names(schema) == ["paid", "ticked"]
    assert all(name in schema.notes[0] for name in frame.columns[:7])
    assert names(read(frame, keep=["ticket"], ignore=["p*", "TICKED"])[0]) == ["ticket"]
    assert names(read(frame[:15])[0]) == ["CustomerID", "ticket", "remark", "paid", "ticked"]
    assert names(read(frame[["y"]])[0]) == []


def test_a_sorted_column_is_not_constant():
    frame = pd.DataFrame({"late": [0] * HEAD_ROWS + [1], "gap": [0] * HEAD_ROWS + [None]})
    frame = frame.assign(filled=[None] * HEAD_ROWS + ["a"], same="a", nothing=np.nan, y=0)
    assert names(read(frame)[0]) == ["late", "gap", "filled"]


def test_measurements_that_pandas_left_as_text_are_numbers():
    frame = pd.DataFrame({"x": [" ", *(f"{n}.5" for n in range(HEAD_ROWS))], "y": 0})
    schema, values = read(frame)
    assert values["x"][:3] == [None, 0.5, 1.5]
    assert from_frame(frame, columns_of(schema)) == values
    frame.loc[HEAD_ROWS, "x"] = "late"
    assert read(frame, keep=["x"])[1]["x"][-1] == "late"


def test_mixed_objects_are_text():
    frame = pd.DataFrame({"x": ["a", 1, 2.5, None, np.nan, pd.NA], "y": [0, 1] * 3})
    schema, values = read(frame)
    assert values["x"] == ["a", "1", "2.5", None, None, None]
    assert from_frame(frame[1:3], schema.features) == {"x": ["1", "2.5"]}


@pytest.mark.parametrize("route", [replayed, from_frame])
def test_a_needed_column_must_be_there_and_of_its_kind(route):
    age, word = Column("age", "number", False), Column("word", "text", True)
    with pytest.raises(DidoError, match="Did you mean 'ages'"):
        route(pd.DataFrame({"ages": [1]}), [age])
    with pytest.raises(DidoError, match=r"numbers in column 'age'.*'old'"):
        route(pd.DataFrame({"age": ["1", "old"]}), [age])
    with pytest.raises(DidoError, match="text in column 'word'"):
        route(pd.DataFrame({"word": [1]}), [word])
    empty = pd.DataFrame({"word": [np.nan], "other": [[1]], "age": [None]})
    assert route(empty, [age, word]) == {"age": [None], "word": [None]}
    assert route(empty[:0], [age, word]) == {"age": [], "word": []}


def test_an_unknown_column_suggests_the_nearest():
    with pytest.raises(DidoError, match="Did you mean 'outcome'"):
        read(pd.DataFrame({"outcome": [1]}), "outcom")


def test_reading_a_file_does_not_import_pandas(tmp_path):
    (tmp_path / "t.csv").write_text(
        "x,day,w,y\n1.5,2024-01-31,true,a\n,,,b\n2,2024-02-01,false,A\n"
    )
    script = "import sys, routes; routes.read(sys.argv[1]); assert 'pandas' not in sys.modules"
    folder = __file__.removesuffix("test_schema.py")
    subprocess.run([sys.executable, "-c", script, tmp_path / "t.csv"], cwd=folder, check=True)


def test_columns_of_a_frame_may_be_named_by_numbers():
    with open_table(pd.DataFrame([[1, 2, "a"], [3, 4, "b"]])) as table:
        schema = infer_schema(table, FitOptions(table, 2, ignore=[0]))
    assert ([column.name for column in schema.features], schema.target.name) == (["1"], "2")


@pytest.mark.parametrize(
    ("options", "is_kept"),
    [
        ({"categorical": ["*_id"]}, False),
        ({"categorical": ["*_id", "Visit_ID"]}, True),
        ({"categorical": ["*_id"], "keep": ["visit*"]}, True),
    ],
)
def test_a_pattern_of_codes_does_not_keep_an_identifier(options, is_kept):
    rows = pa.table({"visit_id": range(60), "ward_id": [1, 2, 3] * 20, "y": ["a", "b"] * 30})
    with open_table(rows) as table:
        schema = infer_schema(table, FitOptions(table, "y", **options))
    assert names(schema) == ["visit_id"] * is_kept + ["ward_id"]
    assert all(column.nominal for column in schema.features)
