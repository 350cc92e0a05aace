"""What the search minimises besides size: log loss plus smoothed errors."""

import math

from dido_mine.learn.kernels.compiling import inlined, kernel
from dido_mine.learn.kernels.layout import Floats, Record, Scratch, Tree

MIN_WEIGHT = 1e-7
"""Counts are kept by adding and subtracting, so an empty one may hold rounding error."""
TOO_SMALL = 1e9
"""The loss that forbids a leaf."""


@inlined
def leaf_loss(counts: Floats, leaf: int, costs: Floats, min_rows: float) -> float:
    """Log loss finds rare outcomes and true rates; errors keep the borders accurate.

    Plain errors would reward any lucky split of an even leaf, the more so the larger it is. So the
    4-norm of the counts stands in for the largest count. Each rate to be estimated costs one nat,
    which is what Akaike's criterion says that luck gains.
    """
    total = logs = total_cost = powers = n_rates = 0.0
    for outcome in range(counts.shape[1]):
        count = counts[leaf, outcome]
        if count > MIN_WEIGHT:
            total += count
            n_rates += 1
            logs += count * math.log(count)
            total_cost += count * costs[outcome]
            powers += (count * costs[outcome]) ** 4
    if total == 0.0:
        return 0.0
    errors = total_cost - math.sqrt(math.sqrt(powers))
    return total * math.log(total) - logs + (n_rates - 1) + errors + TOO_SMALL * (total < min_rows)


@kernel
def added_loss(tree: Tree, scratch: Scratch, costs: Floats, state: Record) -> float:
    """How much more the touched leaves lose with their trial counts."""
    added = 0.0
    for index in range(state.n_touched):
        leaf = scratch.touched[index]
        node = tree.nodes[leaf]
        node.trial_loss = leaf_loss(scratch.trial, leaf, costs, state.min_rows)
        added += node.trial_loss - node.loss
    state.work += (8 + len(costs)) * state.n_touched
    return added


@inlined
def commit(tree: Tree, scratch: Scratch, state: Record, accepted: bool) -> None:
    """End a move: keep the trial counts, or forget them."""
    for index in range(state.n_touched):
        leaf = scratch.touched[index]
        tree.nodes[leaf].touched = 0
        if accepted:
            tree.nodes[leaf].loss = tree.nodes[leaf].trial_loss
            for outcome in range(tree.counts.shape[1]):
                tree.counts[leaf, outcome] = scratch.trial[leaf, outcome]
    state.n_touched = 0
