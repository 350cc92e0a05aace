import csv
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from sqlglot import exp

from dido_connectors.errors import DidoError
from dido_connectors.sources import open_table
from dido_connectors.text.table import LARGE_FILE
from dido_mine import fit
from dido_mine.outputs import replacing
from dido_mine.predicting.copying import write_copy

TEXT = 'zip,price,day,note,size\n02134,1.50,31/01/2024, as typed ,NA\n10001,2,01/02/2024,"a,b",3\n'
ONE = {"dido_rule": exp.convert(1)}


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in.csv").write_text(TEXT)
    return tmp_path / "in.csv"


def test_cells_pass_through_as_written(source, tmp_path):
    with open_table(source) as table:
        write_copy(table, tmp_path / "out.csv", ONE, 1)
        write_copy(table, tmp_path / "out.parquet", ONE, 1)
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert [line.rsplit(",", 1)[0] for line in lines] == TEXT.splitlines()
    first = pq.read_table(tmp_path / "out.parquet").to_pylist()[0]
    assert list(first.values()) == ["02134", 1.5, "31/01/2024", " as typed ", "NA", 1]


def test_an_input_is_never_replaced(source, tmp_path):
    (tmp_path / "link.csv").symlink_to(source)
    with open_table(source) as table:
        for path in (source, tmp_path / "link.csv"):
            with pytest.raises(DidoError, match="is an input"):
                write_copy(table, path, ONE, 1)
    assert source.read_text() == TEXT


@pytest.mark.parametrize(
    ("name", "added", "message"),
    [
        ("out.txt", ONE, "End it in"),
        ("absent/out.csv", ONE, "no folder"),
        ("out.csv", {"ZIP": exp.convert(1)}, "already has a column"),
        ("out.csv", {"dido_rule": exp.cast(exp.column("note"), "INT")}, "Cannot write"),
    ],
)
def test_a_failed_write_leaves_nothing(source, tmp_path, name, added, message):
    with open_table(source) as table, pytest.raises(DidoError, match=message):
        write_copy(table, tmp_path / name, added, 1)
    assert list(tmp_path.iterdir()) == [source]


def test_the_old_file_stays_until_the_new_one_is_whole(source, tmp_path):
    source.chmod(0o600)
    with pytest.raises(KeyboardInterrupt), replacing(source) as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert source.read_text() == TEXT
    with replacing(source) as partial:
        partial.write_text("whole")
    assert (source.read_text(), source.stat().st_mode & 0o777) == ("whole", 0o600)
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize(
    ("odd_line", "ending", "last", "label"),
    [
        ('7,"50%s, or %d"', "\n", "\n", "low"),
        ('7,"caf\u00e9 ""x"""', "\r\n", "", 'very, "low"'),
        (",", "\n", "\n\n\n", "=low"),
        ("", "\n", "\n", "low"),
        ('7,"two\nlines"', "\n", "\n", "low"),
        ('7,"a\r\nb\rc"', "\r\n", "\r\n", "low"),
        ("7,x", "\r", "\r", "low"),
        ('7, "a,b"', "\n", "\n", "low"),
        ('7,"a" ', "\n", "\n", "low"),
        ("7,x", "\n", "\n", "low\nish"),
        (f"7,{'long' * 200_000}", "\n", "\n", "low"),
    ],
    ids=range(11),
)
def test_a_large_csv_file_is_copied_as_one_of_any_size(command, odd_line, ending, last, label):
    rows = [{"n": n, "y": label if n < 50 else "high"} for n in range(100)]
    fit(rows, "y", holdout=0).save("model.json")
    lines = [f"{n % 100},{'a' * 100}" for n in range(LARGE_FILE // 100)]
    lines.insert(len(lines) // 2, odd_line)
    Path("in.csv").write_bytes((ending.join(["n, note", *lines]) + last).encode())

    def copied(*options):
        command("predict", "model.json", "in.csv", "-o", "out.csv", *options)
        with Path("out.csv").open(encoding="utf-8", newline="") as file:
            return list(csv.reader(file))

    by_cell = copied("--where", "true")
    assert copied() == by_cell
    assert len(by_cell) == len(lines) + bool(odd_line)
    assert by_cell[1][2].removeprefix("'") == label
    assert by_cell[51][2] == "high"
