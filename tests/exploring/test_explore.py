"""`explore`, as a user meets it."""

from enum import Enum

import numpy as np
import pandas as pd
import pytest

from dido_mine import DidoError, Domain, explore
from dido_mine.exploration import worlds

TOYS = pd.DataFrame({"colour": ["red", "green", "blue"] * 4, "big": [True] * 6 + [False] * 6})


def kick(toy):
    return "rolls" if toy["colour"] == "red" else None


def mistakes(objects, operation):
    theory = explore(Domain(objects, {"try": operation}))
    truth = [operation(row) for row in objects.to_dict("records")]
    return sum(a != b for a, b in zip(theory.predict("try", objects), truth, strict=True))


def test_adventure_is_learned_exactly():
    world = worlds.adventure()
    theory = explore(world.domain)
    assert world.marks(theory).all()
    assert theory.stop == "every rule verified"
    assert theory.n_experiments < 300


@pytest.fixture(scope="module")
def parcels():
    random, n = np.random.default_rng(0), 400
    return pd.DataFrame(
        {
            "kg": random.integers(1, 60, n) / 2,
            "fragile": random.random(n) < 0.5,
            "sent": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(60, size=n), "D"),
            "zone": random.choice(np.array(["north", "south", None]), n),
            "value": np.where(random.random(n) < 0.2, np.nan, random.integers(9, size=n)),
        }
    )


LAWS = {
    "number": lambda row: row["kg"] > 20,
    "range": lambda row: 10 < row["kg"] <= 20,
    "boolean and number": lambda row: row["fragile"] and row["kg"] > 12,
    "time": lambda row: row["sent"] >= pd.Timestamp("2020-02-10"),
    "missing text": lambda row: pd.isna(row["zone"]),
    "missing number": lambda row: pd.isna(row["value"]) or row["value"] > 6,
}


@pytest.mark.parametrize("kind", LAWS)
def test_each_kind_of_attribute(kind, parcels):
    assert mistakes(parcels, lambda row: "surcharge" if LAWS[kind](row) else None) == 0


def test_a_threshold_among_a_million_objects():
    random = np.random.default_rng(0)
    objects = pd.DataFrame(random.random((1_000_000, 2)), columns=["load", "speed"])
    theory = explore(Domain(objects, {"run": lambda row: "fails" if row["load"] > 0.731 else None}))
    wrong = (theory.predict("run", objects) == "fails") != (objects["load"] > 0.731)
    assert theory.stop == "every rule verified"
    assert wrong.sum() <= 100


Side = Enum("Side", "LEFT RIGHT")


@pytest.mark.parametrize(
    "outcomes",
    [
        ((1, 2), (3, 4), ()),
        (Side.LEFT, Side.RIGHT, frozenset("a")),
        (1, "1", 2.5),
        (False, "", None),
        ("nothing", "None", None),
    ],
    ids=repr,
)
def test_outcomes_come_back_as_they_were_given(outcomes):
    by_colour = dict(zip(["red", "green", "blue"], outcomes, strict=True))
    assert mistakes(TOYS, lambda toy: by_colour[toy["colour"]]) == 0


def test_nan_is_nothing():
    theory = explore(Domain(TOYS, {"weigh": lambda toy: float("nan")}))
    assert set(theory.experiments["outcome"]) == {None}


@pytest.mark.parametrize("objects", [TOYS[:1], TOYS.set_index(TOYS.index[::-1] + 7)], ids=len)
def test_one_object_or_an_unusual_index(objects):
    assert mistakes(objects, kick) == 0


@pytest.mark.parametrize("failure", [RuntimeError, KeyboardInterrupt])
def test_a_broken_run_resumes_with_nothing_lost_or_repeated(failure):
    world, made, failures = worlds.adventure(), [], [failure]
    wave, objects = world.domain.operations["wave wand"], world.domain.objects

    def fragile(row):
        if len(made) == 25 and failures:
            raise failures.pop()
        made.append(dict(row))
        return wave(row)

    domain = Domain(objects, {"wave": fragile})
    with pytest.raises(failure, match="25 experiments so far"):
        explore(domain)
    kept = list(domain.record)
    theory = explore(domain, resume=True)

    rows = [experiment.row for experiment in theory.record]
    assert list(theory.record[:25]) == kept
    assert objects.iloc[rows].to_dict("records") == made
    # An object is tried again only to see whether its rule still holds.
    assert len(set(rows[:25]) & set(rows[25:])) <= theory.models["wave"].network.root.n_rules
    assert (theory.predict("wave", objects) == world.truth["wave wand"]).all()


def test_the_cap_holds_and_can_be_raised():
    domain = worlds.adventure().domain
    first = explore(domain, max_experiments=10)
    assert (first.n_experiments, first.stop) == (10, "experiment budget spent")
    second = explore(domain, max_experiments=15, resume=True)
    assert (second.n_experiments, second.record[:10]) == (15, first.record)
    assert explore(domain, max_experiments=5).n_experiments == 5


def test_the_seed_alone_decides_the_record():
    domain, seen = worlds.adventure().domain, []
    record = explore(domain, seed=1, max_experiments=30).record
    assert explore(domain, seed=1, max_experiments=30, watch=seen.append).record == record
    assert explore(domain, seed=2, max_experiments=30).record != record
    assert [theory.record for theory in seen] == [record[:n] for n in range(30)]


def test_it_halts_under_noise():
    world = worlds.noisy(noise=0.15)
    theory = explore(world.domain)
    assert theory.stop == "every rule verified"
    assert world.marks(theory).all()


def test_a_changed_rule_is_relearned():
    world = worlds.changing(at=20)
    theory = explore(world.domain)
    assert world.has_changed
    assert world.marks(theory).all()


@pytest.mark.parametrize(
    ("objects", "operations", "message"),
    [
        ([{"a": 1}], {"kick": kick}, "pandas DataFrame"),
        (TOYS[:0], {"kick": kick}, "a row for each"),
        (TOYS, [kick], "must be a mapping"),
        (TOYS, {}, "must be a mapping"),
        (TOYS, {"kick": 3}, "'kick' must be a function"),
        (TOYS, {"kick": lambda toy: [1]}, "'kick' gave a list"),
        (TOYS[["big", "big"]], {"kick": kick}, "Two columns are named 'big'"),
    ],
)
def test_a_bad_domain_is_explained(objects, operations, message):
    with pytest.raises(DidoError, match=message):
        explore(Domain(objects, operations))


@pytest.mark.parametrize(
    "setting", [{"method": "best"}, {"sampling": "all"}, {"seed": -1}, {"max_experiments": 0}]
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(DidoError, match=f"`{next(iter(setting))}` cannot be"):
        explore(Domain(TOYS, {"kick": kick}), **setting)


def test_a_foreign_record_and_an_unknown_operation_are_refused():
    theory = explore(Domain(TOYS, {"kick": kick}))
    with pytest.raises(DidoError, match="Did you mean 'kick'"):
        theory.predict("kik", TOYS)
    with pytest.raises(DidoError, match="this domain lacks"):
        explore(Domain(TOYS, {"throw": kick}, list(theory.record)), resume=True)
