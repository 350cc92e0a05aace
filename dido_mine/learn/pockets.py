"""Conjectures about small pockets, which no single column shows and random moves seldom hit."""

from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

import numpy as np

from dido_mine.learn.annealing import Chain
from dido_mine.learn.encoding import Codes, enlarged, packed
from dido_mine.learn.kernels.columns import GROUPS, extreme_cells
from dido_mine.learn.kernels.layout import ANY_VALUE, MISSING, Sample, Tree
from dido_mine.learn.settings import Task
from dido_mine.rules.network import MAX_LISTED, Mask, Numbers, Rows

Test = tuple[int, int, int, int, bool, bool]
"""The fields of `layout.TEST`."""


class Pocket(NamedTuple):
    tests: list[Test]
    leaf: int
    """Where most of its surprise lies."""


def suspected_pockets(chain: Chain, task: Task) -> list[Pocket]:
    """Conjunctions for the cells, of pairs of columns, in which residuals stand out most."""
    sample, n_strata = chain.sample, len(task.objective.strata)
    counts = chain.tree.counts[:, :n_strata]
    sizes = np.maximum(counts.sum(axis=1), 1e-9)
    means = ((c, counts @ c / sizes) for c in task.objective.contrasts(counts, task.random))
    uncertain = (pair for pair in means if (pair[1] % 1 > 1e-9).any())
    if not (contrasts := list(islice(uncertain, task.settings.pocket_contrasts))):
        return []
    leaves, strata = chain.locate(), sample.words["stratum"].repeat(64)
    weights, strata = sample.weights * (strata < n_strata), strata % n_strata
    grid = _Grid(sample, task)

    def scan(contrast: Numbers, mean: Numbers) -> list[Pocket]:
        residuals = weights * (contrast[strata] - mean[leaves])
        squares, rows = (np.bincount(leaves, w, len(mean)) for w in (residuals**2, weights))
        variance = squares / rows.clip(1e-9)
        # A pocket stands out most where its leaf varies little, and has the most room to differ.
        room = np.where(mean < 0.5, 1 - mean, -mean)
        scale = room / (variance + squares.sum() / rows.sum() / 4 + 1e-100)
        scores = residuals * scale[leaves]
        moments = np.column_stack([scores, weights * (variance * scale**2)[leaves]])
        return [
            Pocket(tests, int(np.bincount(leaves[inside], scores[inside], 1).argmax()))
            for tests, inside in grid.extremes(moments)
            if tests
        ]

    with ThreadPoolExecutor(2) as pool:
        scans = pool.map(scan, *zip(*contrasts, strict=True))
        return [pocket for found in scans for pocket in found]


def with_rule(tree: Tree, tests: list[Test], node: int) -> Tree:
    """A copy of the tree with one more rule, just ahead of `node`, whose place it takes."""
    moved = len(tree.nodes)
    tree = enlarged(tree, moved + 2)
    for array in tree:
        array[moved] = array[node]
    rule = tree.nodes[node]
    rule["match"], rule["fail"], rule["n_tests"] = moved + 1, moved, len(tests)
    rule["is_last"] = False
    tree.tests[node, : len(tests)] = tests
    return tree


class _Grid:
    """A sample with each column cut into a few groups."""

    def __init__(self, sample: Sample, task: Task) -> None:
        self._sample, self._n_cells = sample, task.settings.pocket_cells
        columns = list(zip(sample.codes, sample.columns["nominal"], strict=False))
        self._maps = [_grouping(codes, nominal) for codes, nominal in columns]
        self._groups = np.array(list(map(np.take, self._maps, sample.codes, strict=False)))
        pairs = task.random.permutation(np.column_stack(np.triu_indices(len(columns))))
        self._pairs = pairs[: 1 + task.settings.pocket_reads // (len(sample.weights) + 10_000)]

    def extremes(self, rows: Numbers) -> list[tuple[list[Test], Mask]]:
        """The most extreme cells of two columns, with their rows, and tests narrowed by a third."""
        groups, found = self._groups, []
        singles = np.arange(len(groups)).repeat(2).reshape(-1, 2)
        for cell in _extremes(groups, rows, self._pairs, self._n_cells):
            inside = np.all([groups[column] == group for column, group in cell.items()], axis=0)
            [third] = _extremes(groups.compress(inside, axis=1), rows[inside], singles, 1)
            wanted = {c: np.flatnonzero(self._maps[c] == g) for c, g in (third | cell).items()}
            tests = [t for c, codes in wanted.items() for t in _tests(self._sample, c, codes)]
            found.append((tests, inside))
        return found


def _extremes(groups: Codes, rows: Numbers, pairs: Rows, n_cells: int) -> list[dict[int, int]]:
    """Cells of different pairs, each as the group that it takes of each column."""
    found = np.zeros((len(pairs), 2))
    extreme_cells(groups, rows, pairs, np.empty((GROUPS * GROUPS, 2)), found)
    return [
        dict(zip(pairs[pair].tolist(), divmod(int(found[pair, 1]), GROUPS), strict=True))
        for pair in np.argsort(-found[:, 0], kind="stable")[:n_cells]
    ]


def _grouping(codes: Codes, nominal: bool) -> Codes:
    """A group for each code: runs of about equal size, or categories dealt out in turn."""
    if nominal:
        return (np.arange(MISSING + 1) % GROUPS).astype(np.uint8)
    counts = np.bincount(codes, minlength=MISSING + 1)
    middles = (np.cumsum(counts) - counts / 2) / len(codes)
    return np.minimum(middles * GROUPS, GROUPS - 1).astype(np.uint8)


def _tests(sample: Sample, column: int, wanted: Rows) -> list[Test]:
    """Tests that take about the `wanted` codes. The search will correct them."""
    n_codes, safe, risky = sample.columns[column][["n_codes", "safe", "risky"]]
    named = wanted[wanted < n_codes]
    if not len(named):
        return [(0, column, 0, ANY_VALUE, False, True)] if MISSING in wanted else []
    if sample.columns[column]["nominal"]:
        listed = named[:MAX_LISTED].tolist()
        is_allowed = safe not in listed or risky in listed
        return [(packed(listed), column, len(listed), 0, False, False)] * is_allowed
    low, high = int(named[0]), int(named[-1])
    above = [(0, column, 0, low - 1, True, True)] if low > 0 and risky >= safe else []
    below = [(0, column, 0, high, False, False)] if high < n_codes - 1 and risky <= safe else []
    return above + below
