"""One chain of the search: a tree in the kernels' arrays, which moves keep changing."""

import numpy as np

from dido_mine.learn.encoding import Encoding, regroup
from dido_mine.learn.kernels import layout
from dido_mine.learn.kernels.layout import ANCHOR, LEAF, Sample, Scratch, Tree
from dido_mine.learn.kernels.sets import locate
from dido_mine.learn.kernels.sweep import anneal
from dido_mine.network.rules import Rule

TOP = 1
DEEPEST = layout.MOST_NESTED + 8
"""Room for the deepest tree, and for the sets that one move needs."""


def blank_tree(n_nodes: int, n_outcomes: int) -> Tree:
    nodes = np.zeros(n_nodes, layout.NODE)
    nodes["match"] = nodes["fail"] = LEAF
    nodes["match"][ANCHOR] = TOP
    tests = np.zeros((n_nodes, layout.MOST_TESTS), layout.TEST)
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
    """The tree as rules. A lone test is turned so that its smaller side is the exception."""
    nodes, rows = tree.nodes, tree.counts.sum(axis=1)

    def exceptions(index: int) -> tuple[Rule, ...]:
        found = []
        while nodes[index]["match"] != LEAF:
            match, fail = nodes[index]["match"], nodes[index]["fail"]
            tests = tree.tests[index, : nodes[index]["n_tests"]].copy()
            bulk = [(nodes[i]["size"], rows[i] * (nodes[i]["match"] == LEAF)) for i in (match, fail)]
            if len(tests) == 1 and bulk[0] > bulk[1]:
                tests["negated"], match, fail = ~tests["negated"], fail, match
            conditions = tuple(map(encoding.condition, np.sort(tests, order=["column", "cut"])))
            found.append(Rule(conditions, exceptions(match)))
            index = fail
        return tuple(found)

    return Rule((), exceptions(TOP))


class Chain:
    def __init__(self, sample: Sample, tree: Tree, seed: int) -> None:
        self.sample = sample
        self.states = np.zeros(1, layout.STATE)
        self.state = self.states[0]
        self.state["random"] = seed
        self.adopt(tree)

    def adopt(self, tree: Tree) -> None:
        """Go on from a copy of `tree`, with room for it to grow."""
        n_nodes, n_outcomes = tree.counts.shape
        room = 16 * n_nodes + 256
        self.tree = blank_tree(room, n_outcomes)
        for target, source in zip(self.tree, tree, strict=True):
            target[:n_nodes] = source
        self.state["n_nodes"] = n_nodes
        self.scratch = Scratch(
            parts=np.empty(2 * DEEPEST * len(self.sample.words), layout.PART),
            trial=np.empty((room, n_outcomes)),
            touched=np.empty(room, np.int64),
            pouring=np.empty(DEEPEST, layout.PLACE),
            visiting=np.empty(DEEPEST, layout.PLACE),
        )

    def snapshot(self) -> Tree:
        return Tree(*(array[: self.state["n_nodes"]].copy() for array in self.tree))

    def run(self, work: float) -> None:
        """Anneal at the state's price and temperature. With no work, just count the leaves."""
        while True:
            self.tree.counts[: self.state["n_nodes"]] = 0
            anneal(self.sample, self.tree, self.scratch, self.states, int(work))
            if 8 * self.state["n_nodes"] > len(self.tree.nodes):
                self.adopt(self.snapshot())
            work -= self.state["work"]
            if work <= 0:
                return

    def regroup(self) -> None:
        places = np.empty(len(self.sample.weights), np.int64)
        locate(self.sample, self.tree, places)
        self.sample = regroup(self.sample, places)

    @property
    def size(self) -> int:
        return int(self.state["size"])

    @property
    def cost(self) -> float:
        return float(self.tree.nodes[TOP]["cost"])

    @property
    def leaves(self) -> np.ndarray:
        return np.flatnonzero(self.tree.nodes["match"][: self.state["n_nodes"]] == LEAF)

    @property
    def loss(self) -> float:
        return float(self.tree.nodes["loss"][self.leaves].sum())
