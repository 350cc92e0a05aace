"""How far the rules depend on the rows that they happened to be learned from."""

from collections.abc import Sequence

import numpy as np

from dido_mine.data.experiences import Experiences
from dido_mine.objectives.base import Objective
from dido_mine.rules.history import Stability
from dido_mine.rules.network import Network, Numbers, Rows

N_REFITS = 10
LEFT_OUT = 0.2
"""The share of the learning units that a refit goes without."""
MIN_OVERLAP = 0.7
"""Two sets of rows are much the same if so many of the rows in either are in both."""


def stability(
    network: Network, refits: Sequence[Network], seen: Experiences, objective: Objective
) -> Stability:
    """Compared on the rows that were drawn, weighted back to the table."""
    weights, n_rules = seen.weights, network.root.n_rules

    def decided(each: Network) -> tuple[Rows, Rows]:
        places = each.root.route(seen.cases, len(seen))
        return places, np.array(objective.decisions(each), object)[places]

    (rules, decisions), others = decided(network), list(map(decided, refits))
    flipped = np.array([theirs != decisions for _, theirs in others])
    recurrences = np.mean(
        [_recurs(rules, theirs, weights, n_rules) for theirs, _ in others], axis=0
    )
    flips, sizes = (np.bincount(rules, weights * w, n_rules) for w in (flipped.mean(axis=0), 1))
    return Stability(
        len(refits),
        tuple(recurrences.tolist()),
        tuple((flips / sizes.clip(1e-300)).clip(max=1).tolist()),
        min(1.0, float(np.average(flipped.any(axis=0), weights=weights))),
    )


def _recurs(ours: Rows, theirs: Rows, weights: Numbers, n_rules: int) -> Numbers:
    """For each of our rules, whether their rules that lie mostly within it cover much the same."""
    n_theirs = theirs.max() + 1
    pairs = np.bincount(ours * n_theirs + theirs, weights, n_rules * n_theirs)
    shared = pairs.reshape(n_rules, n_theirs)
    is_within = shared > shared.sum(axis=0) / 2
    in_both = (shared * is_within).sum(axis=1)
    in_either = shared.sum(axis=1) + is_within @ shared.sum(axis=0) - in_both
    return (in_both > MIN_OVERLAP * in_either).astype(np.float64)
