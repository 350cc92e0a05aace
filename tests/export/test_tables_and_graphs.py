"""The CSV, Markdown and Graphviz exports, read back by other programs."""

import io
import shutil
import subprocess
from xml.etree import ElementTree

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from dido_mine.formatting import quoted
from dido_mine.rules.network import OneOf, Rule
from handmade import churn_model, model_of, text
from postgres_server import lacking

MARKUP = '=1+1 <b>*a*</b> \\| `c` &amp; [d](e) "\\N" \'\'\' """\r\n@f'


def marked_up():
    root = Rule((), (Rule((OneOf(MARKUP, (MARKUP,)),)),))
    return model_of(root, [text(MARKUP)], [[1, 9], [9, 1]], outcomes=("-1", MARKUP))


def test_the_csv_is_the_table_of_rules():
    model = churn_model()
    rules = pd.read_csv(io.StringIO(model.export("csv")), index_col="rule")
    pd.testing.assert_frame_equal(rules, model.rules())
    assert rules.loc[4, ["prediction", "outcome", "rows"]].tolist() == ["No", "Yes", 978]
    assert rules.loc[4, "lift"] == pytest.approx(71 / 978 / (561 / 2113))


def test_formulas_stay_text_in_spreadsheets(command):
    model = marked_up()
    rules = pd.read_csv(io.StringIO(model.export("csv")))
    assert rules["prediction"].tolist() == [f"'{MARKUP}", "-1"]
    model.save("model.json")
    pd.DataFrame({MARKUP: [MARKUP, "=2"]}).to_parquet("rows.parquet")
    for name in ("scored.csv", "scored.parquet"):
        command("predict", "model.json", "rows.parquet", "--explain", "-o", name)
    scored = pd.read_csv("scored.csv")
    assert scored[f"'{MARKUP}"].tolist() == [f"'{MARKUP}", "'=2"]
    assert scored["dido_prediction"].tolist() == [f"'{MARKUP}", "-1"]
    assert scored["dido_why"].str[0].tolist() == ['"', "("]
    assert pd.read_parquet("scored.parquet")["dido_prediction"].tolist() == [MARKUP, "-1"]


def test_markup_stays_text_in_markdown():
    html = MarkdownIt().enable("table").render(marked_up().export("markdown"))
    page = ElementTree.fromstring(f"<div>{html}</div>")
    cells = ["".join(cell.itertext()) for cell in page.iter("td")]
    words = quoted(MARKUP)
    assert cells[:6] == ["1", f"{words} = {words}", words, "10", words, "90%"]


def test_markup_stays_text_in_python():
    exec(marked_up().export("python"), names := {})
    assert names["predict"]({MARKUP: MARKUP})["dido_prediction"] == MARKUP


def drawn(model, part):
    if not shutil.which("dot"):
        lacking("Graphviz is not installed: apt-get install graphviz")
    svg = subprocess.check_output(["dot", "-Tsvg"], input=model.export("dot").encode())
    return [element.text for element in ElementTree.fromstring(svg).iterfind(f".//{{*}}{part}")]


def test_graphviz_draws_the_network():
    assert {name for name in drawn(churn_model(), "title") if ">" in name} == {
        "4->3",
        "3->1",
        "3->2",
    }
    assert f"IF {quoted(MARKUP)} = {quoted(MARKUP)}" in drawn(marked_up(), "text")


def test_table_and_from_are_one_option(command):
    churn_model().save("model.json")
    first, second = (
        command("export", "model.json", "--format", "sql", flag, "customers").out
        for flag in ("--table", "--from")
    )
    assert first == second
    assert "FROM customers" in first
