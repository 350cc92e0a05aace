"""The tree: making its nodes, and routing sets of rows through them to the leaves.

A move never changes a node. It builds new nodes over the old subtrees.
"""

import numpy as np
from numpy.typing import NDArray

from dido_mine.learn.kernels.compiling import entry, inlined, kernel, popcount, within
from dido_mine.learn.kernels.layout import (
    ANCHOR,
    LEAF,
    MISSING,
    TOP,
    Record,
    Records,
    Sample,
    Scratch,
    Tree,
)

RULE_LENGTH = 0.5

Span = tuple[int, int]
"""Where a set starts and stops in `Scratch.parts`."""


@inlined
def new_leaf(tree: Tree, state: Record) -> int:
    index = state.n_nodes
    state.n_nodes += 1
    node = tree.nodes[index]
    node.match = node.fail = LEAF
    node.n_tests = node.size = node.n_splits = node.depth = node.touched = 0
    node.is_given = node.is_last = 0
    node.length = node.loss = 0.0
    for stratum in range(tree.counts.shape[1]):
        tree.counts[index, stratum] = 0.0
    return index


@inlined
def append_tests(tree: Tree, target: int, source: int) -> None:
    node = tree.nodes[target]
    for slot in range(tree.nodes[source].n_tests):
        tree.tests[target, node.n_tests] = tree.tests[source, slot]
        node.n_tests += 1


@inlined
def remove_test(tree: Tree, node: int, slot: int) -> None:
    tree.nodes[node].n_tests -= 1
    tree.tests[node, slot] = tree.tests[node, tree.nodes[node].n_tests]


@kernel
def branch(tree: Tree, state: Record, like: int, match: int, fail: int) -> int:
    """A new inner node with the tests of `like`."""
    index = state.n_nodes
    state.n_nodes += 1
    node = tree.nodes[index]
    node.match, node.fail, node.n_tests, node.touched = match, fail, 0, 0
    node.is_given = node.is_last = 0
    append_tests(tree, index, like)
    return index


@kernel
def measure(nodes: Records, tests: Records, columns: Records, index: int) -> None:
    """Work out a node's measures from its tests and its two children."""
    node = nodes[index]
    if node.match == LEAF:
        return
    match, fail = nodes[node.match], nodes[node.fail]
    n_learned = 0 if node.is_given else node.n_tests
    node.size = n_learned + match.size + fail.size
    node.n_splits = (n_learned > 0) + match.n_splits + fail.n_splits
    node.depth = max(n_learned + match.depth, fail.depth)
    node.length = RULE_LENGTH * (n_learned > 0) + match.length + fail.length
    for slot in range(n_learned):
        test = tests[index, slot]
        node.length += columns[test.column].lengths[test.n_listed]


@inlined
def move_node(tree: Tree, target: int, source: int) -> None:
    tree.nodes[target] = tree.nodes[source]
    for slot in range(tree.nodes[source].n_tests):
        tree.tests[target, slot] = tree.tests[source, slot]
    for stratum in range(tree.counts.shape[1]):
        tree.counts[target, stratum] = tree.counts[source, stratum]


@inlined
def compact(tree: Tree, columns: Records, state: Record) -> None:
    """Keep only the nodes in use, parents first, with their measures brought up to date.

    This is Cheney's copying collector; the upper half of the arrays is its spare room.
    """
    spare = len(tree.nodes) // 2
    move_node(tree, spare + TOP, tree.nodes[ANCHOR].match)
    index, n_nodes = TOP, TOP + 1
    while index < n_nodes:
        node = tree.nodes[spare + index]
        if node.match != LEAF:
            move_node(tree, spare + n_nodes, node.match)
            move_node(tree, spare + n_nodes + 1, node.fail)
            node.match, node.fail = n_nodes, n_nodes + 1
            n_nodes += 2
        index += 1
    while index > TOP:
        index -= 1
        move_node(tree, index, spare + index)
        measure(tree.nodes, tree.tests, columns, index)
    tree.nodes[ANCHOR].match = TOP
    top = tree.nodes[TOP]
    state.n_nodes, state.size, state.n_splits = n_nodes, top.size, top.n_splits
    state.length = top.length


