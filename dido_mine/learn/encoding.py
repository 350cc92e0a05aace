"""Rows and rules in the kernels' arrays, and the way back from a tree to rules.

Each cell becomes a code of one byte, identical rows are merged, and conditions become tests.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dido_mine.data.experiences import Experiences
from dido_mine.learn.kernels import layout
from dido_mine.learn.kernels.columns import bin_values
from dido_mine.learn.kernels.layout import ANY_VALUE, LEAF, MISSING, TOP, Record, Sample, Tree
from dido_mine.objectives.base import Loss
from dido_mine.rules.network import (
    MAX_LISTED,
    Categories,
    Condition,
    IsMissing,
    Label,
    Numbers,
    OneOf,
    Rows,
    Rule,
    Threshold,
)

type Codes = NDArray[np.uint8]

_NO_RULES = Rule()

N_COMMON = 32
"""So many categories get codes for being common, since they may matter in a conjunction."""
GOLDEN_RATIO = (1 + 5**0.5) / 2
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Bins:
    """An ordered column. A value's code is the first cut that it does not exceed."""

    cuts: Numbers
    complete: bool
    """Every two values are told apart."""

    @classmethod
    def of(cls, values: Numbers, distinct: Numbers, focus: Sequence[float]) -> tuple[Bins, Codes]:
        """Cut between all values or, if they are too many, most finely round those in `focus`."""
        n_gaps = len(distinct) - 1
        places = np.arange(n_gaps)
        if n_gaps > ANY_VALUE:
            near = _around(np.searchsorted(distinct, focus, side="right") - 1, n_gaps)
            # The other cuts are denser in the tails, where rare outcomes live.
            shares = (1 - np.cos(np.linspace(0, np.pi, ANY_VALUE - len(near)))) / 2
            places = np.union1d(near, (shares * (n_gaps - 1)).astype(np.intp))
        padded, codes = np.full(MISSING, np.inf), np.empty(len(values), np.uint8)
        padded[: len(places)] = distinct[places]
        bin_values(np.require(values, requirements=["C", "W"]), padded, codes)
        return cls(distinct[places], complete=n_gaps <= ANY_VALUE), codes

    @property
    def n_codes(self) -> int:
        return len(self.cuts) + 1

    def condition(self, column: str, test: Record, or_missing: bool) -> Threshold:
        value = float(self.cuts[test["cut"]])
        return Threshold(column, ">" if test["negated"] else "<=", value, or_missing)

    def fill(self, test: Record, condition: Threshold) -> None:
        test["cut"] = max(0, np.searchsorted(self.cuts, condition.cut, side="right") - 1)
        test["negated"] = condition.above


