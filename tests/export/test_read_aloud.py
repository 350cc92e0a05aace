"""Rules read as a person would say them, and stay exactly true of the rows that they describe."""

import json

import numpy as np
import pandas as pd
import pytest

from by_hand import rule_numbers, satisfying
from dido_mine import UnseenValuesWarning, fit, load
from dido_mine.data.experiences import Experiences
from dido_mine.learn.evidence import as_evidence
from dido_mine.learn.settings import Settings, Task
from dido_mine.learn.tidying import tidied
from dido_mine.objectives.classes import Classes
from dido_mine.options import FitOptions
from dido_mine.rules.network import Categories, OneOf, Rule, Threshold
from dido_mine.rules.printing import nested_lines
from handmade import model_of, number

ONE_CUT = Rule((), (Rule((Threshold("x", "<=", 1.0),)),))


def customers(seed=0, n_rows=6_000):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "contract": random.choice(["monthly", "one year", "two years"], n_rows),
            "late": random.integers(0, 2, n_rows),
            "tenure": random.integers(0, 72, n_rows),
            "hour": 24 * random.random(n_rows),
        }
    )
    table["billed"] = table["tenure"] * random.uniform(45, 55, n_rows)
    monthly = np.where(table["tenure"].between(5, 24), 0.7, 0.3)
    risk = np.where(table["contract"] == "monthly", monthly, 0.02 + 0.15 * table["late"])
    return table.assign(left=1 * (random.random(n_rows) < risk))


@pytest.fixture(scope="module")
def model():
    return fit(customers(), "left", stability=True, effort=0.3)


def tidy(root, rates, n_rows=20_000):
    """The tidied rules' lines, on rows whose rate is a function of `a`, `b`, `kind` and `twin`."""
    random = np.random.default_rng(0)
    a, b, kind = *random.random((2, n_rows)), random.integers(3, size=n_rows).astype(np.int32)
    twin = np.where(kind == 2, 2, a > 0.5).astype(np.int32)
    cases = {"a": a, "b": b, "kind": Categories(kind, ("dsl", "fibre", "none"))}
    cases["twin"] = Categories(twin, ("no", "yes", "no service"))
    strata, ones = 1 * (random.random(n_rows) < rates(a, b, kind)), np.ones(n_rows)
    task = Task(Classes((0, 1)), FitOptions(None, "y"), Settings(), random, effort=1)
    evidence = as_evidence(Experiences(cases, strata, ones, ones), root, task)
    lines = nested_lines(tidied(root, evidence, task, np.bincount(strata)))
    return ["  " * n.depth + " ".join(" ".join(p) for p in n.phrases({})) for n in lines]


def rules(*tests):
    return Rule((), tuple(Rule((test,)) for test in tests))


def test_the_finding_comes_first():
    root = rules(Threshold("a", "<=", 0.3), Threshold("a", "<=", 0.8))
    lines = tidy(root, lambda a, b, kind: np.select([a <= 0.3, a <= 0.8], [0, 0.2], 1))
    assert lines == ["IF a > 0.8", "ELSE IF a > 0.3", "ELSE"]


def test_neighbours_with_like_rates_are_one_rule():
    root = rules(OneOf("kind", ("dsl",)), OneOf("kind", ("fibre",)))
    lines = tidy(root, lambda a, b, kind: np.array([0.14, 0.15, 0.03])[kind], n_rows=300_000)
    assert lines == ["IF kind in {dsl, fibre}", "ELSE"]
    root = rules(Threshold("a", "<=", 0.3), Threshold("b", "<=", 0.3))
    lines = tidy(root, lambda a, b, kind: np.select([a <= 0.3, b <= 0.3], [0.14, 0.15], 0.6))
    assert lines == ["IF a > 0.3 AND b > 0.3", "ELSE"]


def test_two_columns_that_take_the_same_rows_become_one():
    tests = OneOf("kind", ("fibre",), negated=True), OneOf("twin", ("no service",), negated=True)
    lines = tidy(Rule((), (Rule(tests),)), lambda a, b, kind: np.where(kind, 0.1, 0.5))
    assert lines == ["IF kind = dsl", "ELSE"]


def test_a_threshold_is_rounded_only_if_it_fits_as_well():
    root = rules(Threshold("a", ">", 0.61961))
    assert tidy(root, lambda a, b, kind: a**2, n_rows=500)[0] in ("IF a > 0.6", "IF a > 0.62")
    assert tidy(root, lambda a, b, kind: a > 0.61961)[0].startswith("IF a > 0.6196")


def test_lists_flags_and_ranges_are_said_simply(model):
    definitions = model.rules()["conditions"].tolist()
    assert "contract = monthly" in definitions[0]
    assert "4 < tenure <= 24" in definitions[0]
    assert {"late = 0", "late = 1"} <= {words for d in definitions for words in d.split(" AND ")}
    assert "not in" not in "".join(definitions)


@pytest.mark.parametrize("seed", range(1, 5))
def test_every_wording_is_true_of_the_rows(seed):
    table = customers(seed, 2_000)
    table = table.mask(np.random.default_rng(seed).random(table.shape) < 0.02 * (seed % 2))
    model = fit(table, "left", holdout=0, effort=0.1)
    table = table.dropna(subset="left")
    numbers = model.apply(table)
    assert rule_numbers(str(model), table) == numbers.tolist()
    for number_, definition in model.rules()["conditions"].items():
        assert satisfying(definition, table.to_dict("records")) == (numbers == number_).tolist()


