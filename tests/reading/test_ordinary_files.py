"""Files as programs and people write them give the values of a clean one, or one true line."""

import json
import zipfile
from datetime import date, timedelta
from pathlib import Path

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dido_connectors.sources import open_table
from dido_connectors.text.table import LARGE_FILE
from dido_mine import DidoClassifier, DidoError, fit
from reading.routes import read

N = 120
RNG = np.random.default_rng(0)
CASES = pd.DataFrame(
    {"region": np.repeat(["north", "south", "west"], N // 3), "age": RNG.integers(18, 80, N)}
).assign(spend=RNG.integers(100, 99_999, N) / 100, y=lambda rows: (rows["age"] > 40).astype(int))
BODY = CASES.to_csv(index=False, header=False)
VALUES = CASES.to_dict("list")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(text, encoding="utf-8"):
    Path("t.csv").write_bytes(text.encode(encoding))
    return "t.csv"


def column(cells, name="t.csv"):
    rows = pd.DataFrame({"x": cells, "y": np.arange(len(cells)) % 2})
    rows.to_csv(name, index=False) if name.endswith("csv") else rows.to_parquet(name)
    return name


def workbook(rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(list(row))
    for cells in merged:
        book.active.merge_cells(cells)
    book.save("t.xlsx")
    return "t.xlsx"


def conditions(model):
    return " | ".join(model.rules()["conditions"])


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
    with pytest.raises(DidoError, match=r"Line 3 .*--encoding"):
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


@pytest.mark.parametrize(
    "form", ["%m/%d/%y", "%d-%b-%y", "%d%b%y", "%d%b%Y:%H:%M:%S", "{0.year}/{0.month}/{0.day}"]
)
def test_births_are_in_their_own_century(form):
    days = [date(1940, 1, 1) + timedelta(int(n)) for n in np.linspace(0, 21_900, 400)]
    cells = [day.strftime(form).format(day) for day in days]
    micros = [(day - date(1970, 1, 1)).days * 864e8 for day in days]
    assert read(column(cells))[1]["x"] == read(column(cells, "t.parquet"))[1]["x"] == micros


def test_years_that_fill_a_century_are_refused():
    with pytest.raises(DidoError, match="either century"):
        read(column([f"25/12/{year:02}" for year in range(100)]))


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
@pytest.mark.parametrize("written", ["(${:,.2f})", "$({:,.2f})", '="-{}"', "-₹{:,.2f}"])
def test_amounts_as_accountants_write_them(written, name):
    cells = [written.format(amount * 10) for amount in CASES["spend"]]
    assert read(column(cells, name))[1]["x"] == pytest.approx((-10 * CASES["spend"]).tolist())


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
@pytest.mark.parametrize(
    "written",
    [
        "{0:.2f}-",
        "{0:.2f} CR",
        "USD {0:.2f}",
        "R$ {0:.2f}",
        "{1} kg",
        "{0:010.2f}",
        "{1}_000.25",
        "{2:%Y%m%dT%H%M%S}",
        "{2:%Y年%m月%d日}",
        "{2:%a %b %d %H:%M:%S %Y}",
    ],
)
def test_a_measurement_that_is_not_read_is_never_dropped(written, name):
    times = pd.date_range("2020-01-01", periods=N, freq="1001min")
    cells = [written.format(n * 1.37, n, time) for n, time in enumerate(times)]
    with pytest.raises(DidoError, match=r"'x'.*fit no one spelling"):
        read(column(cells, name))
    assert read(name, categorical=["x"])[1]["x"] == cells


@pytest.mark.parametrize(
    "written", ["INV-{:04}", "{0}-45-67{0}", "+49301234{:03}", "{:020}", "T{}"]
)
def test_identifiers_are_still_left_out(written):
    schema, _ = read(column([written.format(n + 100) for n in range(N)]))
    assert "x (identifier)" in schema.notes[0]


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
@pytest.mark.parametrize("n_words", [1, 4, 30])
def test_words_among_measurements_are_refused_or_read_as_missing(n_words, name, command):
    amounts = RNG.integers(0, 9_999, 6_000) / 10
    words = [
        "<5",
        "pending",
        "10-20",
        "see note",
        *(f"lost {n}" for n in "abcdefghijklmnopqrstuvwxyz"),
    ]
    cells = [*map(str, amounts[n_words:]), *words[:n_words]]
    rows = pd.DataFrame({"x": cells, "y": [*(amounts[n_words:] > 500), *[False] * n_words]})
    rows.to_csv(name, index=False) if name == "t.csv" else rows.to_parquet(name)
    assert "--numeric" in command("fit", name, "--target", "y", status=1).err
    with pytest.raises(DidoError, match="but also"):
        DidoClassifier().fit(rows[["x"]], rows["y"])
    model = fit(name, "y", numeric="x", effort=0.05, holdout=0)
    assert f"x: {n_words} cell" in " ".join(model.schema.notes)
    assert model.predict(rows).tolist() == rows["y"].tolist()
    assert model.evaluate(name).accuracy == 1


def test_numeric_needs_some_numbers():
    with pytest.raises(DidoError, match="none of its cells is a number"):
        read(column(["a", "b"]), numeric=["x"])


def test_a_label_merged_down_a_column_belongs_to_each_row():
    path = workbook([CASES.columns, *CASES.to_numpy()], ["A2:A41", "A42:A81", "A82:A121"])
    assert read(path)[1] == VALUES


@pytest.mark.parametrize("scale", [1, 3])
def test_a_percentage_is_the_same_in_a_workbook_and_its_csv(scale):
    shares = scale * RNG.integers(0, 1_000, N) / 1_000
    book = workbook([["x", "y"], *((share, int(share > 0.4)) for share in shares)])
    text = saved("x,y\n" + "".join(f"{share:.1%},{int(share > 0.4)}\n" for share in shares))
    for source in (book, text):
        model = fit(source, "y", holdout=0)
        assert model.evaluate(book).accuracy == model.evaluate(text).accuracy == 1
        assert (model.predict(pd.read_csv(text)) == (shares > 0.4)).all()


def test_percentages_are_refused_where_the_fit_saw_larger_numbers():
    model = fit(CASES, "y")
    with pytest.raises(DidoError, match=r"40 or 0\.4"):
        model.evaluate(saved("age,y\n45%,1\n"))
    with pytest.raises(DidoError, match="'45%'"):
        model.predict(pd.DataFrame({"age": ["45%"]}))


def test_names_beneath_a_heading_that_spans_them():
    header = [["region", "Customer", None, "y"], [None, "age", "spend", None]]
    assert read(workbook([*header, *CASES.to_numpy()], ["A1:A2", "B1:C1", "D1:D2"]))[1] == VALUES
    assert read(saved(f"region,Customer,,y\n,age,spend,\n{BODY}"))[1] == VALUES
    assert list(read(saved(f"region,Sales,,y\n,2023,2024,\n{BODY}"))[1])[1:3] == ["2023", "2024"]


@pytest.mark.parametrize(
    "lines",
    [
        'Where?,How old?,How much?,Leaving?\n"{""Id"":1}","{""Id"":2}","{""Id"":3}","{""Id"":4}"',
        "Response,Response,Open-Ended Response,Response",
        ",years,EUR,",
        ",,EUR,",
        "-,-,EUR,-",
    ],
)
def test_more_rows_of_header_are_no_cases(lines):
    schema, values = read(saved(f"region,age,spend,y\n{lines}\n{BODY}"))
    assert (values, "a second header" in schema.notes[0]) == (VALUES, True)


def test_tick_boxes_take_the_names_of_their_choices():
    body = "1,yes,Shop,,north\n2,no,Shop,App,west\n3,no,,App,west\n" * 10
    values = read(saved(f"n,y,Which?,,Region\n,Response,Shop,App,Response\n{body}"))[1]
    assert (list(values), len(values["y"])) == (["n", "Shop", "App", "Region", "y"], 30)


@pytest.mark.parametrize("label", ["{} Total", "Total {}", "Subtotal", "TOTAL:"])
@pytest.mark.parametrize("sums_all", [False, True])
@pytest.mark.parametrize("step", [1, -1], ids=["label first", "label last"])
def test_subtotals_are_no_cases(label, sums_all, step):
    rows = [CASES.columns]
    for name, group in [*CASES.groupby("region"), (None, CASES)]:
        age, spend, y = group.iloc[:, 1:].sum()
        rows += [*group.to_numpy()] if name else []
        rows.append(
            [label.format(name) if name else "Grand Total", age if sums_all else None, spend, y]
        )
    assert read(workbook([list(row)[::step] for row in rows]))[1] == VALUES


@pytest.mark.parametrize("word", ["Total", "Total loss", "Sum"])
def test_a_category_that_sounds_like_a_total_is_kept(word):
    rows = CASES.assign(region=["north", word] * (N // 2))
    assert read(saved(rows.to_csv(index=False)))[1] == rows.to_dict("list")


@pytest.mark.parametrize("repeats", [1, LARGE_FILE // len(BODY) + 1])
@pytest.mark.parametrize(
    "footer",
    [
        '\n\n"Lost accounts"\n"Copyright (c) 2024, Example"\n',
        "(120 rows affected)\n",
        ",,,\nSource: the 2024 survey,,,\n",
        "Total,,5000,9\n",
        "SUM,1,2,3\n",
        "Rows:,120,,\n",
        ",,,\nExported by,J. Smith,,\n",
    ],
)
def test_a_footer_is_skipped_aloud(footer, repeats):
    schema, values = read(saved(f"region,age,spend,y\n{BODY * repeats}{footer}"))
    assert (values["age"], "Skipped line" in schema.notes[0]) == (VALUES["age"] * repeats, True)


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


@pytest.mark.parametrize("cut", ["1,000", "10,000,000", "1,050", "5,1,000", "0.5,2,500"])
def test_a_cut_that_may_have_a_mark_for_thousands_is_refused(cut, command):
    pd.DataFrame({"x": [1, 2], "y": [0, 9_000]}).to_csv("t.csv", index=False)
    assert (
        "one number or several" in command("fit", "t.csv", "--target=y", "--cut", cut, status=1).err
    )


def test_cuts_that_cannot_be_one_number(command):
    CASES.to_csv("t.csv", index=False)
    printed = command("fit", "t.csv", "--target=spend", "--cut=100,500", "--dry-run", "--json").out
    assert json.loads(printed)["outcomes"] == ["up to 100", "over 100 up to 500", "over 500"]


@pytest.mark.parametrize("option", ["where", "test_where"])
@pytest.mark.parametrize(
    "condition", ["random() < 0.5", "uuid()::TEXT < '8'", "age IN (FROM range(99) USING SAMPLE 9)"]
)
def test_a_random_choice_of_rows_is_refused(condition, option):
    with pytest.raises(DidoError, match=r"same rows each time|not a condition"):
        fit(CASES, "y", **{option: condition})
    assert fit(CASES, "y", where="region <> 'random()'").n_rows == N


@pytest.mark.parametrize(
    "ending", [",{},{},{}", "Gesamt,{},{},{}", "All,{},{},{}", "Total,{},{},{}\nAverage,40.2,500,"]
)
@pytest.mark.parametrize("repeats", [1, LARGE_FILE // len(BODY) + 1])
def test_a_last_row_of_sums_needs_no_known_label(ending, repeats):
    sums = (repeats * CASES.iloc[:, 1:].sum()).round(2)
    path = saved(f"region,age,spend,y\n{BODY * repeats}{ending.format(*sums)}\n")
    assert read(path)[1]["y"] == VALUES["y"] * repeats


@pytest.mark.parametrize(
    "labels", [["Minor", "Major", "Total"], ["Protein", "Total Protein"], ["Up", "Total Recall"]]
)
def test_a_total_that_is_no_sum_is_a_record(labels):
    rows = CASES.assign(region=labels * (N // len(labels)))
    rows["spend"] *= np.where(rows["region"] == labels[-1], 100, 1)
    assert read(saved(rows.to_csv(index=False)))[1]["region"] == rows["region"].tolist()


@pytest.mark.parametrize(
    ("first", "last"),
    [
        ("s0,<5,<5,1", "Research and Development,,,"),
        (",C0,,", ",C20,,"),
        ("oslo,,,", "x,70,1,total"),
    ],
)
def test_an_odd_first_or_last_record_is_kept(first, last):
    with open_table(saved(f"region,age,spend,y\n{first}\n{BODY}{last}\n")) as table:
        assert (table.count([])[0][0], table.notes) == (N + 2, ())


@pytest.mark.parametrize(
    ("first", "last"), [(1930, 2005), (1940, 1960), (1970, 1999), (0, 17), (-7, -1), (-50, 8)]
)
def test_the_century_of_some_years(first, last):
    today = date.today().year
    years = [year + today * (first < 1000) for year in range(first, last + 1)]
    values = read(column([f"25/12/{year % 100:02}" for year in years]))[1]["x"]
    assert pd.to_datetime(values, unit="us").year.tolist() == years


@pytest.mark.parametrize(
    ("start", "form"), [(1935, "%Y-%m-%d"), (2024, "%Y-%m-%d"), (2018, "%d/%m/%y")]
)
def test_later_years_of_two_digits_are_in_the_century_of_the_fit(start, form):
    days = pd.Series(pd.date_range(f"{start}-01-13", periods=N, freq="60D"))
    rows = pd.DataFrame({"x": days.dt.strftime(form), "y": np.arange(N) > 60})
    model = fit(saved(rows.to_csv(index=False)), "y", holdout=0)
    later = rows.assign(x=days.where(days < days[100], days + pd.Timedelta(days=3_650)))
    later["x"] = later["x"].dt.strftime("%d/%m/%y")
    assert model.evaluate(saved(later.to_csv(index=False))).accuracy == 1


def test_percentages_that_lost_their_sign_are_refused():
    model = fit(saved("x,y\n" + "".join(f"{n}%,{n > 40}\n" for n in range(100))), "y")
    exec(model.export("python"), names := {})
    for cell in (45, "45"):
        with pytest.raises(DidoError, match="45"):
            model.predict(pd.DataFrame({"x": [cell]}))
        with pytest.raises(ValueError, match="45"):
            names["predict"]({"x": cell})
    with pytest.raises(DidoError, match="divide by 100"):
        model.evaluate(saved("x,y\n45,true\n"))
    with pytest.raises(DidoError, match="also '41'"):
        read(column(["40%", "41"]))


def test_times_of_day_are_left_out_under_their_name():
    schema, _ = read(column([f"{n // 6}:{n % 6}0" for n in range(N)] * 2))
    assert "x (times of day" in schema.notes[0]


def test_only_markers_are_passed_over():
    for name in ("a.csv", "_b.csv", "_SUCCESS"):
        Path(name).write_text(f"region,age,spend,y\n{BODY}")
    assert len(read("*")[1]["y"]) == 2 * N


def test_files_with_periods_may_differ_in_their_columns():
    Path("parts").mkdir()
    rows = pd.DataFrame({"x": pd.period_range("2020-01", periods=2, freq="M"), "y": [0, 1]})
    rows.to_parquet("parts/a.parquet")
    rows.assign(extra=[3, 4]).to_parquet("parts/b.parquet")
    assert read("parts")[1]["extra"] == [None, None, 3, 4]


@pytest.mark.parametrize("written", ["{}a", "c{}"])
def test_codes_with_a_letter_among_plain_ones(written):
    cells = [written.format(n) if n % 4 == 0 else str(n) for n in range(100, 140)] * 3
    assert read(column(cells))[1]["x"] == cells


def test_months_as_excel_writes_them():
    months = pd.date_range("1967-06-01", periods=N, freq="MS")
    assert read(column(months.strftime("%b-%y")))[1] == read(column(months))[1]


def test_totals_of_rows_that_are_not_all_there():
    lines = BODY.splitlines(keepends=True)
    parts = (
        f"{''.join(lines[n : n + 20])}Total for part {n},9000,90000,70\n" for n in range(0, N, 20)
    )
    assert read(saved(f"region,age,spend,y\n{''.join(parts)}Average,40,500,0.5\n"))[1] == VALUES


def test_a_year_that_comes_first_is_not_taken_for_the_day():
    with pytest.raises(DidoError, match="years may be days"):
        read(column(pd.date_range("2021-01-01", periods=500).strftime("%y-%m-%d")))