def _around(places: NDArray[np.intp], n_gaps: int) -> NDArray[np.intp]:
    """The places themselves and, with up to half the cuts, others at growing distances."""
    places = np.unique(places)[:ANY_VALUE]
    n_steps = max(0, ANY_VALUE // (4 * len(places) + 1) - 1)
    steps = np.geomspace(1, 2 * n_gaps / ANY_VALUE, n_steps).round().astype(np.intp)
    return np.unique(np.clip(places[:, None] + np.concatenate([[0], steps, -steps]), 0, n_gaps - 1))


@dataclass(frozen=True)
class CategoryCodes:
    """A nominal column. A value's code is its place in `labels`; the others share ANY_VALUE."""

    labels: tuple[Label, ...]
    n_values: int
    """All that the rows have, from which any list could have been chosen."""

    @classmethod
    def of(cls, seen: Experiences, name: str, theory: Rule) -> tuple[CategoryCodes, Codes]:
        """Code the theory's categories, the commonest, and those that stand out most from it."""
        values = seen.cases[name]
        assert isinstance(values, Categories)
        mass = np.bincount(values.codes + 1, seen.frequencies, len(values.labels) + 1)[1:]
        # Ties go by label, so that the order of the rows does not matter.
        by_label = np.array(
            sorted(np.flatnonzero(mass).tolist(), key=values.labels.__getitem__), int
        )
        common = by_label[np.argsort(-mass[by_label], kind="stable")]
        wanted = [*values.codes_of(theory.labels.get(name, ())), *common[:N_COMMON].tolist()]
        if len(common) > ANY_VALUE:
            common = common[np.argsort(-_deviances(values, seen, theory)[common], kind="stable")]
        named = list(dict.fromkeys([*wanted, *common[:ANY_VALUE].tolist()]))[:ANY_VALUE]
        codes = np.full(len(values.labels) + 1, ANY_VALUE, np.uint8)
        codes[named], codes[-1] = range(len(named)), MISSING
        return cls(tuple(values.labels[code] for code in named), len(common)), codes[values.codes]

    @property
    def complete(self) -> bool:
        return self.n_values <= len(self.labels)

    @property
    def n_codes(self) -> int:
        return len(self.labels)

    def condition(self, column: str, test: Record, or_missing: bool) -> OneOf:
        listed = {int(test["listed"]) >> 8 * place & 255 for place in range(test["n_listed"])}
        negated = bool(test["negated"])
        others = set(range(self.n_codes)) - listed
        if self.complete and 0 < len(others) < len(listed) + negated:
            listed, negated = others, not negated
        return OneOf(column, tuple(sorted(self.labels[c] for c in listed)), negated, or_missing)

    def fill(self, test: Record, condition: OneOf) -> None:
        listed = [code for code, label in enumerate(self.labels) if label in condition.labels]
        test["listed"] = packed(listed)
        test["n_listed"], test["negated"] = len(listed), condition.negated


def _deviances(values: Categories, seen: Experiences, theory: Rule) -> Numbers:
    """For each category, the log-likelihood that it would gain with rates of its own.

    It gets one set of rates in each rule, and each rate costs one nat.
    """
    rules, weights = theory.route(seen.cases, len(seen)), seen.weights

    def shares(keys: Rows) -> tuple[Any, Any]:
        """The share of each row's stratum among the rows with its key, and that share's weight."""
        places = np.unique(keys, return_inverse=True)[1]
        cells = np.unique(places * (seen.strata.max() + 1) + seen.strata, return_inverse=True)[1]
        alike, whole = (np.bincount(each, weights)[each] for each in (cells, places))
        return alike / whole, alike

    own, alike = shares(rules * (len(values.labels) + 1) + values.codes)
    # One drawn row may stand for hundreds, but it is no more evidence for that.
    gains = seen.frequencies * np.log(own / shares(rules)[0]) - weights / alike
    return np.bincount(values.codes + 1, gains, len(values.labels) + 1)[1:].astype(np.float64)


def packed(codes: Sequence[int]) -> int:
    """Category codes as a test lists them: a byte each, in one signed 64-bit number."""
    return int.from_bytes(bytes(codes).ljust(8, b"\0"), "little", signed=True)


@dataclass(frozen=True)
class Encoding:
    """The dictionary between the network's conditions and the kernels' tests."""

    names: list[str]
    scales: list[Any]
    columns: layout.Records
    extended: Sequence[int] = (0,)
    """The places of the given rules, or of the root, that the tree's branches lie beneath."""

    @property
    def coarse(self) -> set[str]:
        """The ordered columns that have more values than bins."""
        scales = zip(self.names, self.scales, strict=True)
        return {name for name, scale in scales if isinstance(scale, Bins) and not scale.complete}

    def condition(self, test: Record) -> Condition:
        column = test["column"]
        if not test["n_listed"] and test["cut"] == ANY_VALUE:
            return IsMissing(self.names[column], negated=not test["negated"])
        or_missing = bool(test["missing"] != test["negated"])
        return self.scales[column].condition(self.names[column], test, or_missing)

    def fill(self, test: Record, condition: Condition) -> None:
        test["column"] = column = self.names.index(condition.column)
        if isinstance(condition, IsMissing):
            test["cut"], test["negated"] = ANY_VALUE, not condition.negated
        else:
            self.scales[column].fill(test, condition)
            test["missing"] = condition.or_missing != test["negated"]


def to_codes(
    seen: Experiences, start: Rule, barred: Collection[str] = ()
) -> tuple[Encoding, Codes]:
    """The (columns, rows) codes, on scales in which the conditions of `start` can be said."""
    focus = defaultdict(list)
    for border in start.thresholds:
        focus[border.column].append(border.cut)

    names, scales, coded = [], [], []
    for name, values in seen.cases.items():
        if name in barred:
            continue
        scale, codes = (
            CategoryCodes.of(seen, name, start)
            if isinstance(values, Categories)
            else Bins.of(values, seen.distinct(name), focus[name])
        )
        if codes.min() < codes.max():
            names.append(name)
            scales.append(scale)
            coded.append(codes)
    columns = np.zeros(len(names), layout.COLUMN)
    for column, scale, codes in zip(columns, scales, coded, strict=True):
        column["n_codes"], column["nominal"] = scale.n_codes, isinstance(scale, CategoryCodes)
        column["has_missing"] = codes.max() == MISSING
        n_values = scale.n_values if isinstance(scale, CategoryCodes) else scale.n_codes
        lists = [math.comb(n_values, length) for length in range(1, MAX_LISTED + 1)]
        choices = [2 if column["nominal"] else scale.n_codes, *lists]
        column["lengths"] = np.log(np.maximum(2, np.array(choices, float)) * len(names))

    matrix = np.array(coded, np.uint8).reshape(len(names), len(seen))
    return Encoding(names, scales, columns), matrix


def encode(
    seen: Experiences, loss: Loss, start: Rule, barred: Collection[str] = ()
) -> tuple[Encoding, Sample]:
    """Given rules need not fit the tests of a node, so one more code says which takes each row."""
    encoding, codes = to_codes(seen, start, barred)
    if start.given.exceptions:
        places, branches = np.unique(start.given.route(seen.cases, len(seen)), return_inverse=True)
        encoding = replace(encoding, extended=places.tolist())
        codes = np.vstack([codes, branches.astype(np.uint8)])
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
    codes: Codes, rows: Rows, strata: Rows, weights: Numbers, columns: layout.Records, loss: Loss
) -> Sample:
    """Lay rows, which come sorted by stratum, into words."""
    sizes = np.bincount(strata)
    n_words = -(-sizes // 64)
    padding = np.cumsum(64 * n_words - sizes) - (64 * n_words - sizes)
    slots = np.arange(len(rows)) + padding[strata]
    source, laid = np.zeros(64 * n_words.sum(), np.intp), np.zeros(64 * n_words.sum())
    source[slots], laid[slots] = rows, weights

    words, by_word = np.zeros(n_words.sum(), layout.WORD), laid.reshape(-1, 64)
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
    packed = pack(sample.codes, rows, strata, sample.weights[rows], sample.columns, sample.loss)
    return packed._replace(goal=sample.goal)


def _bits(flags: Any) -> Any:
    return np.packbits(flags, axis=1, bitorder="little").view("<i8")[:, 0]


def blank_tree(n_nodes: int, n_strata: int) -> Tree:
    nodes = np.zeros(n_nodes, layout.NODE)
    nodes["match"] = nodes["fail"] = LEAF
    nodes["match"][layout.ANCHOR] = TOP
    tests = np.zeros((n_nodes, layout.MAX_TESTS), layout.TEST)
    return Tree(nodes, tests, np.zeros((n_nodes, n_strata)))


def to_tree(root: Rule, encoding: Encoding, n_strata: int) -> Tree:
    tree, extensions = blank_tree(2 * root.n_rules, n_strata), list(root.extensions())
    pending, last, n_nodes = [], TOP, 2
    for branch, place in enumerate(encoding.extended[:-1]):
        node, test = tree.nodes[last], tree.tests[last, 0]
        node["match"], node["fail"], node["n_tests"], node["is_given"] = n_nodes, n_nodes + 1, 1, 1
        test["column"], test["cut"] = len(encoding.names), branch
        pending.append((extensions[place], n_nodes))
        last, n_nodes = n_nodes + 1, n_nodes + 2
    pending.append((extensions[encoding.extended[-1]], last))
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
    while tree.nodes[last]["fail"] != LEAF:
        last = tree.nodes[last]["fail"]
    tree.nodes[last]["is_last"] = True
    return tree


def to_rule(tree: Tree, encoding: Encoding, given: Rule = _NO_RULES) -> Rule:
    """The tree as rules. Except in a list, a lone test takes its shallower side."""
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
            if len(tests) == 1 and bulk[0] > bulk[1] and not given.is_list:
                tests["negated"], match, fail = ~tests["negated"], fail, match
            conditions = tuple(map(encoding.condition, np.sort(tests, order=["column", "cut"])))
            found.append(Rule(conditions, exceptions(match)))
            index = fail
        return tuple(found)

    extensions, index = [Rule()] * given.n_rules, TOP
    for place in encoding.extended[:-1]:
        extensions[place], index = Rule((), exceptions(nodes[index]["match"])), nodes[index]["fail"]
    extensions[encoding.extended[-1]] = Rule((), exceptions(index))
    return given.extended(iter(extensions))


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
