"""Annealing: visit every node from the top down, and try a few moves at each."""

import math

from dido_mine.learn.kernels.compiling import entry, inlined
from dido_mine.learn.kernels.guesses import chance
from dido_mine.learn.kernels.layout import (
    ANCHOR,
    LEAF,
    MOST_NESTED,
    Record,
    Records,
    Sample,
    Scratch,
    Tree,
)
from dido_mine.learn.kernels.loss import leaf_loss
from dido_mine.learn.kernels.moves import ALL, INSIDE, NONE, Move, propose
from dido_mine.learn.kernels.nodes import compact, measure
from dido_mine.learn.kernels.sets import Span, divide, pour

WORK_OF_A_MOVE = 30
MOST_NEW_NODES = 3


@inlined
def settle(sample: Sample, tree: Tree, scratch: Scratch, state: Record, allowance: float) -> bool:
    """Keep the trial counts if they add less loss than the allowance."""
    for index in range(state.n_touched):
        leaf = scratch.touched[index]
        allowance += tree.nodes[leaf].loss - leaf_loss(scratch.trial, leaf, sample.stakes, state)
        tree.nodes[leaf].touched = 0
    state.work += 8 * state.n_touched
    if allowance > 0:
        for index in range(state.n_touched):
            leaf = scratch.touched[index]
            tree.nodes[leaf].loss = leaf_loss(scratch.trial, leaf, sample.stakes, state)
            for outcome in range(tree.counts.shape[1]):
                tree.counts[leaf, outcome] = scratch.trial[leaf, outcome]
    state.n_touched = 0
    return allowance > 0


@inlined
def reroute(
    sample: Sample,
    tree: Tree,
    scratch: Scratch,
    state: Record,
    source: int,
    move: Move,
    which: int,
    rows: Span,
    free: int,
) -> None:
    """Take the rows that move out of the leaves under `source`, and pour them in anew."""
    new, sieve, _, _ = move
    n_parts = rows[1] - rows[0]
    if which != ALL:
        outside, inside = divide(sample, tree, scratch, state, sieve, rows, free)
        rows = inside if which == INSIDE else outside
    if rows[1] > rows[0]:
        pour(sample, tree, scratch, state, source, rows, free + 2 * n_parts, -1.0)
        pour(sample, tree, scratch, state, new, rows, free + 2 * n_parts, 1.0)


@inlined
def improve(
    sample: Sample, tree: Tree, scratch: Scratch, state: Record, old: int, reach: Span, depth: int
) -> int:
    """Try moves at one place, and return the node that ends up there."""
    n_parts = reach[1] - reach[0]
    failed = matched = reach
    free = reach[1] + 2 * n_parts
    divided = LEAF
    for _ in range(int(state.knobs[11])):
        node, first_new = tree.nodes[old], state.n_nodes
        if first_new + MOST_NEW_NODES > len(tree.nodes) // 2:
            break
        allowance = -state.temperature * math.log(1.0 - chance(state))
        if node.match == LEAF and node.loss + allowance <= state.price:
            continue
        if divided != old:
            divided = old
            failed, matched = divide(sample, tree, scratch, state, old, reach, reach[1])
        state.work += WORK_OF_A_MOVE
        move = propose(sample, tree, scratch, state, old, reach, matched, free)
        new = move[0]
        if new != LEAF:
            for index in range(first_new, state.n_nodes):
                measure(tree.nodes, tree.tests, sample.columns, state, index)
        if new == LEAF or depth + tree.nodes[new].nesting > MOST_NESTED:
            state.n_nodes = first_new
            continue

        size = state.size + tree.nodes[new].size - node.size
        allowance -= state.price * (tree.nodes[new].cost - node.cost)
        allowance -= state.fine * (max(size, state.cap) - max(state.size, state.cap))
        for side in range(2):
            which, rows = (move[3], failed) if side else (move[2], matched)
            source = old if node.match == LEAF else node.fail if side else node.match
            if which != NONE:
                reroute(sample, tree, scratch, state, source, move, which, rows, free)
        if settle(sample, tree, scratch, state, allowance):
            old, state.size = new, size
        else:
            state.n_nodes = first_new
    return old


@inlined
def plan_visit(place: Record, parent: int, node: int, rows: Span, depth: int) -> None:
    place.parent, place.node, place.depth = parent, node, depth
    place.start, place.stop = rows


@inlined
def sweep(sample: Sample, tree: Tree, scratch: Scratch, state: Record, everyone: Span) -> None:
    """Going from the top down, a move changes only what lies ahead, and no rows are routed twice."""
    plan_visit(scratch.visiting[0], ANCHOR, tree.nodes[ANCHOR].match, everyone, 0)
    n_waiting = 1
    while n_waiting:
        n_waiting -= 1
        place = scratch.visiting[n_waiting]
        reach, depth, parent = (place.start, place.stop), place.depth, tree.nodes[place.parent]
        if reach[0] == reach[1]:
            continue
        node = improve(sample, tree, scratch, state, place.node, reach, depth)
        if parent.match == place.node:
            parent.match = node
        else:
            parent.fail = node
        if tree.nodes[node].match != LEAF:
            failed, matched = divide(sample, tree, scratch, state, node, reach, reach[0])
            plan_visit(place, node, tree.nodes[node].fail, failed, depth)
            plan_visit(
                scratch.visiting[n_waiting + 1], node, tree.nodes[node].match, matched, depth + 1
            )
            n_waiting += 2


@entry
def anneal(sample: Sample, tree: Tree, scratch: Scratch, states: Records, work: int) -> None:
    """Count the tree's leaves, then sweep until `work` is spent or the arrays are nearly full."""
    state = states[0]
    everyone = (0, len(sample.words))
    state.work, counted = 0, False
    while True:
        compact(tree, sample.columns, state)
        if counted and (state.work >= work or 8 * state.n_nodes > len(tree.nodes)):
            return
        for index in range(len(sample.words)):
            scratch.parts[index].word, scratch.parts[index].rows = index, sample.words[index].rows
        state.work += len(sample.words) + 8 * state.n_nodes
        if counted:
            sweep(sample, tree, scratch, state, everyone)
        else:
            pour(sample, tree, scratch, state, 1, everyone, everyone[1], 1.0)
            counted = settle(sample, tree, scratch, state, math.inf)