@inlined
def passing(codes: NDArray[np.uint8], test: Record, word: int) -> int:
    """The rows of one word that pass a test."""
    start = test.column * codes.shape[1] + 64 * word
    if test.n_listed == 0:
        # Counting from -1 wraps round to take in MISSING.
        found = within(codes, start, -test.missing, test.cut + test.missing)
    else:
        found = within(codes, start, MISSING, 0) if test.missing else 0
        listed = test.listed
        for _ in range(test.n_listed):
            found |= within(codes, start, listed, 0)
            listed >>= 8
    return ~found if test.negated else found


@kernel
def _divide(
    codes: NDArray[np.uint8], parts: Records, tests: Records, rows: Span, fails: int, matches: int
) -> tuple[Span, Span]:
    failed, matched = np.uint64(fails), np.uint64(matches)
    for index in range(rows[0], rows[1]):
        part = parts[np.uint64(index)]
        word, present = part.word, part.rows
        inside = present
        for slot in range(len(tests)):
            inside &= passing(codes, tests[slot], np.int64(word))
        # Write always and advance only if not empty: a branch here would often be mispredicted.
        parts[failed].word, parts[failed].rows = word, present & ~inside
        parts[matched].word, parts[matched].rows = word, inside
        failed += np.uint64(inside != present)
        matched += np.uint64(inside != 0)
    return (fails, np.int64(failed)), (matches, np.int64(matched))


@inlined
def divide(
    sample: Sample, tree: Tree, scratch: Scratch, state: Record, node: int, rows: Span, free: int
) -> tuple[Span, Span]:
    """The rows that fail a node's tests, and those that match, written in that order from `free`.

    `free` may be where `rows` starts, which are then overwritten.
    """
    n_parts, n_tests = rows[1] - rows[0], tree.nodes[node].n_tests
    state.work += n_parts * n_tests + 4
    tests = tree.tests[node, :n_tests]
    return _divide(sample.codes, scratch.parts, tests, rows, free, free + n_parts)


@inlined
def part_weight(sample: Sample, part: Record) -> float:
    word = sample.words[part.word]
    uneven = part.rows & word.uneven
    weight = popcount(part.rows ^ uneven) * word.weight
    while uneven:
        weight += sample.weights[64 * np.int64(part.word) + popcount(~uneven & (uneven - 1))]
        uneven &= uneven - 1
    return weight


@inlined
def start_trial(tree: Tree, scratch: Scratch, state: Record, leaf: int) -> None:
    """Start a leaf's trial counts from its real ones, once in a move."""
    if not tree.nodes[leaf].touched:
        tree.nodes[leaf].touched = 1
        scratch.touched[state.n_touched] = leaf
        state.n_touched += 1
        for stratum in range(tree.counts.shape[1]):
            scratch.trial[leaf, stratum] = tree.counts[leaf, stratum]


@kernel
def accumulate(
    sample: Sample,
    tree: Tree,
    scratch: Scratch,
    state: Record,
    node: int,
    rows: Span,
    free: int,
    sign: float,
) -> None:
    """Route rows down from a node, and add them to (or take them from) the leaves' trial counts.

    `rows` is left as it is; the parts from `free` on are overwritten.
    """
    n_waiting = 0
    while True:
        n_parts = rows[1] - rows[0]
        if n_parts and tree.nodes[node].match != LEAF:
            failed, rows = divide(sample, tree, scratch, state, node, rows, free)
            waiting = scratch.routing[n_waiting]
            waiting.node, waiting.start, waiting.stop = tree.nodes[node].fail, failed[0], failed[1]
            n_waiting += 1
            node, free = tree.nodes[node].match, rows[0]
            continue
        if n_parts:
            state.work += n_parts
            start_trial(tree, scratch, state, node)
            for index in range(rows[0], rows[1]):
                part = scratch.parts[index]
                scratch.trial[node, sample.words[part.word].stratum] += sign * part_weight(
                    sample, part
                )
        if n_waiting == 0:
            return
        n_waiting -= 1
        waiting = scratch.routing[n_waiting]
        node, rows, free = waiting.node, (waiting.start, waiting.stop), waiting.start


@entry
def locate(
    codes: NDArray[np.uint8], nodes: Records, tests: Records, leaves: NDArray[np.int64]
) -> None:
    """Find each row's leaf."""
    for row in range(len(leaves)):
        node = TOP
        while nodes[node].match != LEAF:
            inside = 1 << (row & 63)
            for slot in range(nodes[node].n_tests):
                inside &= passing(codes, tests[node, slot], row >> 6)
            node = nodes[node].match if inside else nodes[node].fail
        leaves[row] = node
