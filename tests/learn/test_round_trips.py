"""Changing the form of a theory never changes how it divides the rows."""

import math
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

from dido_mine.learn.annealing import Acceptance, Chain
from dido_mine.learn.encoding import encode, to_rule, to_tree
from dido_mine.learn.rewording import reword, roundest_time, shortest_decimal
from dido_mine.objectives.classes import ClassLoss
from dido_mine.rules.network import EPOCH, MICROSECOND, Threshold
from learn import plain


def division(places):
    """For each row, the first row that shares its place."""
    _, first, inverse = np.unique(places, return_index=True, return_inverse=True)
    return first[inverse].tolist()


def division_by(root, seen):
    return division(root.route(seen.cases, len(seen)))


def random_trees(seed):
    """Rows, and trees grown at random on them, each with its rules."""
    seen = plain.awkward_rows(seed, n_rows=900)
    encoding, chain = plain.new_chain(seen, seed)
    for _ in range(6):
        chain.run(Acceptance(penalty=-0.3, temperature=1.0, max_size=40), 1e5)
        yield seen, chain, to_rule(chain.tree, encoding)


@pytest.mark.parametrize("seed", range(5))
def test_rules_hold_the_rows_that_the_trees_leaves_held(seed):
    for seen, chain, root in random_trees(seed):
        by_rule = np.bincount(root.route(seen.cases, len(seen)), seen.weights, root.n_rules)
        by_leaf = np.bincount(chain.locate(), chain.sample.weights)
        assert sorted(by_rule[by_rule > 0]) == pytest.approx(sorted(by_leaf[by_leaf > 0]))
        assert root.n_conditions == chain.size


@pytest.mark.parametrize("seed", range(5))
def test_rules_survive_a_trip_through_a_tree(seed):
    for seen, _, raw in random_trees(seed):
        root = reword(raw, seen)
        encoding, sample = encode(seen, ClassLoss(np.ones(3)), root)
        chain = Chain(sample, to_tree(root, encoding, 3), seed)
        assert division_by(to_rule(chain.tree, encoding), seen) == division_by(root, seen)


@pytest.mark.parametrize("seed", range(5))
def test_rewording_keeps_the_division_and_drops_empty_rules(seed):
    for seen, _, root in random_trees(seed):
        reworded = reword(root, seen)
        assert division_by(reworded, seen) == division_by(root, seen)
        assert len(set(division_by(reworded, seen))) == reworded.n_rules
        assert reworded.n_conditions <= root.n_conditions


def test_every_test_on_a_column_of_one_value_and_gaps_can_be_said():
    seen = plain.awkward_rows(0, n_rows=200)
    flag = np.where(seen.strata == 0, 1.0, np.nan)
    seen = replace(seen, cases={"flag": flag})
    encoding, chain = plain.new_chain(seen, seed=0)
    for _ in range(30):
        chain.run(Acceptance(penalty=1.0, temperature=0.1, max_size=4), 2e4)
        assert division_by(to_rule(chain.tree, encoding), seen) == division(np.isnan(flag))


@given(st.floats(allow_nan=False), st.floats(allow_nan=False))
@example(-math.inf, math.inf)
@example(-math.inf, math.nextafter(-math.inf, 0))
@example(math.nextafter(math.inf, 0), math.inf)
@example(0.1, math.nextafter(0.1, 1))
def test_a_decimal_lies_in_its_gap(first, second):
    assume(first != second)
    low, high = sorted([first, second])
    assert low <= shortest_decimal(low, high) < high


@given(st.integers(1, 99_999), st.integers(1, 3_000))
def test_no_decimal_in_the_gap_is_shorter(low, width):
    def digits(number):
        return len(f"{number:f}".replace(".", "").strip("0"))

    fewest = min(digits(number) for number in range(low, low + width))
    assert digits(shortest_decimal(low / 100, (low + width) / 100)) <= fewest


@given(st.datetimes(), st.datetimes())
@example(datetime(2020, 1, 1), datetime(2020, 1, 1, microsecond=1))
@example(datetime(1, 1, 1), datetime(9999, 12, 31))
@example(datetime(9999, 6, 1), datetime(9999, 12, 31))
def test_a_time_divides_its_gap(first, second):
    ends = np.sort([(time - EPOCH) / MICROSECOND for time in (first, second)])
    assume(ends[0] < ends[1])
    assert Threshold("when", "<", roundest_time(*ends)).matches(ends).tolist() == [True, False]


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        ("2019-11-03", "2020-02-07", "2020-01-01"),
        ("2020-02-11", "2020-03-02", "2020-03-01"),
        ("1960-02-11", "1960-02-12", "1960-02-12"),
        ("2020-02-11 08:10", "2020-02-11 09:20", "2020-02-11 09:00"),
    ],
)
def test_times_are_round(low, high, expected):
    ends = [(datetime.fromisoformat(end) - EPOCH) / MICROSECOND for end in (low, high)]
    assert roundest_time(*ends) == datetime.fromisoformat(expected)


def test_a_time_next_to_never_stays_near_the_real_ones():
    real, never = (
        float(np.datetime64(day, "us").astype(int)) for day in ("2024-03-05", "9999-12-31")
    )
    assert roundest_time(real, never).isoformat() == "2025-01-01T00:00:00"
    assert roundest_time(-np.inf, real).isoformat() == "2024-01-01T00:00:00"
