"""Verification: how likely is it that a rule hides where no experiment has looked?

A hidden rule is a *cell*: one value each of one, two or three columns. An experiment in the cell
would have shown it, or under noise probably would.
"""

from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np

from dido_mine.learn.binning import Codes
from dido_mine.learn.kernels.layout import MISSING, Records
from dido_mine.rules.conditions import Mask, Numbers, Rows

MAX_VALUES = 16
"""Rarer categories share a value. An ordered column has one for each band of QUANTILES."""
QUANTILES = (0.05, 0.2, 0.4, 0.6, 0.8, 0.95)
MAX_COMBINATIONS = 60


class Cells:
    """Each object's cell, for each combination of so many columns."""

    def __init__(self, values: Rows, order: int, random: np.random.Generator) -> None:
        n_columns, order = len(values), min(order, len(values))
        chosen = (
            list(combinations(range(n_columns), order))
            if order == 1 or comb(n_columns, order) <= MAX_COMBINATIONS
            else [random.choice(n_columns, order, replace=False) for _ in range(MAX_COMBINATIONS)]
        )
        cells: list[Rows] = []
        weights: list[float] = []
        for columns in chosen:
            keys = (MISSING + 1) ** np.arange(order) @ values[list(columns)]
            distinct, inverse = np.unique(keys, return_inverse=True)
            cells.append(len(weights) + inverse)
            weights += [1 / len(distinct) / len(chosen)] * len(distinct)
        self.of_objects = np.array(cells, np.intp).reshape(len(chosen), values.shape[1])
        """(combinations, objects)"""
        self.weights = np.array(weights)
        """The chance that a hidden rule of this order is in each cell."""

    def within(self, leaves: Rows) -> "Check":
        """Try every cell inside every rule."""
        _, leaves = np.unique(leaves, return_inverse=True)
        n_leaves = int(leaves.max()) + 1
        return Check(self.of_objects * n_leaves + leaves, self.weights.repeat(n_leaves))

    def across(self, background: Mask) -> "Check":
        """Try every cell once, on a background object if it has one: a known rule may mask it."""
        has_background = np.zeros(len(self.weights), np.bool_)
        has_background[self.of_objects[:, background]] = True
        telling = background | ~has_background[self.of_objects]
        nowhere = len(self.weights)
        return Check(np.where(telling, self.of_objects, nowhere), np.append(self.weights, 0.0))


@dataclass
class Check:
    cells: Rows
    """(combinations, objects): the cell that an experiment on each object would try."""
    weights: Numbers

    def __post_init__(self) -> None:
        self.weights = self.weights * (np.bincount(self.cells.ravel(), None, len(self.weights)) > 0)

    def doubts(self, tried: Rows, slip: float) -> Numbers:
        """The chance that each cell's experiments missed a rule, if one misses it with `slip`."""
        counts = np.bincount(self.cells[:, tried].ravel(), minlength=len(self.weights))
        return slip**counts * (self.weights > 0)

    def promise(self, doubts: Numbers) -> Numbers:
        """For each object, the chance that it lies in a hidden rule of this order."""
        return (self.weights * doubts).take(self.cells).sum(axis=0)


def coarse_values(codes: Codes, columns: Records) -> Rows:
    """(columns, objects): a few values for each column."""
    values = np.minimum(codes, MAX_VALUES - 1).astype(np.intp)
    for place, column in enumerate(columns):
        if not column["nominal"] and column["n_codes"] > len(QUANTILES) + 3:
            edges = np.quantile(codes[place][codes[place] != MISSING], QUANTILES)
            values[place] = np.searchsorted(edges, codes[place])
    return np.where(codes == MISSING, MISSING, values)
