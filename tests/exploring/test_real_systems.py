"""Exploring where answers are noisy, numbers or errors, and what a stop may claim."""

import json
import math
import pickle
import runpy

import numpy as np
import pandas as pd
import pytest

from dido_mine import DidoError, Domain, explore, fit, load

CUBE = dict.fromkeys("abcdef", (0.0, 1.0))
TOYS = pd.DataFrame({"colour": ["red", "green", "blue"] * 10, "grams": range(30)})


def uniform(n_rows, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).random((n_rows, 6)), columns=list(CUBE))


def looked_up(objects, answers):
    by_key = dict(zip(objects["a"], answers, strict=True))
    return Domain(objects, {"ask": lambda row: by_key[row["a"]]})


@pytest.mark.parametrize("rate", [0.5, 0.1])
def test_coin_flips_give_no_rules(rate):
    flips = np.random.default_rng(1).random(20_000) < rate
    theory = explore(looked_up(uniform(20_000), flips), max_experiments=300)
    assert theory.models["ask"].n_conditions == 0
    assert theory.models["ask"].predictions.numbers[0, 1] == pytest.approx(rate, abs=0.08)
    assert theory.missed == {"ask": None}


def test_real_labels_give_better_rules_than_random_rows(repository):
    loans = pd.read_csv(repository / "examples/credit.csv")
    truth = loans.pop("status")
    loans["a"] = np.random.default_rng(0).permutation(len(loans))
    chosen = explore(looked_up(loans, truth), max_experiments=300).predict("ask", loans)
    drawn = [loans.assign(y=truth).sample(300, random_state=seed) for seed in range(5)]
    by_chance = np.mean([fit(rows, "y", holdout=0).predict(loans) == truth for rows in drawn])
    assert (chosen == truth).mean() > by_chance


def test_a_curved_border_keeps_to_the_cap_and_saves(tmp_path):
    def run(x):
        return x["a"] ** 2 + x["b"] * x["c"] > 0.6

    explore(Domain(CUBE, {"run": run}), max_experiments=150, max_conditions=8).models["run"].save(
        tmp_path / "m.json"
    )
    model, test = load(tmp_path / "m.json"), uniform(5_000)
    assert model.n_conditions <= 8
    assert (model.predict(test) != run(test)).mean() < 0.1
    assert "committee" in model.export("html")


def test_exact_rules_keep_to_the_cap_too():
    domain = Domain(TOYS, {"weigh": lambda toy: toy["grams"] // 10 if toy["grams"] else -1})
    theory = explore(domain, max_conditions=2)
    assert theory.predict("weigh", TOYS)[1:].tolist() == (TOYS["grams"] // 10)[1:].tolist()


def corner(x):
    return (x["a"] > 0.8) & (x["b"] < 0.15) & (x["c"] > 0.9)


def test_a_stop_bounds_what_it_missed():
    objects, holds = uniform(20_000), []
    for seed in range(2):
        theory = explore(Domain(objects, {"run": corner}), seed=seed)
        holds.append(
            (theory.predict("run", objects) != corner(objects)).mean() <= theory.missed["run"] < 0.2
        )
        assert "any exception covers under" in str(theory)
    assert all(holds)


def test_a_budget_that_was_given_is_used():
    objects = uniform(20_000)
    theory = explore(Domain(objects, {"run": corner}), max_experiments=1_200)
    assert (theory.n_experiments, theory.stop) == (1_200, "experiment budget spent")
    assert theory.experiments["outcome"].any()
    small = explore(Domain(TOYS, {"weigh": lambda toy: toy["grams"] > 9}), max_experiments=500)
    assert "Every object was tried." in str(small)


@pytest.mark.parametrize("options", [{}, {"sampling": "uniform"}, {"method": "classic"}], ids=str)
def test_a_repeatable_operation_is_never_asked_twice(options):
    asked = []

    def kick(toy):
        asked.append(toy["grams"])
        return toy["colour"] == "red" and toy["grams"] > 8

    explore(Domain(TOYS, {"kick": kick}), repeatable=True, **options)
    assert len(asked) == len(set(asked)) > 5


def test_objects_are_known_by_their_index():
    toys = TOYS.set_axis([f"toy {n}" for n in range(30)])
    operations = {"kick": lambda toy: ("rolls", 1) if toy["colour"] == "red" else None}
    record = explore(Domain(toys, operations), max_experiments=12).record
    assert record[0].row in toys.index
    plain = json.loads(json.dumps(record))
    for given in (list(map(tuple, record)), plain, [each._asdict() for each in record]):
        theory = explore(Domain(toys[::-1], operations, given), resume=True)
        assert theory.record[:12] == record
        assert theory.predict("kick", toys).tolist() == [("rolls", 1), None, None] * 10
    with pytest.raises(DidoError, match="now another object"):
        moved = toys[::-1].set_axis(toys.index)
        explore(Domain(moved, operations, pickle.loads(pickle.dumps(record))), resume=True)


def test_booleans_stay_booleans():
    model = explore(Domain(TOYS, {"big": lambda toy: toy["grams"] > 9})).models["big"]
    assert model.outcomes.tolist() == [False, True]


def test_numbers_get_a_mean_for_each_rule(tmp_path):
    def price(x):
        return 10 * (x["a"] > 0.5) + 0.1 * x["b"]

    theory, test = explore(Domain(CUBE, {"price": price}), max_experiments=100), uniform(2_000)
    theory.models["price"].save(tmp_path / "m.json")
    assert abs(load(tmp_path / "m.json").predict(test) - price(test)).mean() < 0.5
    assert "mean of price" in str(theory)
    json.dumps(theory.summary())


def test_caught_errors_are_outcomes_beside_numbers():
    domain = Domain(
        {"x": (-20, 60), "unit": [None, "m"]}, {"root": lambda row: math.sqrt(row["x"])}
    )
    theory = explore(domain, catch=ValueError)
    expected = theory.predict("root", pd.DataFrame({"x": [-1, 0], "unit": "m"}))
    assert expected.tolist() == ["ValueError", "a number"]
    with pytest.raises(ValueError, match="domain"):
        explore(domain, catch=KeyError)


@pytest.mark.parametrize("values", [(3, 1), (1, 2, 3), ("a", "b"), [], "ab", (0, np.inf)], ids=repr)
def test_a_bad_range_is_explained(values):
    with pytest.raises(DidoError, match="'x' cannot be"):
        Domain({"x": values}, {"try": len})


def test_the_example_finds_the_settings_that_fail(repository, capsys):
    runpy.run_path(str(repository / "examples/failing_solver.py"))
    printed = capsys.readouterr().out
    assert [word for word in ("dual", "n_classes", "C ", "ValueError") if word not in printed] == []


def test_listed_values_are_told_apart_whatever_they_are():
    values = {"shape": [(1, 2), (3, 4)], "name": [f"file_{n}" for n in range(60)]}
    domain = Domain(values, {"try": lambda row: row["shape"] == (3, 4)})
    theory = explore(domain, repeatable=True)
    assert theory.predict("try", domain.objects).tolist() == [False] * 60 + [True] * 60
    mixed = Domain({"v": [0, "0", 1, "1"]}, {"add": lambda row: row["v"] + 1 > 0})
    assert explore(mixed, repeatable=True, catch=TypeError).stop == "no rules fit every answer"
