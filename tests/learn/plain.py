"""Slow twins of the kernels, and awkward rows to compare them on."""

import math

import numpy as np

from dido_mine.data.experiences import Experiences
from dido_mine.learn.annealing import Acceptance, Chain
from dido_mine.learn.encoding import blank_tree, encode
from dido_mine.learn.kernels.layout import LEAF, MISSING, TOP
from dido_mine.learn.kernels.tree import RULE_LENGTH
from dido_mine.objectives.classes import ClassLoss
from dido_mine.rules.network import Categories, Rule


def awkward_rows(seed, n_rows=1500, n_outcomes=3):
    """Every kind of column, with gaps, infinities and weights both even and uneven."""
    random = np.random.default_rng(seed)

    def gappy(values):
        return np.where(random.random(n_rows) < 0.15, np.nan, values)

    def categories(n_labels):
        codes = random.integers(-1, n_labels, n_rows).astype(np.int32)
        return Categories(codes, tuple(f"c{code}" for code in range(n_labels)))

    cases = {
        "fine": gappy(random.normal(size=n_rows)),
        "whole": random.integers(6, size=n_rows) * 1.0,
        "endless": gappy(random.choice([-np.inf, -1e300, 0.0, 1e-300, 2.5, np.inf], n_rows)),
        "when": gappy(random.integers(-(10**15), 10**15, n_rows)),
        "empty": np.full(n_rows, np.nan),
        "few": categories(5),
        "many": categories(400),
    }
    weights = np.where(random.random(n_rows) < 0.7, 1.0, random.uniform(0.1, 9, n_rows))
    outcomes = random.integers(n_outcomes, size=n_rows)
    return Experiences(cases, outcomes, weights, np.ones(n_rows), frozenset({"when"}))


def new_chain(seen, seed):
    n_outcomes = seen.strata.max() + 1
    encoding, sample = encode(seen, ClassLoss(np.linspace(1, 0.3, n_outcomes)), Rule())
    return encoding, Chain(sample, blank_tree(2, n_outcomes), seed)


def hot(max_size):
    """Settings under which nearly every move is accepted."""
    return Acceptance(penalty=1e3, temperature=1e9, max_size=max_size)


def passes(codes, test):
    values = codes[test["column"]]
    if test["n_listed"]:
        listed = int(test["listed"]).to_bytes(8, "little", signed=True)[: test["n_listed"]]
        found = np.isin(values, list(listed))
    else:
        found = values <= test["cut"]
    return np.where(values == MISSING, test["missing"], found) != test["negated"]


def own_tests(tree, node):
    return tree.tests[node, : tree.nodes[node]["n_tests"]]


def matches(codes, tree, node):
    return np.all([passes(codes, test) for test in own_tests(tree, node)], axis=0)


def leaves_of(codes, tree, node=TOP):
    match, fail = tree.nodes[node]["match"], tree.nodes[node]["fail"]
    if match == LEAF:
        return np.full(codes.shape[1], node)
    inside, outside = leaves_of(codes, tree, match), leaves_of(codes, tree, fail)
    return np.where(matches(codes, tree, node), inside, outside)


def counts_of(sample, tree):
    counts = np.zeros_like(tree.counts)
    outcomes = sample.words["stratum"].repeat(64)
    np.add.at(counts, (leaves_of(sample.codes, tree), outcomes), sample.weights)
    return counts


def loss_of(counts, costs):
    log_loss = -sum(count * math.log(count / counts.sum()) for count in counts if count)
    errors = (counts * costs).sum() - np.linalg.norm(counts * costs, 4)
    return log_loss + max(0, np.count_nonzero(counts) - 1) + errors


def measures_of(columns, tree, node=TOP):
    """The size, longest path and cost of a subtree."""
    if tree.nodes[node]["match"] == LEAF:
        return 0, 0, 0.0
    match, fail = (measures_of(columns, tree, tree.nodes[node][side]) for side in ("match", "fail"))
    tests = own_tests(tree, node)
    length = RULE_LENGTH + columns["lengths"][tests["column"], tests["n_listed"]].sum()
    return (
        len(tests) + match[0] + fail[0],
        max(match[1] + len(tests), fail[1]),
        length + match[2] + fail[2],
    )
