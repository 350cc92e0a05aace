from dataclasses import replace
from datetime import datetime

import pytest
from rich.cells import cell_len
from scipy.stats import binomtest

from dido_mine.formatting import percent, value_words
from dido_mine.metrics.intervals import Proportion
from dido_mine.rules.network import IsMissing, OneOf, Rule, Threshold
from dido_mine.rules.printing import conjunction_words
from dido_mine.rules.simplify import simplified
from handmade import churn_model, model_of, number
from random_models import random_model

NESTED = """\
churn = Yes in 26.5% of 10,565 rows.
Figures are for the 2,113 rows held out.

                                          rule  rows  Yes  rate  95% range  lift
IF contract = Month-to-month
│  IF internet = Fiber optic
│     AND tenure <= 15                     [1]   322  221   69%      63-73   2.6
│  ELSE IF internet = Fiber optic          [2]   322  125   39%      34-44   1.5
│  ELSE                                    [3]   491  144   29%      25-34   1.1
ELSE                                       [4]   978   71  7.3%    5.8-9.1   0.3

Rules 1 and 2 hold 30% of all rows, and 62% of the rows with churn = Yes.
Rule 1 predicts churn = Yes: right for 69% of those rows, and catching 39% of
  the cases.
4 rules, 4 conditions. Accuracy 79.1% (always No: 73.5%). AUC 0.79.
Share of what is explained: contract 69%, internet 17%, tenure 15%."""

FLAT = """\
IF contract = Month-to-month
   AND internet = Fiber optic
   AND tenure <= 15                        [1]   322  221   69%      63-73   2.6
ELSE IF contract = Month-to-month
   AND internet = Fiber optic              [2]   322  125   39%      34-44   1.5
ELSE IF contract = Month-to-month          [3]   491  144   29%      25-34   1.1
ELSE                                       [4]   978   71  7.3%    5.8-9.1   0.3
"""

ONE_CUT = Rule((), (Rule((Threshold("x", "<=", 1.0),)),))


def test_nested_rules():
    assert str(churn_model()) == NESTED


def test_flat_rules():
    assert FLAT in churn_model().export("flat")


def test_more_than_two_outcomes_show_each_prediction():
    model = model_of(ONE_CUT, [number("x")], [[8, 1, 1], [1, 1, 18]], outcomes=("a", "b", "c"))
    lines = [" ".join(line.split()) for line in str(model).splitlines()]
    assert "IF x <= 1 THEN a [1] 10 8 80% 49-94 2.7" in lines
    assert "ELSE c [2] 20 18 90% 70-97 1.4" in lines


@pytest.mark.parametrize(
    ("labels", "words"),
    [(("k3_0", "k3_11", "k3_2"), "{k3_0, k3_2, k3_11}"), ((10, -1, 2.5), "{-1, 2.5, 10}")],
)
def test_lists_are_in_natural_order(labels, words):
    assert conjunction_words([OneOf("k", labels)], {}) == f"k in {words}"


def test_learning_figures_are_said_to_be_so():
    printed = str(model_of(ONE_CUT, [number("x")], [[8, 2], [1, 9]]))
    assert "20 learning rows" in printed
    assert "held out" not in printed


def test_a_rule_without_held_out_rows_has_no_rate():
    model = model_of(ONE_CUT, [number("x")], [[8, 2], [1, 9]], [[0, 0], [1, 2]])
    assert "[1] 0 0 - -" in " ".join(str(model).split())
    assert model.rules()["confidence"].isna().tolist() == [True, False]


def test_notes_cannot_command_the_terminal():
    model = churn_model()
    model = replace(model, schema=replace(model.schema, notes=("Left out \x1b[2Jid.",)))
    assert "Left out \\x1b[2Jid." in str(model)


@pytest.mark.parametrize("seed", range(30))
def test_lines_are_printable_and_fit_80_columns(seed):
    for format in ("text", "flat"):
        for line in random_model(seed).export(format).split("\n"):
            assert line.isprintable()
            assert cell_len(line) <= 80


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (15.0, "15"),
        (0.1 + 0.2, "0.30000000000000004"),
        (1.25e-6, "1.25e-06"),
        (True, "true"),
        (datetime(2024, 3, 1), "2024-03-01"),
        (datetime(2024, 3, 1, 9, 30), "2024-03-01 09:30:00"),
        ("Fiber optic", "Fiber optic"),
        ("", '""'),
        ("a ", '"a "'),
        ("15", '"15"'),
        ("a,a", '"a,a"'),
        ("missing", '"missing"'),
        ("x AND y", '"x AND y"'),
        ("[red]", '"[red]"'),
        ("\u202eab", '"\\u202eab"'),
    ],
)
def test_values_are_exact_and_unambiguous(value, words):
    assert value_words(value) == words


def test_rates_near_the_ends_keep_their_digits():
    rates = [0, 0.00012, 0.001, 0.004, 0.0999, 0.686, 0.996, 0.99999, 1]
    printed = ["0", "0.012", "0.10", "0.40", "10", "69", "99.6", "99.999", "100"]
    assert [percent(rate) for rate in rates] == printed


@pytest.mark.parametrize(("hits", "rows"), [(0, 5), (5, 5), (1, 1000), (221, 322)])
def test_ranges_are_wilson_intervals(hits, rows):
    expected = binomtest(hits, rows).proportion_ci(method="wilson")
    assert Proportion(hits, rows).interval == pytest.approx(tuple(expected))


@pytest.mark.parametrize(
    ("conditions", "words"),
    [
        (
            [Threshold("x", "<=", 9), Threshold("x", ">", 1), Threshold("x", "<=", 5, True)],
            "1 < x <= 5",
        ),
        ([Threshold("x", ">", 1, True), Threshold("x", ">", 2, True)], "(x > 2 or missing)"),
        ([IsMissing("x", negated=True), Threshold("x", ">", 1, True)], "x > 1"),
        ([Threshold("x", ">", 1, True), IsMissing("x")], "x is missing"),
        ([OneOf("c", ("a", "b")), OneOf("c", ("b",), negated=True)], "c = a"),
        ([OneOf("c", ("a",), True), OneOf("c", ("b",), True)], "c not in {a, b}"),
        ([OneOf("c", ("a",), False, True), OneOf("c", ("b",), False, True)], "c is missing"),
    ],
)
def test_redundant_conditions_merge(conditions, words):
    assert conjunction_words(simplified(conditions), {}) == words
