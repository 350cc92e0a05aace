"""Every format gives the model that Parquet gives, and any other is refused by its name."""

import bz2
import gzip
import io
import json
import pickle
import sqlite3
import sys
import tarfile
import zipfile
from contextlib import closing
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from deltalake import DeltaTable, write_deltalake

from dido_mine import DidoError, fit
from handmade import loans

pytestmark = pytest.mark.usefixtures("in_a_folder")
LOANS = loans(300).drop(columns="owner")
CSV = LOANS.to_csv(index=False).encode()


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)


def in_sqlite(path):
    with closing(sqlite3.connect(path)) as database:
        LOANS.to_sql("loans", database, index=False)


def as_stream(path):
    with pa.ipc.new_stream(path, (table := pa.table(LOANS)).schema) as writer:
        writer.write(table)


def json_lines():
    return LOANS.astype({"opened": str}).to_json(orient="records", lines=True).encode()


def in_delta(path):
    write_deltalake(path, pd.concat([LOANS, LOANS.assign(age=-1)], ignore_index=True))
    DeltaTable(path).delete("age < 0")


WRITERS = {
    "t.jsonl": lambda path: Path(path).write_bytes(json_lines()),
    "t.jsonl.gz": lambda path: Path(path).write_bytes(gzip.compress(json_lines())),
    "t.feather": LOANS.to_feather,
    "t.arrows": as_stream,
    "t.sqlite": in_sqlite,
    "t.ods": lambda path: LOANS.to_excel(path, index=False),
    "t.zip": lambda path: zipped(path, {"d/t.csv": CSV, "README": "x", "__MACOSX/d/._t.csv": "x"}),
    "t.csv.zst": lambda path: Path(path).write_bytes(pa.compress(CSV, "zstd", asbytes=True)),
    "t.dta": lambda path: LOANS.to_stata(path, write_index=False),
    "t.sav": lambda path: pyreadstat.write_sav(LOANS, path),
    "t.xpt": lambda path: pyreadstat.write_xport(LOANS, path),
    "delta": in_delta,
}


def learned(source, **options):
    model = fit(source, "outcome", effort=0.05, **options)
    return model.export("csv"), [(column.name, column.kind) for column in model.schema.features]


@pytest.fixture(scope="module")
def expected():
    return learned(LOANS)


@pytest.mark.parametrize("name", WRITERS)
def test_a_format_gives_the_same_rules_and_can_be_scored(name, expected, command):
    WRITERS[name](name)
    assert learned(name) == expected
    (model := fit(LOANS, "outcome", effort=0.05)).save("m.json")
    scored = pd.read_csv(io.StringIO(command("predict", "m.json", name).out))
    assert sorted(scored["dido_rule"]) == sorted(model.apply(LOANS))


@pytest.mark.parametrize("name", sorted(WRITERS.keys() - {"delta"}))
def test_a_file_that_is_cut_short_gets_one_line(name):
    WRITERS[name](name)
    Path(name).write_bytes(Path(name).read_bytes()[:700])
    with pytest.raises(DidoError, match=r"\A[^\n]*\Z"):
        learned(name)


@pytest.mark.parametrize("contents", [CSV, gzip.compress(CSV), LOANS.to_parquet()], ids=len)
def test_standard_input(contents, expected, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(contents)))
    assert learned("-") == expected


def test_a_table_or_a_query_chooses_within_a_file(expected):
    zipped("two.zip", {"a.csv": CSV, "b.csv": "x\n1"})
    with pytest.raises(DidoError, match=r"It holds 'a\.csv', 'b\.csv'"):
        learned("two.zip")
    in_sqlite("t.db")
    assert (
        learned("two.zip", table="a.csv")
        == learned("t.db", query="SELECT * FROM loans;")
        == expected
    )
    with pytest.raises(DidoError, match="SQLite"):
        learned("t.db", query="DROP TABLE loans")


def test_value_labels_become_categories(command):
    table = pd.DataFrame({"grade": [1.0, 2.0, 3.0] * 40, "age": [*range(20, 79), 99] * 2})
    table["outcome"] = 1.0 + (table["grade"] > 1)
    labels = {
        "grade": {1: "low", 2: "mid", 3: "high"},
        "age": {99: "refused"},
        "outcome": {1: "no", 2: "yes"},
    }
    pyreadstat.write_sav(
        table, "t.sav", variable_value_labels=labels, variable_measure={"grade": "ordinal"}
    )
    pyreadstat.write_dta(table, "t.dta", variable_value_labels=labels)
    for name, words in (("t.sav", "IF grade <= low"), ("t.dta", "IF grade = low")):
        model = fit(name, "outcome")
        assert (model.export("rules").count(words), model.outcomes.tolist()) == (1, ["no", "yes"])
        assert model.schema.features[1].use == "numbers"
        assert any("99 has the label 'refused'" in str(note) for note in model.schema.notes)
    model.save("m.json")
    table.to_csv("codes.csv", index=False)
    refusal = command("predict", "m.json", "codes.csv", status=1)
    assert "codes such as 1.0 in place of the labels" in refusal.err


def test_json_lines_keep_late_keys_mixed_values_and_doubtful_dates():
    lines = ['{"x": 1, "d": "01/02/2024", "outcome": "a"}'] * 30_000
    Path("t.jsonl").write_text(
        "\n".join([*lines, '{"x": "n/a", "late": 2.5, "d": "03/04/2024", "outcome": "b"}'])
    )
    assert learned("t.jsonl")[1] == [("x", "number"), ("d", "text"), ("late", "number")]


