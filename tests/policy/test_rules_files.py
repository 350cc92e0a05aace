"""Rules as text: printing and parsing, counting them as written, and extending them."""

import io
import time
from contextlib import suppress
from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dido_mine import DidoError, fit, load
from dido_mine.formatting import quoted
from dido_mine.rules.network import Rule
from dido_mine.rules.parsing import parse
from handmade import loans
from random_models import CHOICES, random_model, random_rows

POLICY = """\
IF region = south AND age > 30 THEN late   # required by policy
ELSE IF region in {east, north}
    IF owner = true
    ELSE
"""


def counted(text, table=None, target="outcome", **options):
    table = loans() if table is None else table
    return fit(table, target, rules=io.StringIO(text), **{"holdout": 0, "effort": 0.1} | options)


def with_thens(rule, outcomes, random):
    exceptions = tuple(with_thens(each, outcomes, random) for each in rule.exceptions)
    return Rule(rule.conditions, exceptions, [None, *outcomes][random.integers(len(outcomes) + 1)])


@pytest.mark.filterwarnings("ignore::dido_mine.UnseenValuesWarning")
@pytest.mark.parametrize("seed", range(25))
def test_printing_and_parsing_give_the_same_rules(seed):
    model, random = random_model(seed), np.random.default_rng(seed)
    root = with_thens(model.network.root, model.objective.outcomes, random)
    model = replace(model, network=replace(model.network, root=root))
    rows = random_rows(seed, 300)
    rows["churn"] = np.resize(model.outcomes, len(rows)).tolist()
    names = [column.name for column in CHOICES if column.kind == "text"]
    again = counted(model.export("rules"), rows, "churn", keep=names)
    assert again.export("rules") == model.export("rules")
    assert [rule.then for rule in again.network.root.walk()] == [r.then for r in root.walk()]
    others = random_rows(seed + 100)
    assert again.apply(others).tolist() == model.apply(others).tolist()


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0")), st.text("ab #'"))
def test_any_name_and_value_come_back(name, value):
    [test] = parse(f"IF {quoted(name)} in {{{quoted(value)}, {quoted(name)}}}", "it").tests
    assert (test.column, test.values) == (name, (value, name))


PIECES = ["IF", "ELSE", "THEN", "AND", "or", "missing", "not", "in", "is", "\n", "\n  ", "ORDER"]
PIECES += [*'<>={}(),"#!\\', "age", "region", "north", "late", "5", "1e999", "opened", "9999-12-31"]


@settings(max_examples=300)
@given(st.one_of(st.text(), st.lists(st.sampled_from(PIECES), max_size=12).map(" ".join)))
def test_any_text_gives_rules_or_a_clear_error(text):
    with suppress(DidoError):
        assert parse(f"IF {text}", "it").tests


@pytest.mark.parametrize(
    "text", ['"' * 999_999, "IF a " * 300_000, "IF a = 1\n" * 99_999, "(" * 10**7]
)
def test_long_text_is_refused_quickly(text):
    start = time.process_time()
    with pytest.raises(DidoError):
        parse(text, "it")
    assert time.process_time() - start < 10


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n# note\nIF incme > 5", "Line 3 .*no column 'incme'. Did you mean 'income'"),
        ("IF age > 5\nELSE IF region = nort", "Line 2 .*no category 'nort'. Did you mean 'north'"),
        ("IF age > 5\n  AND age < old", "Line 2 .*holds numbers, and 'old' is not one"),
        ("IF age > 5 THEN lat", "Line 1 .*Did you mean 'late'"),
        ("IF region > north", "Line 1 .*have no order"),
        ("IF age > 5 OR age < 3", "Line 1 .*a rule of its own"),
        ("IF age > 5\nELSE\nELSE IF age > 3", "Line 3 .*No row can reach it"),
        ("IF age > 5\n    IF age > 6\n  ELSE", "Line 3 .*indent"),
        ("IF age > 5 THEN late\n  IF age > 6", "Line 2 .*beneath a THEN"),
        ("IF outcome = late", "Line 1 .*cannot test 'outcome'"),
        ("IF __import__('os').getcwd()", "Line 1 .*Expected"),
        ("IF opened != 2020-01-05", "Line 1 .*holds times"),
        ("# nothing", "There is no rule"),
    ],
)
def test_a_mistake_is_named_with_its_line(text, message):
    with pytest.raises(DidoError, match=message):
        counted(text)


@pytest.mark.parametrize(
    ("condition", "sql"),
    [
        ("age >= 30 and Age < 50", "age >= 30 AND age < 50"),
        ("50 > age >= 30", "age >= 30 AND age < 50"),
        ("age in (20, 21) AND age > 20.5", "age = 21"),
        ("(income != 20.5 or missing)", "income IS DISTINCT FROM 20.5"),
        ("REGION = 'North' AND owner = TRUE", "region = 'north' AND owner"),
        ("region not in {north,\n  south}", "region IN ('east', 'west')"),
        ("opened = 2020-01-05", "opened = '2020-01-05'"),
        (
            "opened > 2020-02-01 12:30 AND income is missing",
            "opened > '2020-02-01' AND income IS NULL",
        ),
    ],
)
def test_rules_are_counted_as_written_in_every_export(condition, sql, tmp_path):
    cases = loans()
    counted(f"IF {condition} THEN late\nELSE THEN paid").save(tmp_path / "m.json")
    model = load(tmp_path / "m.json")
    wanted = duckdb.sql(f"SELECT if({sql}, 'late', 'paid') AS y FROM cases").df()["y"].tolist()
    assert model.rules().loc[1, "rows"] == wanted.count("late") > 0
    assert model.predict(cases).tolist() == model.to_sklearn().predict(cases).tolist() == wanted
    assert duckdb.sql(model.export("sql")).df()["dido_prediction"].tolist() == wanted
    exec(model.export("python"), module := {})
    rows = cases.astype(object).where(cases.notna(), None).to_dict("records")
    assert [module["predict"](row)["dido_prediction"] for row in rows] == wanted
    assert counted(model.export("rules")).predict(cases).tolist() == wanted


