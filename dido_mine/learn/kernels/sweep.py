"""One sweep of annealing: visit every node from the top down, and try a few moves at each."""

import math
from typing import Any

import numpy as np
from numba.extending import overload

from dido_mine.learn.kernels.compiling import OPTIONS, entry, inlined, kernel, step
from dido_mine.learn.kernels.layout import (
    ANCHOR,
    LEAF,
    TOP,
    Goal,
    Record,
    Records,
    Sample,
    Scratch,
    Tree,
)
from dido_mine.learn.kernels.lists import goal_loss, last_leaf
from dido_mine.learn.kernels.moves import INSIDE, NONE, Move, propose, random_below, uniform
from dido_mine.learn.kernels.tree import Span, accumulate, compact, divide, measure, start_trial
from dido_mine.objectives.base import MIN_WEIGHT, Loss
from dido_mine.rules.network import Numbers

TOO_SMALL = 1e9
"""The loss that forbids a leaf."""

MOVES_PER_VISIT = 30
WORK_OF_A_MOVE = 40
MANY_WORDS = 32
MIN_TEST_LENGTH = 2.0
MAX_NEW_NODES = 3


def leaf_loss(loss: Loss, counts: Numbers, leaf: int) -> float:
    return loss.of_leaf(counts, leaf)


@overload(leaf_loss, jit_options={"forceinline": True, **OPTIONS}, strict=False)
def _compiled_leaf_loss(self: Any, counts: Any, leaf: Any) -> Any:
    """numba compiles the objective's own method, and so the search once for each kind of loss."""
    return self.instance_class.of_leaf


@kernel
def added_loss(tree: Tree, scratch: Scratch, loss: Loss, goal: Goal, state: Record) -> float:
    """How much more the touched leaves lose with their trial counts."""
    added, n_strata = 0.0, tree.counts.shape[1]
    for index in range(state.n_touched):
        leaf, rows = scratch.touched[index], 0.0
        for stratum in range(n_strata if state.min_rows else 0):
            rows += scratch.trial[leaf, stratum] * (scratch.trial[leaf, stratum] > MIN_WEIGHT)
        node, is_small = tree.nodes[leaf], 0 < rows < state.min_rows
        node.trial_loss = leaf_loss(loss, scratch.trial, leaf) + TOO_SMALL * is_small
        if len(goal.strata):
            node.trial_loss += goal_loss(
                goal,
                scratch.trial,
                leaf,
                node.is_last,
                state.length,
                state.stiffness,
                state.reserve,
            )
        added += node.trial_loss - node.loss
    state.work += (8 + n_strata) * state.n_touched
    return added


@inlined
def commit(tree: Tree, scratch: Scratch, state: Record, accepted: bool) -> None:
    """End a move: keep the trial counts, or forget them."""
    for index in range(state.n_touched):
        leaf = scratch.touched[index]
        tree.nodes[leaf].touched = 0
        if accepted:
            tree.nodes[leaf].loss = tree.nodes[leaf].trial_loss
            for stratum in range(tree.counts.shape[1]):
                tree.counts[leaf, stratum] = scratch.trial[leaf, stratum]
    state.n_touched = 0


