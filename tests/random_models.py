"""Seeded random networks over awkward columns, with rows that sit on their edges."""

import random
from dataclasses import replace
from datetime import datetime, timedelta
from math import inf, nextafter

import numpy as np
import pandas as pd

from dido_mine import Model
from dido_mine.metrics.moments import N_SUMS, Origin
from dido_mine.objectives.means import Differences, Means
from dido_mine.rules.network import IsMissing, Network, OneOf, Rule, Threshold
from dido_mine.rules.schema import Column, Versus
from handmade import model_of, number, text

NUMBERS = [-1e300, -2.5, 0.0, 1.2345678e-6, 0.1, 0.1 + 0.2, 7.0, 2.0**53]
TIMES = [datetime(1969, 7, 20), datetime(2024, 2, 29), datetime(2024, 2, 29, 12, 30, 0, 250)]
WORDS = [
    "a",
    "A",
    "a,a",
    "it's",
    'say "x"',
    "back\\slash",
    "x AND y",
    "1",
    "日本",
    "\x1b[2J",
    "a\nb",
]
CHOICES = {
    number("Sepal Length"): NUMBERS,
    number('flag=False"; --'): NUMBERS,
    text("select"): WORDS,
    text("a.b [1]"): WORDS[:3],
    Column("when", "time", nominal=False): TIMES,
    Column("is it", "boolean", nominal=True): [False, True],
    Column("code", "number", nominal=True): [-1, 2, 30],
}
OUTCOMES = [("No", "Yes"), (False, True), (-1, 0, 7), ("YES", "it's", "yes")]


def random_model(seed):
    rng = random.Random(seed)
    root = Rule((), _exceptions(rng, depth=3))
    outcomes = rng.choice(OUTCOMES)
    learned, held_out = (
        [[rng.randint(least, most) for _ in outcomes] for _ in root.walk()]
        for least, most in ((1, 50), (0, 2))
    )
    costs = rng.choice([None, tuple(rng.uniform(0.5, 2) for _ in outcomes)])
    return model_of(root, CHOICES, learned, held_out, outcomes, costs)


def random_averages(seed):
    """The same rules for a mean, a rate or a difference."""
    model, random = random_model(seed), np.random.default_rng(seed)
    origin, versus = (
        Origin(float(random.normal() * 10.0 ** random.integers(-6, 9)), (-1, 1), -1e30),
        None,
    )
    objective = Means(replace(origin, has_exposure=seed % 3 == 1))
    if seed % 3 == 2:
        objective, versus = Differences(origin), Versus(text("arm"), "old", ("new",))
    sums = random.uniform(1, 50, (model.network.root.n_rules, N_SUMS * (2 if versus else 1)))
    schema = replace(model.schema, target=number("cost"), versus=versus)
    return Model(schema, objective, Network(model.network.root, sums, 0 * sums), model.history)


def random_rows(seed, n_rows=150):
    """Missing values, unseen categories, and values on and beside every threshold."""
    rng = random.Random(seed)
    columns = {}
    for column, known in CHOICES.items():
        if column.nominal:
            unseen, dtype = {
                "text": (["unseen"], "str"),
                "number": ([99], "Int64"),
                "boolean": ([], "boolean"),
            }[column.kind]
        elif column.kind == "time":
            unseen, dtype = [time - timedelta(microseconds=1) for time in known], "datetime64[us]"
        else:
            unseen, dtype = [nextafter(x, way) for x in known for way in (-inf, inf)], "float64"
        values = [None if rng.random() < 0.2 else rng.choice(known + unseen) for _ in range(n_rows)]
        columns[column.name] = pd.Series(values, dtype=dtype)
    return pd.DataFrame(columns)


def _exceptions(rng, depth):
    return tuple(
        Rule(tuple(_condition(rng) for _ in range(rng.randint(1, 2))), _exceptions(rng, depth - 1))
        for _ in range(rng.randint(0, depth))
    )


def _condition(rng):
    column, known = rng.choice(list(CHOICES.items()))
    negated, or_missing = rng.random() < 0.5, rng.random() < 0.4
    if rng.random() < 0.15:
        return IsMissing(column.name, negated)
    if column.nominal:
        labels = rng.sample(known, rng.randint(1, min(8, len(known))))
        return OneOf(column.name, tuple(labels), negated, or_missing)
    comparison = rng.choice(["<", ">="] if column.kind == "time" else ["<=", ">"])
    return Threshold(column.name, comparison, rng.choice(known), or_missing)
