"""One suite for every source: the same rows give the same positions, counts, draws and copies."""

import gzip
import tempfile

import duckdb
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sqlglot import exp

from dido_connectors.errors import DidoError
from dido_connectors.sources import open_table
from dido_mine.predicting.copying import write_copy

ODD = 'it\'s "odd"; --'
ROWS = pa.table({"n": range(100), ODD: ["a", "b'", None, "c"] * 25})
FORMS = ["csv", "gzip", "csvs", "xlsx", "parquet", "folder", "glob", "table", "view", "query"]
FORMS += ["deleted", "pandas", "arrow", "stream"]


@pytest.fixture(params=FORMS)
def opened(request, tmp_path):
    folder = tmp_path / "n=1 [it's]"
    folder.mkdir()
    source, options = _source(request.param, folder, tmp_path)
    with open_table(source, **options) as table:
        yield table


def _source(form, folder, plain_folder):
    frame, path = ROWS.to_pandas(), folder / "d[1]"
    if form in ("csv", "gzip"):
        text = frame.to_csv(index=False).encode()
        path.write_bytes(gzip.compress(text) if form == "gzip" else text)
        (folder / "d1").write_text("a,b\n1,2\n")
    elif form == "xlsx":
        book = openpyxl.Workbook()
        for row in [ROWS.column_names, *(list(row.values()) for row in ROWS.to_pylist())]:
            book.active.append(row)
        book.save(path)
    elif form == "parquet":
        pq.write_table(ROWS, path, row_group_size=30)
    elif form in ("folder", "glob", "csvs"):
        for part in range(12):
            pq.write_table(ROWS[9 * part : 9 * part + 9], plain_folder / f"part-{part}.parquet")
            frame[9 * part : 9 * part + 9].to_csv(plain_folder / f"part-{part}.csv", index=False)
        path = plain_folder / {"folder": "", "glob": "*.parquet", "csvs": "*.csv"}[form]
    elif form in ("pandas", "arrow", "stream"):
        return {"pandas": frame.set_axis(frame.index[::-1]), "arrow": ROWS}.get(
            form, ROWS.to_reader(7)
        ), {}
    else:
        with duckdb.connect(path) as database:
            database.register("given", ROWS)
            database.execute("CREATE TABLE kept AS FROM given; CREATE VIEW seen AS FROM kept")
            database.execute("CREATE TABLE thinned AS SELECT * REPLACE (-1 AS n) FROM given")
            database.execute("ALTER TABLE thinned ALTER n TYPE BIGINT")
            database.execute("INSERT INTO thinned FROM given; DELETE FROM thinned WHERE n < 0")
        names = {"table": "KEPT", "view": "seen", "deleted": "thinned"}
        return path, {"table": names[form]} if form in names else {"query": "SELECT * FROM kept;"}
    return path, {}


def test_every_source_answers_alike(opened, tmp_path):
    n, word = opened.value("n"), opened.value(ODD)
    assert list(opened.fields) == ["n", ODD]
    drawn = opened.draw({"at": opened.position, "n": n}, where=(n % 7).eq(0))
    assert drawn["at"].type == pa.int64()
    assert drawn.to_pydict() == {"at": list(range(0, 100, 7)), "n": list(range(0, 100, 7))}
    assert opened.count([]) == [(100, 100.0)]
    assert opened.count([word], weight=n) == [
        ("a", 25, 1200.0),
        ("b'", 25, 1225.0),
        ("c", 25, 1275.0),
        (None, 25, 1250.0),
    ]

    added = {"twice": exp.column("dido_rule") * 2, "dido_rule": n % 2}
    assert write_copy(opened, tmp_path / "out.pq", added, 2) == (100, 0)
    expected = ROWS.to_pydict() | {"twice": [0, 2] * 50, "dido_rule": [0, 1] * 50}
    assert list(pq.read_table(tmp_path / "out.pq").to_pydict().items()) == list(expected.items())


