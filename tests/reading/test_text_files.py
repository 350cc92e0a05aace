"""A file as people save it gives the values of a clean one, or a message that names the cause."""

import csv
import io
import random
from datetime import datetime, timedelta

import duckdb
import openpyxl
import pandas as pd
import pytest

from dido_connectors.errors import DidoError
from dido_connectors.sources import open_table
from dido_connectors.text.table import LARGE_FILE
from dido_mine import fit
from dido_mine.rules.network import EPOCH, MICROSECOND
from reading.routes import columns_of, from_exported_sql, from_frame, read, replayed

NUMBERS = [
    str,
    lambda number: f" {number} ",
    lambda number: f"{number:,}",
    lambda number: f"${number:,.2f}",
    lambda number: str(number).replace(".", ","),
    lambda number: f"{number:,.2f} €".translate(str.maketrans(",.", ".,")),
]
DATES = ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"]
DATES += ["%d-%b-%y", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p"]


@pytest.fixture
def file(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return tmp_path / "t.csv"

    return write


def moment(*parts):
    return (datetime(*parts) - EPOCH) / MICROSECOND


@pytest.mark.parametrize("seed", range(40))
def test_any_ordinary_form_gives_the_true_values(file, seed):
    pick = random.Random(seed).choice
    days = [datetime(2023, 1, 20) + timedelta(pick(range(700)) * row) / 30 for row in range(30)]
    days = [datetime(day.year, day.month, day.day) for day in days]
    truth = {
        "größe €": [None, 1234.25, *(pick(range(-400_000, 400_000)) / 4 for _ in range(28))],
        "day": [(day - EPOCH) / MICROSECOND for day in days],
        "code": [pick(["02134", "10001"]) for _ in days],
        "word": [pick(["None", "NA", "#2", "'90s", 'a "b"; c|d,e', "é\nà", None]) for _ in days],
        "y": ["yes", "no"] * 15,
    }
    number, date, gap = pick(NUMBERS), pick(DATES), pick(["", " ", "NA", "?", "#N/A"])
    cells = truth | {
        "größe €": [gap if value is None else number(value) for value in truth["größe €"]],
        "day": [day.strftime(date) for day in days],
    }
    text, end = io.StringIO(), pick(["\n", "\r\n", "\r"])
    quoting = csv.QUOTE_ALL if end == "\r" else pick([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(text, delimiter=pick(",;\t|"), lineterminator=end, quoting=quoting)
    title = pick([[], [], [["Report"], []], [["Report, final", "", "", "", ""]]])
    blank = pick([[], [], [[]], [[""] * 5], [["  "]]])
    rows = list(zip(*cells.values(), strict=True))
    writer.writerows([*title, list(cells), *rows[:9], *blank, *rows[9:], *blank])
    path = file(text.getvalue(), pick(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))

    schema, values = read(path, target="Y")
    assert values == truth
    assert from_frame(pd.DataFrame(cells), columns_of(schema)) == truth


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "NA", " ", "2.5 "], [1, None, None, 2.5]),
        (["1.5", "nan", "-inf", "1e3"], [1.5, None, -float("inf"), 1000]),
        (['"1,5"', '"1.234,5"', "-", "7"], [1.5, 1234.5, None, 7]),
        (['"1,234"', "12", "(5)", "$3"], [1234, 12, -5, 3]),
        (["5%", "0", "12.5 %", "0.3"], [0.05, 0, 0.125, 0.3]),
        (["Yes", "yes", "Yes", "no"], ["Yes", "Yes", "Yes", "no"]),
        (["Yes", "yes ", "YES", "No"], ["YES", "YES", "YES", "No"]),
        (["Café", "Cafe\u0301", "Café", "b"], ["Café", "Café", "Café", "b"]),
        (["a", "A", "b", " b"], ["a", "A", "b", "b"]),
        (["TRUE", "false", "NA", "True"], [True, False, None, True]),
        (["007", "7", "010", ""], ["007", "7", "010", None]),
        (["1/5/2023", "1/25/2023", "", ""], [moment(2023, 1, 5), moment(2023, 1, 25), None, None]),
        (["5 Jan 2023", "NA", "", ""], [moment(2023, 1, 5), None, None, None]),
        (["2023-01-05 02:00:00+02", "", "", ""], [moment(2023, 1, 5), None, None, None]),
    ],
)
def test_the_exported_sql_reads_the_same_file_alike(file, cells, expected):
    path = file("x,y\n" + "".join(f"{cell},{row % 2}\n" for row, cell in enumerate(cells)))
    schema, values = read(path)
    assert values["x"] == expected
    assert from_exported_sql(path, columns_of(schema)) == values


def test_yes_and_no_stay_as_written_though_duckdb_makes_booleans_of_them(file):
    path = file("x,y\nYes,a\nNo,b\n")
    assert read(path)[1]["x"] == ["Yes", "No"]
    model = fit(file("x,y\n" + "Yes,a\nNo,b\n" * 30), "y")
    duckdb.sql(f"CREATE OR REPLACE TABLE guessed AS FROM '{path}'")
    scored = duckdb.sql(model.export("sql", table="guessed")).df()
    assert (scored["x"].dtype, scored["dido_prediction"].tolist()) == (bool, ["a", "b"] * 30)


def test_a_file_without_a_header(file):
    path = file("".join(f"{row}  {'ab'[row % 2]} {row % 3}.5\n" for row in range(9)))
    with pytest.raises(DidoError, match="`header=False`"):
        read(path)
    path = file(path.read_text().replace("  ", " ").replace(" ", ", "))
    schema, values = read(path, "column2", header=False)
    assert values["column1"] == list(range(9))
    assert from_exported_sql(path, columns_of(schema)) == values


