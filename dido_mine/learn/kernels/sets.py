"""Sets of rows: dividing them by a conjunction, and pouring them down to the leaves."""

import numpy as np
from numpy.typing import NDArray

from dido_mine.learn.kernels.bits import popcount, within
from dido_mine.learn.kernels.compiling import entry, inlined, kernel
from dido_mine.learn.kernels.layout import (
    LEAF,
    MISSING,
    TOP,
    Record,
    Records,
    Sample,
    Scratch,
    Tree,
)

Span = tuple[int, int]
"""Where a set starts and stops in `Scratch.parts`."""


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
def weigh(sample: Sample, part: Record) -> float:
    word = sample.words[part.word]
    uneven = part.rows & word.uneven
    weight = popcount(part.rows ^ uneven) * word.weight
    while uneven:
        weight += sample.weights[64 * np.int64(part.word) + popcount(~uneven & (uneven - 1))]
        uneven &= uneven - 1
    return weight


@inlined
def touch(tree: Tree, scratch: Scratch, state: Record, leaf: int) -> None:
    """Start a leaf's trial counts from its real ones, once in a move."""
    if not tree.nodes[leaf].touched:
        tree.nodes[leaf].touched = 1
        scratch.touched[state.n_touched] = leaf
        state.n_touched += 1
        for outcome in range(tree.counts.shape[1]):
            scratch.trial[leaf, outcome] = tree.counts[leaf, outcome]


@kernel
def pour(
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
            waiting = scratch.pouring[n_waiting]
            waiting.node, waiting.start, waiting.stop = tree.nodes[node].fail, failed[0], failed[1]
            n_waiting += 1
            node, free = tree.nodes[node].match, rows[0]
            continue
        if n_parts:
            state.work += n_parts
            touch(tree, scratch, state, node)
            for index in range(rows[0], rows[1]):
                part = scratch.parts[index]
                scratch.trial[node, sample.words[part.word].outcome] += sign * weigh(sample, part)
        if n_waiting == 0:
            return
        n_waiting -= 1
        waiting = scratch.pouring[n_waiting]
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
