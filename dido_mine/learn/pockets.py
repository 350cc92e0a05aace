"""Conjectures about small pockets, which no single column shows and random moves seldom hit."""

import numpy as np
from numpy.typing import NDArray

from dido_mine.learn.chain import Chain
from dido_mine.learn.kernels.layout import ANY_VALUE, LEAF, MISSING, MOST_NESTED, TOP, Sample, Tree
from dido_mine.learn.kernels.pairs import GROUPS, oddest_cell
from dido_mine.learn.trees import enlarged
from dido_mine.network.cases import Rows

MOST_LEAVES = 6
FEWEST_ROWS = 200
MOST_CELLS_READ = 100_000_000

Test = tuple[int, int, int, int, bool, bool]
"""The fields of `layout.TEST`."""


def with_pockets(chain: Chain, random: np.random.Generator) -> Tree:
    """The chain's tree, with a rule for the oddest corner of each of its most uncertain leaves."""
    sample, nodes = chain.sample, chain.tree.nodes
    tree, free = enlarged(chain.tree, len(nodes) + 2 * MOST_LEAVES), len(nodes)
    if nodes[TOP]["nesting"] >= MOST_NESTED:
        return tree
    leaves = np.where(sample.weights > 0, chain.locate(), LEAF)
    losses = np.where(nodes["match"] == LEAF, nodes["loss"], 0)
    for leaf in np.argsort(-losses, kind="stable")[:MOST_LEAVES]:
        rows = np.flatnonzero(leaves == leaf)
        if losses[leaf] < 1 or len(rows) < FEWEST_ROWS:
            continue
        if tests := _oddest_corner(sample, rows, int(tree.counts[leaf].argmax()), random):
            node = tree.nodes[leaf]
            node["match"], node["fail"], node["n_tests"] = free, free + 1, len(tests)
            tree.tests[leaf, : len(tests)] = tests
            free += 2
    return tree


def _oddest_corner(
    sample: Sample, rows: Rows, usual: int, random: np.random.Generator
) -> list[Test]:
    """The oddest cell of any two columns, then its oddest part by a third."""
    weights = sample.weights[rows]
    unusual = sample.words["outcome"][rows // 64] != usual
    residuals = weights * (unusual - np.average(unusual, weights=weights))
    variances = weights * (residuals**2).sum() / weights.sum()
    sums, cells = np.column_stack([residuals, variances]), np.empty((GROUPS * GROUPS, 2))

    codes = sample.codes.take(rows, axis=1)
    maps = [_grouping(*column) for column in zip(codes, sample.columns["nominal"], strict=True)]
    groups = np.array([groups.take(column) for groups, column in zip(maps, codes, strict=True)])
    n_columns = len(codes)
    pairs = random.permutation(np.column_stack(np.triu_indices(n_columns)))
    pairs = pairs[: MOST_CELLS_READ // (len(sample.weights) + 1000)]
    pair, cell = oddest_cell(groups, sums, pairs, cells)
    corner = dict(zip(pairs[pair].tolist(), divmod(cell, GROUPS), strict=True))

    inside = np.all([groups[column] == group for column, group in corner.items()], axis=0)
    singles = np.arange(n_columns).repeat(2).reshape(-1, 2)
    column, cell = oddest_cell(groups.compress(inside, axis=1), sums[inside], singles, cells)
    corner.setdefault(column, cell % GROUPS)
    return [
        test
        for column, group in corner.items()
        for test in _tests(sample, column, np.flatnonzero(maps[column] == group), codes[column])
    ]


def _grouping(codes: NDArray[np.uint8], nominal: bool) -> NDArray[np.uint8]:
    """A group for each code: runs of about equal size, or categories dealt out in turn."""
    if nominal:
        return (np.arange(MISSING + 1) % GROUPS).astype(np.uint8)
    counts = np.bincount(codes, minlength=MISSING + 1)
    middles = (np.cumsum(counts) - counts / 2) / len(codes)
    return np.minimum(middles * GROUPS, GROUPS - 1).astype(np.uint8)


def _tests(sample: Sample, column: int, wanted: Rows, codes: NDArray[np.uint8]) -> list[Test]:
    """Tests that take about the `wanted` codes. The search will correct them."""
    n_codes = sample.columns[column]["n_codes"]
    named = wanted[wanted < n_codes]
    if not len(named):
        return [(0, column, 0, ANY_VALUE, False, True)] if MISSING in wanted else []
    if sample.columns[column]["nominal"]:
        listed = bytes(named[:7].tolist())
        return [(int.from_bytes(listed, "little"), column, len(listed), 0, False, False)]
    low, high = int(named[0]), int(named[-1])
    above = [(0, column, 0, low - 1, True, True)] if low > codes.min() else []
    below = [(0, column, 0, high, False, False)] if high < min(codes.max(), n_codes - 1) else []
    return above + below
