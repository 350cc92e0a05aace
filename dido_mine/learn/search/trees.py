"""Between the network's rules and the kernels' binary trees."""

import numpy as np

from dido_mine.learn.kernels import layout
from dido_mine.learn.kernels.layout import ANCHOR, LEAF, TOP, Tree
from dido_mine.learn.search.encoding import Encoding
from dido_mine.rules.conditions import Rows
from dido_mine.rules.network import Rule


def blank_tree(n_nodes: int, n_outcomes: int) -> Tree:
    nodes = np.zeros(n_nodes, layout.NODE)
    nodes["match"] = nodes["fail"] = LEAF
    nodes["match"][ANCHOR] = TOP
    tests = np.zeros((n_nodes, layout.MAX_TESTS), layout.TEST)
    return Tree(nodes, tests, np.zeros((n_nodes, n_outcomes)))


def to_tree(root: Rule, encoding: Encoding, n_outcomes: int) -> Tree:
    tree = blank_tree(2 * root.n_rules, n_outcomes)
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
