"""How much of a network's worth each column accounts for."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from dido_mine.rules.network import Network, Rule


def importances(network: Network) -> dict[str, float]:
    """Each tested column's share of the fall in Gini impurity over the learning rows.

    An exception splits the rows that reach it in two, and its conditions share the gain equally.
    """
    gains: dict[str, float] = defaultdict(float)

    def credit(rule: Rule, counts: NDArray[np.float64]) -> None:
        for exception in rule.exceptions:
            taken, left = counts[: exception.n_rules], counts[exception.n_rules :]
            gain = max(0.0, _impurity(counts) - _impurity(taken) - _impurity(left))
            for condition in exception.conditions:
                gains[condition.column] += gain / len(exception.conditions)
            credit(exception, taken)
            counts = left

    credit(network.root, network.learned)
    total = sum(gains.values())
    return {column: gain / total for column, gain in gains.items() if gain}


def _impurity(counts: NDArray[np.float64]) -> float:
    """Gini impurity times weight, for the rows of several rules pooled."""
    pooled = counts.sum(axis=0)
    return float(pooled.sum() - pooled @ pooled / pooled.sum())
