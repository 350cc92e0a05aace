"""Rows and rules in the kernels' arrays, and the way back from a tree to rules."""

from typing import Any

import numpy as np

from dido_mine.data.experiences import Experiences
from dido_mine.learn.binning import Codes, Encoding, to_codes
from dido_mine.learn.kernels import layout
from dido_mine.learn.kernels.layout import ANCHOR, LEAF, TOP, WORD, Records, Sample, Tree
from dido_mine.objectives.base import Loss
from dido_mine.rules.conditions import Numbers, Rows
from dido_mine.rules.network import Rule

GOLDEN_RATIO = (1 + 5**0.5) / 2
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def encode(seen: Experiences, loss: Loss, start: Rule) -> tuple[Encoding, Sample]:
    encoding, codes = to_codes(seen, start)
    rows, weights = _merge_copies(codes, seen)
    return encoding, pack(codes, rows, seen.strata[rows], weights, encoding.columns, loss)


def _merge_copies(codes: Codes, seen: Experiences) -> tuple[Rows, Numbers]:
    """One row of each kind with their summed weight, in an order that ignores the source's."""
    hashes = seen.strata.astype(np.uint64)
    for column in codes:
        hashes *= HASH_MULTIPLIER
        hashes ^= hashes >> np.uint64(32)
        hashes += column
    _, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    weights = np.bincount(inverse, seen.weights).astype(np.float64)
    order = np.lexsort((weights, seen.strata[first]))
    return first[order], weights[order]


def pack(
    codes: Codes, rows: Rows, strata: Rows, weights: Numbers, columns: Records, loss: Loss
) -> Sample:
    """Lay rows, which come sorted by stratum, into words."""
    sizes = np.bincount(strata)
    n_words = -(-sizes // 64)
    padding = np.cumsum(64 * n_words - sizes) - (64 * n_words - sizes)
    slots = np.arange(len(rows)) + padding[strata]
    source, laid = np.zeros(64 * n_words.sum(), np.intp), np.zeros(64 * n_words.sum())
    source[slots], laid[slots] = rows, weights

    words, by_word = np.zeros(n_words.sum(), WORD), laid.reshape(-1, 64)
    words["stratum"] = np.repeat(np.arange(len(sizes)), n_words)
    words["weight"] = by_word[:, 0]
    words["rows"] = _bits(by_word > 0)
    words["uneven"] = _bits(by_word != by_word[:, :1])
    scattered = np.argsort(np.arange(len(words)) * GOLDEN_RATIO % 1)
    return Sample(codes.take(source, axis=1), words, scattered, laid, columns, loss)


def regrouped(sample: Sample, places: Rows) -> Sample:
    """Put rows that share a place side by side, so that a small rule's rows fill few words."""
    rows = np.flatnonzero(sample.weights)
    strata = sample.words["stratum"][rows // 64]
    rows = rows[np.argsort(strata << 32 | places[rows], kind="stable")]
    return pack(sample.codes, rows, strata, sample.weights[rows], sample.columns, sample.loss)


def _bits(flags: Any) -> Any:
    return np.packbits(flags, axis=1, bitorder="little").view("<i8")[:, 0]


def blank_tree(n_nodes: int, n_strata: int) -> Tree:
    nodes = np.zeros(n_nodes, layout.NODE)
    nodes["match"] = nodes["fail"] = LEAF
    nodes["match"][ANCHOR] = TOP
    tests = np.zeros((n_nodes, layout.MAX_TESTS), layout.TEST)
    return Tree(nodes, tests, np.zeros((n_nodes, n_strata)))


def to_tree(root: Rule, encoding: Encoding, n_strata: int) -> Tree:
    tree = blank_tree(2 * root.n_rules, n_strata)
    pending, n_nodes = [(root, TOP)], 2
    while pending:
        rule, index = pending.pop()
        for exception in rule.exceptions:
            node = tree.nodes[index]
            node["match"], node["fail"] = n_nodes, n_nodes + 1
            node["n_tests"] = len(exception.conditions)
            for test, condition in zip(tree.tests[index], exception.conditions, strict=False):
                encoding.fill(test, condition)
            pending.append((exception, n_nodes))
            index, n_nodes = n_nodes + 1, n_nodes + 2
    return tree


def to_rule(tree: Tree, encoding: Encoding) -> Rule:
    """The tree as rules. A lone test is turned so that its shallower side is the exception."""
    nodes, rows = tree.nodes, tree.counts.sum(axis=1)

    def exceptions(index: int) -> tuple[Rule, ...]:
        found = []
        while nodes[index]["match"] != LEAF:
            match, fail = nodes[index]["match"], nodes[index]["fail"]
            tests = tree.tests[index, : nodes[index]["n_tests"]].copy()
            bulk = [
                (nodes[i]["depth"], nodes[i]["size"], rows[i] * (nodes[i]["match"] == LEAF))
                for i in (match, fail)
            ]
            if len(tests) == 1 and bulk[0] > bulk[1]:
                tests["negated"], match, fail = ~tests["negated"], fail, match
            conditions = tuple(map(encoding.condition, np.sort(tests, order=["column", "cut"])))
            found.append(Rule(conditions, exceptions(match)))
            index = fail
        return tuple(found)

    return Rule((), exceptions(TOP))


def enlarged(tree: Tree, n_nodes: int) -> Tree:
    larger = blank_tree(n_nodes, tree.counts.shape[1])
    for target, source in zip(larger, tree, strict=True):
        target[: len(source)] = source
    return larger


def left_to_right(tree: Tree) -> Rows:
    """For each node of a compact tree, a number that rises from its first leaf to its last."""
    places = [0] * len(tree.nodes)
    match, fail, size = (tree.nodes[field].tolist() for field in ("match", "fail", "size"))
    for node in range(TOP, len(places)):
        if match[node] != LEAF:
            places[match[node]] = places[node]
            places[fail[node]] = places[node] + size[match[node]] + 1
    return np.array(places)