def test_rows_that_are_no_records_are_skipped_aloud(file):
    body = "".join(f"{row},{row}.5,{'ab'[row % 2]}\n" for row in range(10))
    path = file(f"North\nx,w,y\ncm,kg,\n{body},,\nSouth,,\nx,w,y\n{body}Total,100,\n")
    schema, values = read(path)
    assert values["x"] == [*range(10), *range(10)]
    assert [note.split()[2] for note in schema.notes] == ["1", "3", "15", "16", "27"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,a\n2,b,c\n3,a\n", "Line 3 .* 3 cell"),
        ("x,w,y\n1,2,a\n3,4,b\n5,6", "Line 4 .* 2 cell"),
        ("x,y\n1,2,a\n2,3,b\n", "Line 2"),
        ('x,y\n1,a\n2,"b\n3,a\n', "line 3"),
        ("x,x,y\n1,2,a\n", "Two columns are named 'x'"),
        ("x,y\n", "no rows"),
        ("red,a\nblue,a\nred,b\n", "`header=False`"),
        ("x,y\n1/5/2023,a\n2/5/2023,b\n", "'x'.*day or the month"),
        ("x,y\n13/5/2023,a\n5/13/2023,b\n", "'x'.*no one spelling"),
        ("x;y\n1.234;a\n950;b\n", "'x'.*decimals or thousands"),
        ("x;y\n1.5;a\n2,5;b\n", "'x'.*no one spelling"),
        ("x,y\n" + "".join(f"{n},a\n" for n in range(20)) + "about 5,b\n", "'x'.*'about 5'"),
    ],
)
def test_ambiguity_is_an_error_that_names_its_place(file, text, message):
    with pytest.raises(DidoError, match=message):
        read(file(text))


def test_options_mend_a_doubtful_column(file):
    path = file("x,w,y\n1/5/2023,Yes,a\n2/5/2023,yes,b\n")
    assert "x" not in read(path, ignore=["x"])[1]
    _, values = read(path, categorical=["x"], keep=["w"])
    assert (values["x"], values["w"]) == (["1/5/2023", "2/5/2023"], ["Yes", "yes"])


def test_other_numbers_settle_the_decimal_mark(file):
    assert read(file("x;w;y\n1.234;0,5;a\n950;1;b\n"))[1]["x"] == [1234, 950]
    assert read(file("x;w;y\n1.234;0.5;a\n950;1;b\n"))[1]["x"] == [1.234, 950]


@pytest.mark.parametrize(
    ("early", "late", "encoding", "expected"),
    [
        ("3", "2.6", "utf-8", 2.6),
        ("3", "NA", "utf-8", None),
        ("3", "02134", "utf-8", "02134"),
        ("3.5", "inf", "utf-8", float("inf")),
        ("", "7", "utf-8", 7),
        ("a", " b ", "utf-8", "b"),
        ("a", "café €", "cp1252", "café €"),
        ("2023-01-05", "2023-01-05 10:30:00", "utf-8", moment(2023, 1, 5, 10, 30)),
        ("2023-01-05", "2023-01-05 10:30:00+02", "utf-8", moment(2023, 1, 5, 8, 30)),
    ],
)
def test_a_column_may_change_late_in_a_large_file(file, early, late, encoding, expected):
    line = f"{early},{'a' * 60}\n"
    n_rows = LARGE_FILE // len(line) + 1
    _, values = read(file(f"x,y\n{line * n_rows}{late},b\n", encoding))
    assert (len(values["x"]), values["x"][-1]) == (n_rows + 1, expected)


def test_a_large_file_has_the_same_layout_rules(file):
    body = f"1,{'a' * 60}\n" * (LARGE_FILE // 60)
    n_rows = body.count("\n")
    for late in ("\n,\n", "  \n", "x,y\n", "\r\n"):
        with open_table(file(f"x,y\n{body}{late}2,b\n")) as table:
            assert table.count([table.value("x")]) == [(1, n_rows, n_rows), (2, 1, 1)]
    for late in ("2,b,c\n", "2\n", '2,"b\n'):
        with pytest.raises(DidoError, match=f"ine {n_rows + 2:,}"):
            read(file(f"x,y\n{body}{late}3,a\n"))


def test_a_later_file_is_read_as_the_first_was(file):
    schema, _ = read(file("code,day,y\nV1,31/01/2024,a\n250.10,01/02/2024,b\n"))
    later = replayed(file("DAY,extra,code\n01/02/2024,0,250.10\n"), schema.features)
    assert later == {"code": ["250.10"], "day": [moment(2024, 2, 1)]}


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Cases")
    for row in [["Title"], [], ["x", "day", "y"], [1.5, datetime(2024, 2, 1), "a"], [2, None, "b"]]:
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    with open_table(tmp_path / "t.xlsx", table="cases") as table:
        rows = table.draw({name: table.value(name) for name in table.fields}).to_pydict()
    assert rows == {"x": [1.5, 2], "day": [datetime(2024, 2, 1), None], "y": ["a", "b"]}


@pytest.mark.parametrize("seed", range(40))
def test_a_damaged_file_never_gives_a_traceback(tmp_path, seed):
    rng = random.Random(seed)
    damaged = bytearray(b'x,day,w,y\n1.5,2024-01-31,"a,b",yes\n2,31/01/2024,c,no\n,,,\n3,,c,no\n')
    for _ in range(rng.randint(1, 8)):
        place = rng.randrange(len(damaged) + 1)
        damaged[place : place + rng.choice([0, 1, 9])] = rng.choices(b',;"\n\r\t \0\xe9\x81-0', k=1)
    (tmp_path / "t.csv").write_bytes(damaged)
    try:
        read(tmp_path / "t.csv")
    except DidoError as error:
        assert "\n" not in str(error)