def test_a_then_shows_in_every_rendering():
    model = counted("IF region = west THEN late")
    assert model.rules().loc[1, ["prediction", "rate"]].tolist() == ["late", 0]
    shown = {"text": "THEN late", "flat": "THEN late", "csv": "west,late", "markdown": "| `late` |"}
    shown |= {"dot": "[1] predicts late", "html": "→&nbsp;late"}
    assert [name for name, words in shown.items() if words not in model.export(name)] == []


def test_ordered_levels_reach_a_source_that_has_no_order(command):
    sizes = ["small", "medium", "large", "x large"]
    table = pd.DataFrame({"size": pd.Categorical(sizes * 50, sizes, ordered=True)})
    table["y"] = table["size"] > "medium"
    model = fit(table, "y", holdout=0, effort=0.1)
    model.save("old.json")
    table.to_csv("new.csv", index=False)
    command("export", "old.json", "--format", "rules", "-o", "rules.txt")
    for rules in ("rules.txt", "old.json"):
        command("fit", "new.csv", "--target", "y", "--rules", rules, "-o", "new.json")
        assert load("new.json").export("rules") == model.export("rules")
    text = "ORDER size = small < medium < large < x large\nIF size >= small AND size != large"
    assert counted(text, table.astype(str), "y").apply(table[:4]).tolist() == [1, 1, 2, 1]


def test_a_model_or_its_printed_rules_give_the_model_again():
    table = loans().assign(flag=lambda rows: (rows["age"] > 70) * 1).drop(columns="age")
    table["outcome"] = table["outcome"].where(table["flag"] == 0, "late")
    model = fit(table, "outcome", effort=0.2)
    printed = str(model).split("\n\n")[1]
    for rules in (model, io.StringIO(printed)):
        again = fit(table, "outcome", rules=rules)
        assert again.rules().drop(columns="origin").equals(model.rules())
        assert "author never saw" in str(again)


@pytest.mark.parametrize("options", [{}, {"numeric": ["y"]}, {"versus": ("owner", True)}], ids=str)
def test_a_rule_that_takes_no_rows_is_kept_and_pointed_out(options, tmp_path):
    table = loans().assign(y=lambda rows: (rows.pop("outcome") == "late") * 1)
    counted("IF age > 99\nELSE IF region = abroad", table, "y", **options).save(tmp_path / "m.json")
    model = load(tmp_path / "m.json")
    assert "Rules 1 and 2 take no rows." in str(model)
    assert "nan" not in model.export("html").split("<body>")[1].split("SQL for")[0].lower()
    assert len(set(model.predictions.labels)) == 1


@pytest.mark.parametrize("options", [{}, {"max_rows": 1_000}, {"max_conditions": 1}], ids=str)
def test_extending_keeps_the_given_rules_and_learns_the_rest(options):
    table, given = loans(3_000), counted(POLICY)
    table.loc[(table["region"] == "west") & (table["age"] > 60), "outcome"] = "late"
    model = counted(POLICY, table, extend=True, **options)
    assert model.network.root.given == given.network.root
    assert set(model.predict(table[given.apply(table) == 1])) == {"late"}
    assert set(model.rules()["origin"]) == {"given", "learned"}
    if "max_conditions" in options:
        assert model.n_conditions == given.n_conditions + 1
    else:
        open_rows = table[given.apply(table) > 1]
        assert (model.predict(open_rows) == open_rows["outcome"]).mean() > 0.99


def test_a_column_that_is_left_out_serves_the_given_rules_alone():
    table = loans().assign(customer_id=range(600))
    text = "IF customer_id in {3, 5} THEN late\nELSE IF income > 80"
    model = counted(text, table, extend=True, ignore=["income"])
    learned = {name for each in model.network.root.extensions() for name in each.columns}
    assert "region" in learned
    assert not learned & {"customer_id", "income"}
    assert np.flatnonzero(model.apply(table) == 1).tolist() == [3, 5]


@pytest.mark.parametrize("text", ["IF age > 0", "IF owner = true\nELSE IF owner = false THEN paid"])
def test_given_rules_that_leave_no_rows_over_are_kept(text):
    model = counted(text, extend=True, min_rule_rows=5)
    assert model.network.root.given == counted(text).network.root != model.network.root


def test_editing_the_rules_holds_out_the_same_rows():
    table, order = (
        loans().assign(customer_id=range(600)),
        "ORDER region = West < east < north < south",
    )
    texts = ["ELSE", f"{order}\nIF region > east", "IF customer_id = 3"]
    held = {tuple(counted(t, table, holdout=0.2).network.held_out.sum(axis=0)) for t in texts}
    assert len(held) == 1
    with pytest.raises(DidoError, match="lacks 'south'"):
        counted(order.removesuffix(" < south"))


def test_an_absent_category_is_noted_and_any_usual_encoding_is_read(tmp_path):
    for encoding in ("utf-16", "cp1252", "utf-8-sig"):
        (tmp_path / "rules.txt").write_text("IF region in {north, Köln-Süd}\n", encoding)
        model = fit(loans(), "outcome", rules=tmp_path / "rules.txt")
        assert "No row has 'Köln-Süd' in region." in str(model)
