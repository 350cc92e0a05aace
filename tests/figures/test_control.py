import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score, roc_auc_score

from dido_mine import DidoClassifier, fit, load
from dido_mine.rules.network import Rule, Threshold
from handmade import loans, model_of, number

ONE_CUT = Rule((), (Rule((Threshold("x", "<=", 1.0),)),))


@pytest.fixture
def graded(command):
    frame = loans().assign(person=np.arange(600) // 10, count=2)
    frame["grade"] = np.where(frame["outcome"] == "late", 3, 1 + frame["owner"])
    frame.to_csv("loans.csv", index=False)

    def run(*options, status=0):
        result = command("fit", "loans.csv", "--effort", 0.05, "--json", *options, status=status)
        return result.err if status else json.loads(result.out)

    return run


def test_one_outcome_against_the_rest_is_replayed(graded):
    found = graded("--target", "grade", "--positive", 3, "--ignore", "outcome", "-o", "m.json")
    assert (found["outcomes"], found["positive"]) == (["not 3", "3"], "3")
    result = load("m.json").evaluate("loans.csv")
    assert result.accuracy > 0.95
    assert not result.unseen_outcomes


def test_of_two_outcomes_the_commoner_can_be_reported(graded):
    found = graded("--target", "outcome", "--positive", "paid", "-o", "m.json")
    assert found["outcomes"] == ["late", "paid"]
    assert str(load("m.json")).startswith("outcome = paid in")


def test_a_group_stays_on_one_side_and_is_no_feature():
    # Each person has an outcome of their own, whose rows show where they went.
    frame = pd.DataFrame({"person": np.arange(400) // 10, "x": np.arange(400) % 3})
    model = fit(frame.assign(y=frame["person"]), "y", group="person", max_rules=1)
    assert set(model.network.held_out.sum(axis=0)) == {0, 10}
    assert [column.name for column in model.schema.features] == ["x"]


def test_a_condition_chooses_the_rows_held_out(graded):
    found = graded("--target", "outcome", "--test-where", "income > 70", "--weight", "count")
    assert sum(rule["rows"] for rule in found["rules"]) == 2 * (loans()["income"] > 70).sum()


def test_limits_reach_the_learner(graded):
    limits = ["--max-rules", 2, "--max-rule-conditions", 1, "--min-rule-rows", 150]
    found = graded("--target", "grade", *limits)
    assert found["n_conditions"] == 1
    assert min(sum(rule["learned"]) for rule in found["rules"]) >= 150
    X = loans()
    y = X.pop("outcome")
    assert DidoClassifier(max_rules=2, max_rule_conditions=1).fit(X, y).n_conditions_ == 1


@pytest.mark.parametrize(
    ("option", "value", "words"),
    [
        ("--positive", "lat", "Did you mean 'late'"),
        ("--group", "persn", "Did you mean 'person'"),
        ("--group", "outcome", "cannot also be"),
        ("--test-where", "age >", "not a condition"),
        ("--test-where", "age > 1; SELECT 1", "--test-where"),
        ("--test-where", "height > 1", "Cannot use --test-where"),
        ("--test-where", "age > 0", "Every row"),
        ("--test-where", "age < 0", "No row"),
        ("--test-where", "random() < 0.2", "same rows"),
    ],
)
def test_bad_settings_get_one_line(graded, option, value, words):
    error = graded("--target", "outcome", option, value, status=1)
    assert words in error
    assert error.count("\n") == 1


def test_auc_and_recall_match_scikit_learn():
    X = loans()
    y = X.pop("outcome").where(np.arange(600) % 5 > 0, "lost")
    model = fit(X.assign(y=y), "y", holdout=0, effort=0.05)
    expected = roc_auc_score(y, model.predict_proba(X), multi_class="ovr")
    assert model.summary.measures["auc"] == pytest.approx(expected)
    expected = recall_score(y, model.predict(X), average=None)
    assert model.summary.measures["recall"] == pytest.approx(expected)


def test_a_rule_that_does_not_hold_up_is_marked():
    printed = str(model_of(ONE_CUT, [number("x")], [[0, 40], [800, 200]], [[9, 3], [200, 50]]))
    assert "![1]" in printed
    assert "! Rule 1 did not hold up" in printed
    assert "too few" not in printed


@pytest.mark.parametrize("held_out", [[[9800, 200], [8400, 1600]], [[9983, 17], [9750, 250]]])
def test_a_shift_of_the_base_rate_marks_no_sound_rule(held_out):
    printed = str(model_of(ONE_CUT, [number("x")], [[9950, 50], [9250, 750]], held_out))
    assert "did not hold up" not in printed


def test_a_small_table_says_so():
    assert "too few" in str(model_of(ONE_CUT, [number("x")], [[8, 2], [1, 9]], [[2, 0], [1, 2]]))