def test_where_keeps_positions_and_query_sees_cases(tmp_path):
    ROWS.to_pandas().to_csv(tmp_path / "t.csv", index=False)
    for source in (ROWS, tmp_path / "t.csv"):
        with open_table(source, where="n > 97 OR n = 0 -- the ends") as table:
            assert table.draw({"at": table.position})["at"].to_pylist() == [0, 98, 99]
            assert write_copy(table, tmp_path / "out.csv", {"dido_rule": exp.convert(1)}, 1) == (
                3,
                0,
            )
        with open_table(source, query="SELECT n + 1 AS m FROM cases LIMIT 2") as table:
            assert table.draw({"m": table.value("m")})["m"].to_pylist() == [1, 2]


def test_a_large_draw_is_in_order(tmp_path):
    pq.write_table(pa.table({"n": range(400_000)}), tmp_path / "t.parquet", row_group_size=9_000)
    with open_table(tmp_path / "t.parquet") as table:
        drawn = table.draw({"n": table.value("n")}, where=(table.position % 3).eq(0))
    assert drawn["n"].to_pylist() == list(range(0, 400_000, 3))


def test_partition_folders_are_columns(tmp_path):
    pq.write_to_dataset(pa.table({"n": [1, 2, 3], "year": [7, 8, 7]}), tmp_path, ["year"])
    with open_table(tmp_path) as table:
        assert table.count([table.value("year")]) == [(7, 2, 2.0), (8, 1, 1.0)]


def test_names_that_clash_with_each_other_or_with_the_engine(tmp_path):
    rows = pa.table({"a": [1, 2], "A": [3, 4], "file_row_number": [9, 9], "": [5, 6]})
    pq.write_table(rows, tmp_path / "t.parquet")
    for source in (rows, tmp_path / "t.parquet"):
        with open_table(source) as table:
            columns = {name: table.value(name) for name in table.fields}
            assert table.draw(columns).equals(rows)
            assert table.draw({"at": table.position})["at"].to_pylist() == [0, 1]


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("absent.csv", None, {}, "There is no file"),
        ("", None, {}, "no Parquet files"),
        ("t.csv", b"", {}, "is empty"),
        ("t.parquet", b"PAR1 and no more", {}, "Cannot read"),
        ("t.csv.gz", gzip.compress(b"a,b\n1,2\n" * 99, mtime=0)[:-12], {}, "cut short"),
        ("t.xlsx", b"PK\x03\x04", {}, "not a readable Excel"),
        ("t.db", b"SQLite format 3\0", {}, "SQLite"),
        ("t.json", b'[{"a": 1}]', {}, "JSON"),
        ("t.bin", bytes(range(256)), {}, "not text"),
        ("t.csv", b"a,b\n1,2\n", {"table": "t"}, "`table`"),
        ("t.csv", b"a,b\n1,2\n", {"where": "c > 1"}, "`where"),
        ("t.csv", b"a,b\n1,2\n", {"where": "a >"}, "`where"),
        ("t.csv", b"a,b\n1,2\n", {"where": "a > 1; SELECT 2"}, "`where"),
        ("t.csv", b"a,b\n1,2\n", {"query": "DROP VIEW cases"}, "one SELECT"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, name, content, options, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(DidoError, match=message) as raised, open_table(tmp_path / name, **options):
        pass
    assert "\n" not in str(raised.value)


def test_a_database_is_never_written_and_says_when_it_is_locked(tmp_path):
    path = tmp_path / "d.duckdb"
    with duckdb.connect(path) as writer:
        writer.execute("CREATE TABLE cases AS SELECT 1 AS a; CREATE TABLE other AS SELECT 2 AS a")
        with pytest.raises(DidoError, match="locked"), open_table(path, table="cases"):
            pass
    before = path.read_bytes()
    with pytest.raises(DidoError, match="'cases', 'other'"), open_table(path):
        pass
    with pytest.raises(DidoError, match="Did you mean 'cases'"), open_table(path, table="case"):
        pass
    with open_table(path, table="cases") as table:
        table.count([])
    assert path.read_bytes() == before


def test_staged_rows_are_removed_after_an_interrupt(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(KeyboardInterrupt), open_table(ROWS.to_reader()):
        assert list(tmp_path.rglob("*.parquet"))
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_what_is_no_table_is_refused():
    for source in ([1, 2], pd.DataFrame(), pd.DataFrame([[1, 2]], columns=["a", "a"])):
        with pytest.raises(DidoError), open_table(source):
            pass
