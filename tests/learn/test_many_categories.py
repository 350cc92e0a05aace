"""Any category can be named, and a column of random ones never is."""

import numpy as np
import pandas as pd
import pytest

from dido_mine import fit, load


def shops(codes, rates, **columns):
    random = np.random.default_rng(1)
    names, y = np.char.add("s", codes.astype(str)), random.random(len(codes)) < rates
    return pd.DataFrame({"shop": names, "x": random.random(len(codes)), "y": y, **columns})


def named(model):
    return {int(label[1:]) for label in model.network.root.labels["shop"]}


@pytest.mark.parametrize(("n_values", "max_rows"), [(500, None), (60_000, 20_000)])
def test_one_small_category_among_many(n_values, max_rows):
    codes = np.random.default_rng(0).integers(1, n_values, 100_000)
    codes[::1000] = 0
    assert named(fit(shops(codes, np.where(codes, 0.005, 1)), "y", max_rows=max_rows)) == {0}


def test_a_long_list_is_one_rule_and_a_condition_for_each_eight(tmp_path):
    codes = np.random.default_rng(0).integers(1_000, size=100_000)
    table = shops(codes, np.where(codes % 5, 0.1, 0.8))
    model = fit(table, "y", ladder=False)
    assert model.summary.measures["accuracy"] >= 0.86
    assert model.network.root.n_rules <= 3
    assert len(named(model)) / 8 <= model.n_conditions <= 32
    model.save(tmp_path / "m.json")
    assert (load(tmp_path / "m.json").apply(table) == model.apply(table)).all()


def test_values_that_repeat_only_after_the_first_rows_are_no_identifier():
    codes, days = np.tile(np.arange(5_000), 40), np.repeat(np.arange(40), 5_000)
    table = shops(codes, np.where(codes % 625, 0.01, 0.9), day=days, row_id=np.arange(200_000))
    model = fit(table, "y")
    assert named(model) == set(range(0, 5_000, 625))
    assert model.schema.notes == ("Left out: row_id (identifier).",)


@pytest.mark.parametrize(("rate", "max_rows"), [(0.3, None), (0.01, None), (0.01, 5_000)])
def test_random_categories_are_never_used(rate, max_rows):
    codes = np.random.default_rng(0).integers(5_000, size=30_000)
    assert fit(shops(codes, rate), "y", max_rows=max_rows).n_conditions == 0
