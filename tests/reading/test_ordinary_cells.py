"""Numbers, percentages and dates as people write them give their values, or one true line."""

import json
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dido_mine import DidoClassifier, DidoError, fit
from reading.files import BODY, CASES, RNG, N, column, saved, workbook
from reading.routes import read

pytestmark = pytest.mark.usefixtures("in_a_folder")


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


@pytest.mark.parametrize("written", ["{}a", "c{}"])
def test_codes_with_a_letter_among_plain_ones(written):
    cells = [written.format(n) if n % 4 == 0 else str(n) for n in range(100, 140)] * 3
    assert read(column(cells))[1]["x"] == cells


def test_months_as_excel_writes_them():
    months = pd.date_range("1967-06-01", periods=N, freq="MS")
    assert read(column(months.strftime("%b-%y")))[1] == read(column(months))[1]


def test_a_year_that_comes_first_is_not_taken_for_the_day():
    with pytest.raises(DidoError, match="years may be days"):
        read(column(pd.date_range("2021-01-01", periods=500).strftime("%y-%m-%d")))