def test_a_row_unlike_any_seen_gets_a_reason_that_is_true_of_it(model, command):
    table = customers(9, 300)
    table["contract"], table["late"] = (
        table["contract"].replace("one year", "weekly"),
        table["late"] * 2,
    )
    with pytest.warns(UnseenValuesWarning):
        reasons = model.explain(table)
    assert all(
        satisfying(r, [row])[0] for r, row in zip(reasons, table.to_dict("records"), strict=True)
    )
    model.save("m.json")
    table.to_parquet("t.parquet")
    command("predict", "m.json", "t.parquet", "-o", "out.parquet", "--explain")
    assert pd.read_parquet("out.parquet")["dido_why"].tolist() == reasons.tolist()


def test_an_outcome_is_said_with_its_column_and_columns_are_ranked(model):
    printed = model.export(width=200)
    assert "of the rows with left = 1." in printed
    assert "Share of what is explained: contract" in printed
    assert "say much the same: billed (like tenure)" in printed
    assert "Drew" not in printed
    assert "Drew" in model.export(verbose=True)


def test_a_rare_outcome_leads_with_what_the_rules_catch():
    counts = [[950, 50], [9_980, 20]]
    closing = model_of(ONE_CUT, [number("x")], counts, counts).summary.closing
    assert closing[0].startswith("Rule 1 holds 9.1% of all rows, and 71% of the rows with")
    assert "class_weight" in closing[1]
    assert "Accuracy" not in "".join(closing)


def test_a_bare_else_with_the_highest_rate_is_named():
    counts = [[900, 100], [100, 100]]
    assert "The highest rate is in rule 2, where (x > 1" in str(
        model_of(ONE_CUT, [number("x")], counts, counts)
    )


@pytest.mark.parametrize("held_out", [[[50, 5], [900, 2]], [[300, 7], [600, 8]]])
def test_no_headline_rests_on_a_few_cases(held_out):
    summary = model_of(ONE_CUT, [number("x")], [[200, 30], [3_000, 10]], held_out).summary
    assert (summary.finding, len(summary.cautions)) == ("", 1)


def test_a_wide_terminal_gets_whole_rules(command, monkeypatch):
    name = "months since the customer last changed the contract"
    customers().rename(columns={"tenure": name}).to_parquet("t.parquet")
    assert (
        f"4 < {name} <= 24" in command("fit", "t.parquet", "--target", "left", "-o", "m.json").out
    )
    monkeypatch.setenv("COLUMNS", "160")
    [line] = [n for n in command("export", "m.json").out.splitlines() if f"{name} <= 24" in n]
    assert "[1]" in line


def test_the_command_takes_costs_and_columns(command):
    customers().to_parquet("t.parquet")
    fit_ = ["fit", "t.parquet", "--target", "left", "--use", "con*", "--use", "LATE", "--json"]
    found = json.loads(command(*fit_, "--cost", "1=8", "-o", "m.json").out)
    assert {column["name"] for column in found["columns"]} == {"contract", "late"}
    assert [rule["prediction"] for rule in found["rules"]] == [1, 1, 0]
    assert load("m.json").history.command.endswith("--cost 1=8")
    assert "fraud=20" in command(*fit_, "--cost", "8", status=2).err
    assert "no outcome 'yes'" in command(*fit_, "--cost", "yes=8", status=1).err
    assert "Which columns:" in command("fit", "--help").out


def test_true_rules_recur_and_refits_leave_the_model_alone(model, tmp_path):
    assert model.network.root == fit(customers(), "left", effort=0.3).network.root
    assert model.rules()["recurrence"].min() >= 0.9
    assert model.summary.stability["flips"] < 0.02
    model.save(tmp_path / "m.json")
    assert "10 refits" in str(again := load(tmp_path / "m.json"))
    assert "How steady the rules are" in again.export("html")


@pytest.mark.parametrize("options", [{}, {"max_rows": 300}], ids=["whole", "drawn"])
def test_rules_for_a_smooth_risk_on_few_rows_are_shown_to_be_unsteady(options):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(800, 6))).add_prefix("x")
    table["y"] = table.sum(axis=1) + random.logistic(size=800) > 0
    model = fit(table, "y", stability=True, effort=0.05, **options)
    assert 0.1 < model.summary.stability["flips"] < model.summary.stability["ever_flipped"]
    assert model.rules()["recurrence"].min() < 0.5


def test_rounding_keeps_a_rule_as_large_as_was_asked():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.uniform(0, 100, 2_000)})
    table["y"] = random.random(2_000) < np.where(table["x"] > 91, 0.7, 0.1)
    assert fit(table, "y", min_rule_rows=215, holdout=0, effort=0.1).n_conditions == 1


def test_a_condition_that_takes_few_rows_away_gets_little_credit():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"man": random.random(4_000) < 0.6, "adult": random.random(4_000) < 0.95})
    table["y"] = random.random(4_000) < np.where(table["man"] & table["adult"], 0.2, 0.7)
    shares = {column.name: column.share for column in fit(table, "y").summary.ranked_columns}
    assert shares["man"] > 0.8
