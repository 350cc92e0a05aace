"""Copies, weights, groups and counts are worth what they are as evidence, and no more."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evidence
from dido_mine import DidoClassifier, fit
from dido_mine.evaluation.drift import drift_tests
from dido_mine.metrics.intervals import Proportion
from dido_mine.rules.network import Rule, Threshold
from handmade import model_of, number

NOISE, TRUE = (0.5, 0.5), (0.2, 0.6)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def learn(table, **options):
    return fit(table, "y", **{"effort": 0.3, "ladder": False} | options)


def categories(random, n_rows, n_columns, n_values, rate=0.5):
    table = pd.DataFrame(random.integers(n_values, size=(n_rows, n_columns))).map("v{}".format)
    return table.add_prefix("c").assign(y=random.random(n_rows) < rate)


def essence(model):
    return model.network.root, model.network.learned.tolist(), model.network.held_out.tolist()


@pytest.mark.parametrize("max_rows", [None, 700], ids=["whole", "drawn"])
@pytest.mark.parametrize("name", evidence.KINDS)
def test_noise_gets_no_rules_and_a_true_rule_is_found_alone(name, max_rows, random):
    kind = evidence.KINDS[name]
    rates = [(0.02, 0.02), (0.005, 0.08)] if name == "oversampled" else [NOISE, TRUE]
    noise, true = (kind.repeat(evidence.cases(kind.n_rows, r, random), random) for r in rates)
    max_rows = max_rows and max(max_rows, len(noise.table) // 2)
    assert learn(noise.table, max_rows=max_rows, **noise.options).n_conditions == 0
    assert learn(true.table, max_rows=max_rows, **true.options).network.root.columns == {"x0"}


@pytest.mark.parametrize("shape", [(3, 4), (5, 4), (8, 3)], ids=str)
@pytest.mark.parametrize("repeat", [evidence.oversampled, evidence.weighted, None])
def test_noise_in_few_categories_gets_no_rules(shape, repeat, random):
    table = categories(
        random, *((2_000, *shape, 0.02) if repeat is evidence.oversampled else (300, *shape))
    )
    noise = repeat(table, random) if repeat else evidence.Repeated(pd.concat([table] * 3))
    assert learn(noise.table, **noise.options).n_conditions == 0


@pytest.mark.parametrize("kind", ["join", "fractions", "flips"])
def test_uneven_copies_of_noise_get_no_rules(kind, random):
    table, options = categories(random, 1_500, 6, 4), {}
    if kind == "join":
        table = table.loc[table.index.repeat(random.integers(1, 10, len(table)))]
    elif kind == "fractions":
        table, options = table.assign(w=random.lognormal(7, 0.4, len(table))), {"weight": "w"}
    else:
        table = pd.concat([evidence.cases(500, NOISE, random)] * 3)
        table["y"] ^= random.random(len(table)) < 0.025
    assert learn(table, **options).n_conditions == 0


@pytest.mark.parametrize("rate", [0.5, 1])
def test_a_row_of_zeros_that_fills_much_of_the_table_is_many_cases(rate, random):
    is_idle = random.random(5_000) < 0.4
    table = pd.DataFrame(random.lognormal(size=(5_000, 3)) * ~is_idle[:, None]).add_prefix("x")
    model = learn(table.assign(y=random.random(5_000) < np.where(is_idle, rate, 0.1)))
    assert model.rules()["rate"].tolist() == pytest.approx([rate, 0.1], abs=0.06)


def test_a_few_prices_with_one_outcome_each_are_real_cases(random):
    prices = np.repeat(np.sort(random.lognormal(size=14)), 100)
    model = learn(pd.DataFrame({"price": prices, "y": prices > prices[650]}))
    assert model.rules()["rate"].tolist() in ([0, 1], [1, 0])


@pytest.mark.parametrize(("n_rows", "holdout"), [(98, 0), (100, 0.2)])
def test_equal_shares_are_no_weights_at_all(n_rows, holdout, random):
    table = evidence.cases(n_rows, (0.1, 0.9), random)
    shares = learn(table.assign(w=1 / n_rows), weight="w", holdout=holdout)
    assert essence(shares) == essence(learn(table, holdout=holdout))


def test_a_person_with_a_few_rows_that_often_agree_is_the_group(random):
    risks = np.repeat(np.sort(random.beta(0.5, 1.5, 500)), 4)
    table = pd.DataFrame({"id": np.arange(2_000) // 4, "y": random.random(2_000) < risks})
    model = learn(table.assign(x=random.random(2_000)))
    assert (model.schema.group, model.n_conditions) == ("id", 0)


def test_a_dozen_products_that_always_fail_are_a_finding(random):
    products = random.integers(300, size=20_000)
    table = pd.DataFrame({"product": np.char.add("p", products.astype(str)), "y": products < 12})
    assert learn(table.assign(x=random.random(20_000))).summary.measures["accuracy"] == 1


def test_the_classifier_and_the_command_count_copies_once(random, command):
    table = pd.concat([evidence.cases(300, NOISE, random)] * 3)
    X, y = table.drop(columns="y"), table["y"]
    assert DidoClassifier().fit(X, y).n_conditions_ == 0
    assert DidoClassifier().fit(X[:300], y[:300], np.full(300, 2000)).n_conditions_ == 0
    table.to_csv("t.csv", index=False)
    printed = command("fit", "t.csv", "--target", "y").out
    assert "Found no rules" in printed
    assert "Some rows are copies" in printed


def test_an_identifier_with_one_outcome_is_the_group_unless_kept(random):
    table = evidence.grouped(evidence.cases(300, NOISE, random), random).table
    model = learn(table)
    assert (model.schema.group, model.n_conditions) == ("patient_id", 0)
    assert "never varies within patient_id" in model.schema.notes[0]
    assert essence(model) == essence(learn(table, group="patient_id"))
    assert learn(table, keep=["patient_id"], use=["patient_id", "x2"]).schema.group is None


def test_a_measurement_that_tells_patients_apart_stays_a_feature(random):
    visits = evidence.grouped(evidence.cases(300, TRUE, random), random).table
    model = learn(visits.drop(columns="patient_id"))
    assert (model.schema.group, model.network.root.columns) == ("x0", {"x0"})


def test_an_exact_rule_on_a_repeated_number_is_no_group(random):
    table = evidence.cases(2_000, NOISE, random).assign(y=lambda t: t["age"] > 64)
    assert learn(table).schema.group is None


def test_groups_raise_the_price_only_of_columns_that_are_constant_in_them(random):
    patients = evidence.cases(200, NOISE, random).assign(frailty=random.normal(size=200))
    table = evidence.grouped(patients, random).table
    table["y"] = random.logistic(size=len(table)) + table.pop("frailty") > 0.7 * (table["x2"] > 0)
    assert learn(table, group="patient_id").network.root.columns == {"x2"}


@pytest.mark.parametrize("scale", [5, 20, 2000])
def test_survey_weights_give_the_rules_and_ranges_of_weights_near_one(scale, random):
    table, weights = evidence.cases(2_000, TRUE, random), random.uniform(0.5, 1.5, 2_000)
    near_one, scaled = (learn(table.assign(w=weights * s), weight="w") for s in (1, scale))
    assert scaled.network.root == near_one.network.root
    limits = [model.rules()[["rate_low", "rate_high"]].to_numpy() for model in (near_one, scaled)]
    assert limits[1] == pytest.approx(limits[0], abs=0.005)


def test_heavy_rows_still_decide_the_rules(random):
    table = evidence.cases(1_000, NOISE, random).assign(w=np.resize([100, 1], 1_000))
    table["y"] = np.where(table["w"] > 1, table["x0"] > 0, table["x1"] > 0)
    assert learn(table, weight="w", max_conditions=1).network.root.columns == {"x0"}


def test_oversampling_still_moves_the_predictions(random):
    table = evidence.oversampled(evidence.cases(4_000, (0.005, 0.08), random), random).table
    assert (learn(table).predict(table) == (table["x0"] > 0.5)).mean() > 0.9


@pytest.mark.parametrize("ignore", [[], ["district"]])
def test_a_table_of_counts_is_its_rows_written_out(ignore, random):
    cells = pd.DataFrame(product(range(4), "abcd", range(4)), columns=["district", "car", "age"])
    sizes = random.integers(20, 900, len(cells))
    claims = random.binomial(sizes, np.where(cells["age"] == 0, 0.25, 0.1))
    counts = pd.concat([cells.assign(y=True, n=claims), cells.assign(y=False, n=sizes - claims)])
    rows = counts.iloc[np.repeat(np.arange(len(counts)), counts["n"])].drop(columns="n")
    model = learn(counts, weight="n", ignore=ignore)
    assert essence(model) == essence(learn(rows, ignore=ignore))
    assert model.network.root.columns == {"age"}
    assert 0.57 < model.summary.measures["auc"] < 0.65
    assert {rule.status for rule in model.evaluate(counts).rules} == {"held"}


@pytest.mark.parametrize("weights", [50, np.linspace(5.5, 50, 16)], ids=["whole", "fractional"])
def test_a_weighted_truth_table_keeps_its_rules(weights):
    table = pd.DataFrame(product([0, 1], repeat=4), columns=list("abcd")).assign(w=weights)
    table["y"] = ((table.a ^ table.b) | (table.c & table.d)) > 0
    assert (learn(table, weight="w").predict(table) == table["y"]).all()


@settings(max_examples=12)
@given(st.integers(0, 1000), st.sampled_from([2, 5, 1000]), st.sampled_from([0, 0.2]))
def test_whole_weights_equal_copies_in_any_order(seed, n_values, holdout):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.integers(n_values, size=(200, 3))).add_prefix("x")
    table["y"] = random.random(200) < np.where(table["x0"] < n_values / 2, 0.8, 0.3)
    weights = random.integers(0, 5, 200)
    copies = table.loc[table.index.repeat(weights)].sample(frac=1, random_state=0)
    weighted = learn(table.assign(w=weights), weight="w", holdout=holdout, effort=0.05)
    assert essence(weighted) == essence(learn(copies, holdout=holdout, effort=0.05))


def test_the_same_rows_give_the_same_holdout(random, tmp_path):
    table = evidence.cases(2_000, TRUE, random).round(1)
    table = table.astype({"y": "boolean"})
    chosen = table[table["age"] > 40]
    pd.concat([table[:1].assign(y=pd.NA, age=50), table]).to_csv(tmp_path / "t.csv", index=False)
    filtered = essence(learn(tmp_path / "t.csv", where="age > 40"))
    assert filtered == essence(learn(chosen)) == essence(learn(chosen[::-1]))


@pytest.mark.parametrize("seed", range(6))
def test_a_weak_rule_for_a_rare_outcome_is_found_on_every_seed(seed, random):
    table = evidence.cases(12_000, NOISE, random).assign(y=False)
    is_climbing = table["plan"] == "plan0"
    for rows, n_cases in ((table.index[is_climbing], 50), (table.index[~is_climbing], 22)):
        table.loc[random.choice(rows, n_cases, replace=False), "y"] = True
    assert learn(table, seed=seed, effort=1).network.root.columns == {"plan"}


def test_accuracy_has_one_meaning_under_costs(random):
    table = evidence.cases(5_000, (0.02, 0.2), random)
    model = learn(table, class_weight="balanced", holdout=0, ladder=True)
    [chosen] = [score for score in model.history.ladder if score.n_conditions == model.n_conditions]
    assert chosen.accuracy == pytest.approx(model.summary.measures["accuracy"], abs=0.02)
    assert chosen.accuracy < 0.8


@pytest.mark.parametrize(
    ("before", "now", "status"),
    [
        ((4, 26), (360, 1000), "cannot tell"),
        ((150, 1000), (160, 1000), "held"),
        ((150, 1000), (360, 1000), "shifted"),
        ((2, 10), (360, 1000), "too few rows"),
    ],
)
def test_a_rule_held_only_if_a_change_that_matters_is_ruled_out(before, now, status):
    counts = [[before[1] - before[0], before[0]], [700, 300]]
    root = Rule((), (Rule((Threshold("x", "<=", 1.0),)),))
    rules = model_of(root, [number("x")], counts, counts).summary.rules
    assert next(drift_tests(rules, [Proportion(*now), Proportion(300, 1000)], {})).status == status