def as_tar():
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("t.csv"))
    return packed.getvalue()


@pytest.mark.parametrize(
    ("contents", "name"),
    [
        (bz2.compress(CSV), "bzip2"),
        (pickle.dumps(LOANS), "pickle"),
        (as_tar(), "tar"),
        (b'[{"a": 1}]', "JSON"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_another_format_is_refused_by_its_name(contents, name):
    Path("t.csv").write_bytes(contents)
    with pytest.raises(DidoError, match=f"^t(.csv)? is .*{name}"):
        learned("t.csv")


def test_a_document_is_not_taken_for_an_archive():
    zipped("t.xlsx", {"word/document.xml": ""})
    with pytest.raises(DidoError, match="a Word document"):
        learned("t.xlsx")


def copied(source, command):
    """The source's cells, as `predict` writes them."""
    fit(pd.DataFrame({"x": [1, 8] * 20, "y": ["a", "b"] * 20}), target="y").save("x.json")
    command("predict", "x.json", source, "-o", "out.csv")
    return pd.read_csv("out.csv", dtype=str, keep_default_na=False)


def test_files_of_a_pattern_may_differ_in_their_types(command):
    pd.DataFrame({"x": [1, 2]}).to_feather("u1.arrow")
    pd.DataFrame({"x": [3, None]}).to_feather("u2.arrow")
    assert copied("u*.arrow", command)["x"].tolist() == ["1.0", "2.0", "3.0", ""]


def test_json_lines_are_copied_as_written(command):
    Path("a1.jsonl").write_text(
        '{"x": 1, "id": 9007199254740993, "day": "25-03-24", "at": "25-03-24 10:00:00"}\n'
        '{"x": "n/a", "id": "n/a", "day": "31-12-23", "at": "31-12-23 10:00:00"}\n'
    )
    Path("a2.jsonl").touch()
    rows = copied("a*.jsonl", command)
    assert rows["id"].tolist() == ["9007199254740993", "n/a"]
    assert rows["day"].tolist() == ["25-03-24", "31-12-23"]
    assert rows["at"][0] == "25-03-24 10:00:00"


def test_delta_rows_come_in_the_order_of_writing(command):
    for x in range(5):
        write_deltalake("t", pd.DataFrame({"x": [x]}), mode="append")
    assert copied("t", command)["x"].tolist() == list("01234")


@pytest.mark.parametrize("name", ["licenses_2024.csv", "./data.csv"])
def test_a_zipped_table_may_have_any_name(name, command):
    zipped("t.zip", {name: "x\n1\n8\n", "LICENSE.txt": "Free."})
    assert copied("t.zip", command)["x"].tolist() == ["1", "8"]


@pytest.mark.parametrize("heading", ["PAR1", "FEA1", "ARROW1"])
def test_a_heading_is_no_signature(heading, command):
    Path("t.csv").write_text(f"{heading},x\n5,1\n6,8\n")
    assert copied("t.csv", command)[heading].tolist() == ["5", "6"]


def test_a_blob_among_text_does_not_spoil_a_sqlite_table(command):
    with closing(sqlite3.connect("t.db")) as database:
        database.executescript("CREATE TABLE t(x, b); INSERT INTO t VALUES (1, x'ff'), (8, 'j')")
    assert copied("t.db", command)["x"].tolist() == ["1", "8"]


def test_sqlite_words_for_gaps_are_missing_but_are_copied(command):
    rows = [(n + 0.1 + 0.2 if n % 10 else "n/a", "high" if n > 55 else "low") for n in range(100)]
    with closing(sqlite3.connect("t.db")) as database:
        database.execute("CREATE TABLE t (x, y)").executemany("INSERT INTO t VALUES (?, ?)", rows)
        database.commit()
    model = fit("t.db", "y", holdout=0)
    assert model.tested_columns[0].kind == "number"
    model.save("model.json")
    copied = [line.split(",") for line in command("predict", "model.json", "t.db").out.split()[1:]]
    assert [cells[0] for cells in copied] == [str(x) for x, _ in rows]
    assert [cells[2] for cells in copied] == model.predict("t.db").tolist()
    assert len(command("predict", "model.json", "t.db", "--where", "x > 90").out.split()) == 1 + 9
    assert (copied[11][2], copied[91][2]) == ("low", "high")


def test_json_numbers_stay_numbers_if_some_are_in_quotes():
    rows = [{"x": str(n) if n % 3 else n, "y": n > 50} for n in range(100)]
    Path("t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert fit("t.jsonl", "y", holdout=0).rules()["conditions"].tolist() == ["x > 50", "x <= 50"]


def test_json_codes_in_quotes_stay_apart_from_numbers():
    rows = [{"c": code, "y": code == "02134"} for code in ["02134", 2134, "1E5", 90210] * 30]
    Path("t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert fit("t.jsonl", "y", holdout=0).rules().loc[1, "conditions"] == 'c = "02134"'


@pytest.mark.parametrize("first", ["```json", "# exported today\n", "// cases"])
def test_a_line_above_json_lines_is_named(first):
    Path("t.jsonl").write_text(f'{first}\n{{"x": 1, "y": "a"}}\n')
    with pytest.raises(DidoError, match=r"JSON beneath a comment or a fence.*Remove"):
        fit("t.jsonl", "y")
