"""Conjectures about small pockets, which no single column shows and random moves seldom hit."""

import numpy as np
from numpy.typing import NDArray

from dido_mine.learn.chain import Chain
from dido_mine.learn.kernels.layout import ANCHOR, ANY_VALUE, MISSING, Sample, Tree
from dido_mine.learn.kernels.pairs import GROUPS, oddest_cell
from dido_mine.learn.trees import enlarged
from dido_mine.network.cases import Numbers, Rows
from dido_mine.network.conditions import MOST_LISTED

MOST_OUTCOMES = 3
MOST_CELLS_READ = 60_000_000

Test = tuple[int, int, int, int, bool, bool]
"""The fields of `layout.TEST`."""


def with_pockets(chain: Chain, random: np.random.Generator) -> Tree:
    """The chain's tree, led by a rule for the corner where each of a few outcomes is oddest."""
    sample, counts = chain.sample, chain.tree.counts
    tree, free = enlarged(chain.tree, len(counts) + 2 * MOST_OUTCOMES), len(counts)
    rates = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
    # The commonest outcome's residuals only mirror the others'.
    outcomes = np.argsort(-counts.sum(axis=0), kind="stable")[1:]
    uncertain = [k for k in random.permutation(outcomes) if (rates[:, k] % 1 > 1e-9).any()]
    if not uncertain:
        return tree

    leaves, happened = chain.locate(), sample.words["outcome"].repeat(64)
    corners = _Corners(sample)
    for outcome in uncertain[:MOST_OUTCOMES]:
        residuals = sample.weights * ((happened == outcome) - rates[leaves, outcome])
        spread = np.bincount(leaves, residuals**2) / np.bincount(leaves, sample.weights).clip(1e-9)
        sums = np.column_stack([residuals, sample.weights * spread[leaves]])
        if tests := corners.oddest(sums, random):
            node = tree.nodes[free]
            node["match"], node["fail"] = free + 1, tree.nodes[ANCHOR]["match"]
            node["n_tests"], tree.tests[free, : len(tests)] = len(tests), tests
            tree.nodes[ANCHOR]["match"] = free
            free += 2
    return tree


class _Corners:
    """A sample with each column cut into a few groups."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        columns = list(zip(sample.codes, sample.columns["nominal"], strict=True))
        self._maps = [_grouping(codes, nominal) for codes, nominal in columns]
        self._groups = np.array(list(map(np.take, self._maps, sample.codes)))

    def oddest(self, sums: Numbers, random: np.random.Generator) -> list[Test]:
        """The oddest cell of any two columns, then its oddest part by a third."""
        groups, cells = self._groups, np.empty((GROUPS * GROUPS, 2))
        pairs = random.permutation(np.column_stack(np.triu_indices(len(groups))))
        pairs = pairs[: 1 + MOST_CELLS_READ // (len(sums) + 10_000)]
        pair, cell = oddest_cell(groups, sums, pairs, cells)
        corner = dict(zip(pairs[pair].tolist(), divmod(cell, GROUPS), strict=True))

        inside = np.all([groups[column] == group for column, group in corner.items()], axis=0)
        singles = np.arange(len(groups)).repeat(2).reshape(-1, 2)
        column, cell = oddest_cell(groups.compress(inside, axis=1), sums[inside], singles, cells)
        corner.setdefault(column, cell % GROUPS)
        return [
            test
            for column, group in corner.items()
            for test in _tests(self._sample, column, np.flatnonzero(self._maps[column] == group))
        ]


def _grouping(codes: NDArray[np.uint8], nominal: bool) -> NDArray[np.uint8]:
    """A group for each code: runs of about equal size, or categories dealt out in turn."""
    if nominal:
        return (np.arange(MISSING + 1) % GROUPS).astype(np.uint8)
    counts = np.bincount(codes, minlength=MISSING + 1)
    middles = (np.cumsum(counts) - counts / 2) / len(codes)
    return np.minimum(middles * GROUPS, GROUPS - 1).astype(np.uint8)


def _tests(sample: Sample, column: int, wanted: Rows) -> list[Test]:
    """Tests that take about the `wanted` codes. The search will correct them."""
    n_codes = sample.columns[column]["n_codes"]
    named = wanted[wanted < n_codes]
    if not len(named):
        return [(0, column, 0, ANY_VALUE, False, True)] if MISSING in wanted else []
    if sample.columns[column]["nominal"]:
        listed = bytes(named[:MOST_LISTED].tolist())
        return [
            (
                int.from_bytes(listed, "little", signed=len(listed) == 8),
                column,
                len(listed),
                0,
                False,
                False,
            )
        ]
    low, high = int(named[0]), int(named[-1])
    above = [(0, column, 0, low - 1, True, True)] if low > 0 else []
    below = [(0, column, 0, high, False, False)] if high < n_codes - 1 else []
    return above + below