@inlined
def is_accepted(
    sample: Sample,
    tree: Tree,
    scratch: Scratch,
    state: Record,
    old: int,
    move: Move,
    sides: tuple[Span, Span],
    free: int,
    allowance: float,
) -> bool:
    """Route the rows that a move affects anew. Do they add less loss than the allowance?

    Most moves are plainly bad, so a large set is tried on a 64th of its rows, then on an eighth.
    """
    new, selector, _, _ = move
    node = tree.nodes[old]
    n_parts = sides[0][1] - sides[0][0] + sides[1][1] - sides[1][0]
    done, share = 0, 1 if n_parts >= 8 * MANY_WORDS else 8 if n_parts >= MANY_WORDS else 64
    # A random margin lets any move through now and then, even if its first rows mislead.
    margin = MIN_TEST_LENGTH * state.penalty / (1.0 - uniform(state))
    while True:
        for side in range(2):
            which, (start, stop) = (move[3], sides[1]) if side else (move[2], sides[0])
            rows = (start + (stop - start) * done // 64, start + (stop - start) * share // 64)
            above = free + 2 * (rows[1] - rows[0])
            if which >= INSIDE:
                outside, inside = divide(sample, tree, scratch, state, selector, rows, free)
                rows = inside if which == INSIDE else outside
            if which != NONE and rows[1] > rows[0]:
                source = old if node.match == LEAF else node.fail if side else node.match
                accumulate(sample, tree, scratch, state, source, rows, above, -1.0)
                accumulate(sample, tree, scratch, state, new, rows, above, 1.0)
        added = added_loss(tree, scratch, sample.loss, sample.goal, state)
        if share == 64 or added > max(allowance, 0.0) + margin:
            return added < allowance and share == 64
        done, share = share, 8 * share


@inlined
def is_allowed(state: Record, old: Record, new: Record, passed: int) -> bool:
    """A tree may be past a limit, but no move may take it further."""
    return (
        (new.size - old.size <= max(0, state.max_size - state.size))
        & (new.n_splits - old.n_splits <= max(0, state.max_splits - state.n_splits))
        & (new.depth <= max(old.depth, state.max_depth - passed))
        & ((new.length < old.length) | (state.retracting == 0))
    )


@step
def improve(
    sample: Sample, tree: Tree, scratch: Scratch, state: Record, old: int, reach: Span, passed: int
) -> int:
    """Try moves at one place, and return the node that ends up there."""
    n_parts = reach[1] - reach[0]
    failed = matched = reach
    free = reach[1] + 2 * n_parts
    divided = LEAF
    for _ in range(MOVES_PER_VISIT):
        node, first_new = tree.nodes[old], state.n_nodes
        if first_new + MAX_NEW_NODES > len(tree.nodes) // 2:
            break
        allowance = -state.temperature * math.log(1.0 - uniform(state))
        if node.match == LEAF and node.loss + allowance <= MIN_TEST_LENGTH * state.penalty:
            continue
        if divided != old:
            divided = old
            failed, matched = divide(sample, tree, scratch, state, old, reach, reach[1])
        state.work += WORK_OF_A_MOVE
        move = propose(sample, tree, scratch, state, old, reach, matched, free)
        new = move[0]
        if new != LEAF:
            for index in range(first_new, state.n_nodes):
                measure(tree.nodes, tree.tests, sample.columns, index)
        if new == LEAF or not is_allowed(state, node, tree.nodes[new], passed):
            state.n_nodes = first_new
            continue
        if len(sample.goal.strata):
            last = last_leaf(sample, tree, new, first_new, state.n_nodes)
            if last == LEAF:
                state.n_nodes = first_new
                continue
            start_trial(tree, scratch, state, last)  # Its loss depends on the tree's length.

        length = state.length
        state.length = max(0.0, length + tree.nodes[new].length - node.length)
        size = state.size + tree.nodes[new].size - node.size
        n_splits = state.n_splits + tree.nodes[new].n_splits - node.n_splits
        allowance -= state.penalty * (tree.nodes[new].length - node.length)
        n_penalised = max(size, state.free_size) - max(state.size, state.free_size)
        allowance -= state.size_penalty * n_penalised
        allowance -= state.rule_penalty * (n_splits - state.n_splits)
        sides = (matched, failed)
        accepted = is_accepted(sample, tree, scratch, state, old, move, sides, free, allowance)
        commit(tree, scratch, state, accepted)
        if accepted:
            old, state.size, state.n_splits = new, size, n_splits
        else:
            state.n_nodes, state.length = first_new, length
    return old


@step
def plan_visit(place: Record, parent: int, node: int, rows: Span, passed: int) -> None:
    place.parent, place.node, place.passed = parent, node, passed
    place.start, place.stop = rows


@step
def sweep(sample: Sample, tree: Tree, scratch: Scratch, state: Record, all_rows: Span) -> None:
    """From the top down, a move changes only what lies ahead, and no rows are routed twice."""
    plan_visit(scratch.visiting[0], ANCHOR, tree.nodes[ANCHOR].match, all_rows, 0)
    n_waiting = 1
    while n_waiting:
        n_waiting -= 1
        place = scratch.visiting[n_waiting]
        reach, passed, parent = (place.start, place.stop), place.passed, tree.nodes[place.parent]
        if reach[0] == reach[1]:
            continue
        node = place.node
        is_flagged = len(sample.goal.strata) and place.parent != ANCHOR and parent.match == node
        if not (is_flagged or tree.nodes[node].is_given):
            node = improve(sample, tree, scratch, state, node, reach, passed)
        if parent.match == place.node:
            parent.match = node
        else:
            parent.fail = node
        if tree.nodes[node].match != LEAF:
            failed, matched = divide(sample, tree, scratch, state, node, reach, reach[0])
            further = passed + (0 if tree.nodes[node].is_given else tree.nodes[node].n_tests)
            plan_visit(place, node, tree.nodes[node].fail, failed, passed)
            plan_visit(
                scratch.visiting[n_waiting + 1], node, tree.nodes[node].match, matched, further
            )
            n_waiting += 2


@entry
def run_sweeps(sample: Sample, tree: Tree, scratch: Scratch, states: Records, work: int) -> None:
    """Count the tree's leaves, then sweep until `work` is spent or the arrays are nearly full."""
    state = states[0]
    # Plain constants would be literals, for each of which numba compiles a kernel anew.
    top, all_rows = np.int64(TOP), (np.int64(0), len(sample.words))
    state.work, counted = 0, False
    while True:
        compact(tree, sample.columns, state)
        if counted and (state.work >= work or 8 * state.n_nodes > len(tree.nodes)):
            return
        # Start anywhere in a scattered order, so that the first part of any set is a fair sample.
        first = random_below(state, len(sample.words))
        for index in range(len(sample.words)):
            word = sample.scattered[index - first]
            scratch.parts[index].word, scratch.parts[index].rows = word, sample.words[word].rows
        state.work += len(sample.words) + 8 * state.n_nodes
        if counted:
            sweep(sample, tree, scratch, state, all_rows)
        else:
            accumulate(sample, tree, scratch, state, top, all_rows, all_rows[1], 1.0)
            added_loss(tree, scratch, sample.loss, sample.goal, state)
            # Always true, whatever the loss, but not a literal.
            counted = state.n_touched >= 0
            commit(tree, scratch, state, counted)
            # Counting is free, so that any work at all buys a sweep.
            state.work = 0
