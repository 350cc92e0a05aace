"""Files and folders as programs write them give the values of a clean one, or one true line."""

import zipfile
from datetime import date
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dido_connectors.text.table import LARGE_FILE
from dido_mine import DidoError, fit
from reading.files import CASES, VALUES, N, saved, workbook
from reading.routes import read

pytestmark = pytest.mark.usefixtures("in_a_folder")


@pytest.mark.parametrize("version", ["v1.0.0", "v1.2.0", "v1.4.0"])
def test_a_database_of_any_storage_version(version):
    with duckdb.connect() as connection:
        connection.register("given", CASES)
        connection.execute(
            f"ATTACH 'd' (STORAGE_VERSION '{version}'); CREATE TABLE d.t AS FROM given"
        )
    assert read("d")[1] == VALUES


@pytest.mark.parametrize("word", ["≥65", "≤5", "\u22121", "€", "₹", "Ã©", "日本", "😀", "é"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_unicode_is_never_taken_for_another_encoding(word, encoding):
    path = saved("x,y\n" + "plain,a\n" * 20_000 + f"{word},b\n", encoding)
    assert read(path)[1]["x"][-1] == word


@pytest.mark.parametrize(("word", "encoding"), [("Москва", "cp1251"), ("北京", "gbk")])
def test_another_encoding_is_shown_and_can_be_named(word, encoding, command):
    path = saved("x,y\n" + f"{word},a\nplain,b\n" * 30, encoding)
    garbled = word.encode(encoding).decode("cp1252")
    assert f"{garbled!r}. If that is wrong, give --encoding" in fit(path, "y").schema.notes[0]
    command("fit", path, "--target", "y", "--encoding", encoding, "-o", "m.json")
    assert "--encoding" in command("predict", "m.json", path, "-o", "out.csv").err
    command("predict", "m.json", path, "--encoding", encoding, "-o", "out.csv")
    assert pd.read_csv("out.csv").iloc[0, :3].tolist() == [word, "a", "a"]
    assert "--encoding" in command("fit", path, "--target=y", "--encoding=nope", status=1).err


def test_a_byte_that_no_encoding_has_is_named_by_its_line():
    Path("t.csv").write_bytes(b"x,y\nK\xf6ln,a\nBo\x81nn,b\n")
    with pytest.raises(DidoError, match=r"Line 3 .*`encoding`"):
        read("t.csv")


@pytest.mark.parametrize("source", ["table", "table/data", "table/data/*.parquet", "."])
@pytest.mark.parametrize(
    ("mark", "name"),
    [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/x", "Hudi"),
        ("metadata/1.metadata.json", "Iceberg"),
    ],
)
def test_a_table_format_is_refused_by_its_name(mark, name, source):
    for folder in (Path("table/data"), Path("table", mark).parent):
        folder.mkdir(parents=True)
    Path("table", mark).touch()
    CASES.to_parquet("table/data/old.parquet")
    with pytest.raises(DidoError, match=f"the {name} format"):
        read(source)


@pytest.mark.parametrize("source", ["", "/*/*.parquet", "/**/*", "/region=*/*"])
def test_only_folders_below_the_source_give_columns(source):
    pq.write_to_dataset(pa.table(CASES), "age=7/hive", ["region"])
    for folder in ("age=7/hive", "age=7/hive/region=west"):
        Path(folder, "_SUCCESS").touch()
    assert read(f"age=7/hive{source}")[1] == VALUES


def test_partitions_have_types_and_gaps():
    rows = {"day": [date(2024, 1, 2), None], "code": ["01", "a/b"], "y": [0, 1]}
    pq.write_to_dataset(pa.table(rows), "hive", ["day", "code"])
    schema, values = read("hive")
    assert ([c.kind for c in schema.features], values["code"]) == (["time", "text"], ["01", "a/b"])
    assert values["day"][1] is None


@pytest.mark.parametrize("n_plain", [1, LARGE_FILE // 50])
def test_quotes_escaped_by_backslashes(n_plain):
    lines = [r'"24\" screen, black",a', r'"the \"pro\"",b', r'"C:\\dir, \\",a', r"C:\dir,b"]
    path = saved("x,y\n" + f"{'p' * 50},a\n" * n_plain + "\n".join(lines))
    expected = ['24" screen, black', 'the "pro"', "C:\\dir, \\", "C:\\dir"]
    assert read(path, keep=["x"])[1]["x"][-4:] == expected
    assert read(saved('x,y\n"C:\\dir\\",a\n"b",b\n'))[1]["x"] == ["C:\\dir\\", "b"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            b"schemas.openxmlformats.org/spreadsheetml/2006/main",
            b"purl.oclc.org/ooxml/spreadsheetml/main",
        ),
        (b"</fills>", b"<fill/></fills>"),
    ],
)
def test_workbooks_of_other_programs(old, new):
    path = workbook([CASES.columns, *CASES.to_numpy()])
    with zipfile.ZipFile(path) as usual, zipfile.ZipFile("other.xlsx", "w") as other:
        assert any(old in usual.read(name) for name in usual.namelist())
        for name in usual.namelist():
            other.writestr(name, usual.read(name).replace(old, new))
    assert read("other.xlsx")[1] == VALUES


def test_what_cannot_be_read_is_refused_for_its_true_reason():
    CASES.to_html("page.xls")
    with pytest.raises(DidoError, match="HTML"):
        read("page.xls")
    pq.write_table(pa.table({"x": [b"a", b"b"], "y": [b"no", b"yes"]}), "t.parquet")
    with pytest.raises(DidoError, match=r"binary data.*decode"):
        read("t.parquet")
    model = fit("t.parquet", "y", query="SELECT x, decode(y) AS y FROM cases", holdout=0)
    assert "x (binary data)" in model.schema.notes[0]


@pytest.mark.parametrize("frequency", ["M", "D", "Q", "W"])
def test_a_period_is_the_time_at_which_it_starts(frequency):
    periods = pd.period_range("2020-01-06", periods=N, freq=frequency)
    rows = pd.DataFrame({"x": periods, "y": np.arange(N) < 50})
    rows.to_parquet("t.parquet")
    starts = read(rows.assign(x=periods.start_time))[1]
    for source in (rows, "t.parquet", pq.read_table("t.parquet")):
        assert read(source)[1] == starts
    model = fit("t.parquet", "y", holdout=0)
    exec(model.export("python"), names := {})
    exported = [names["predict"](row)["dido_prediction"] for row in rows.to_dict("records")]
    assert model.predict(rows).tolist() == exported == rows["y"].tolist()


def test_a_collation_that_ignores_case_changes_nothing():
    with duckdb.connect("d.duckdb") as connection:
        connection.execute(
            "CREATE TABLE cases (x VARCHAR COLLATE NOCASE, y VARCHAR COLLATE NOCASE)"
        )
        connection.execute(
            "INSERT INTO cases SELECT 'aA'[range % 2 + 1], 'bB'[range % 2 + 1] FROM range(99)"
        )
    model = fit("d.duckdb", "y")
    assert model.rules()["confidence"].tolist() == [1, 1]
    with duckdb.connect("d.duckdb") as connection:
        scored = connection.sql(model.export("sql")).df()
    assert scored["dido_prediction"].tolist() == scored["y"].tolist()


@pytest.mark.parametrize("option", ["where", "test_where"])
@pytest.mark.parametrize(
    "condition", ["random() < 0.5", "uuid()::TEXT < '8'", "age IN (FROM range(99) USING SAMPLE 9)"]
)
def test_a_random_choice_of_rows_is_refused(condition, option):
    with pytest.raises(DidoError, match=r"same rows each time|not a condition"):
        fit(CASES, "y", **{option: condition})
    assert fit(CASES, "y", where="region <> 'random()'").n_rows == N


def test_files_with_periods_may_differ_in_their_columns():
    Path("parts").mkdir()
    rows = pd.DataFrame({"x": pd.period_range("2020-01", periods=2, freq="M"), "y": [0, 1]})
    rows.to_parquet("parts/a.parquet")
    rows.assign(extra=[3, 4]).to_parquet("parts/b.parquet")
    assert read("parts")[1]["extra"] == [None, None, 3, 4]
