"""Conjectures and retractions: the ways in which one place in the tree can change.

Each move builds a replacement for the node, and says which rows may end in another leaf: of the
node's matching rows and of its failing rows, NONE, ALL, or those INSIDE or OUTSIDE the conjunction
of one other node, the *selector*. Only those rows are routed again.

A new test is guessed from real rows, so that it falls where the rows are.
"""

import numpy as np

from dido_mine.learn.kernels.compiling import inlined, kernel, popcount, step
from dido_mine.learn.kernels.layout import (
    ANY_VALUE,
    LEAF,
    MAX_TESTS,
    MISSING,
    TOP,
    Record,
    Records,
    Sample,
    Scratch,
    Tree,
)
from dido_mine.learn.kernels.tree import Span, append_tests, branch, divide, new_leaf, remove_test
from dido_mine.rules.network import MAX_LISTED

# Knuth's linear congruential generator. Only its high bits are used.
MULTIPLIER, INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)
LOW_BITS, SCALE = np.uint64(11), 2.0**-53
TRIES = 8


NONE, ALL, INSIDE, OUTSIDE = range(4)

Move = tuple[int, int, int, int]
"""The replacement, the selector, and which of the matching and of the failing rows move."""

NO_MOVE = (LEAF, LEAF, NONE, NONE)

INSERT, ADD, REPLACE, PERTURB = 0.22, 0.32, 0.45, 0.7
"""Cumulative shares of the moves that guess a test. The other moves rearrange."""
REUSE_SHARE = 0.2

COLLAPSE, RETRACT, GENERALIZE, DROP, SPLIT, LIFT, MERGE, SPREAD, UNFOLD, SWAP, SINK = range(11)


@inlined
def uniform(state: Record) -> float:
    state.random = state.random * MULTIPLIER + INCREMENT
    return np.int64(state.random >> LOW_BITS) * SCALE


@inlined
def random_below(state: Record, stop: int) -> int:
    return int(uniform(state) * stop)


@kernel
def any_row(parts: Records, state: Record, rows: Span) -> int:
    """A row of a set. Words are equally likely, which favours strata that are rare in the set."""
    part = parts[rows[0] + random_below(state, rows[1] - rows[0])]
    later = part.rows & (-1 << random_below(state, 64))
    mask = later if later else part.rows
    return 64 * np.int64(part.word) + popcount(~mask & (mask - 1))


@inlined
def contrasting_row(sample: Sample, parts: Records, state: Record, rows: Span, row: int) -> int:
    """A row of a set with another stratum than `row`'s, if one is soon found."""
    other = row
    for _ in range(TRIES):
        other = any_row(parts, state, rows)
        if sample.words[other >> 6].stratum != sample.words[row >> 6].stratum:
            break
    return other


@inlined
def separate(sample: Sample, state: Record, test: Record, included: int, excluded: int) -> bool:
    """Make a test that one row passes and another fails, if they are soon seen to differ."""
    column = inside = outside = 0
    for _ in range(4 * TRIES):
        column = random_below(state, len(sample.columns))
        inside, outside = sample.codes[column, included], sample.codes[column, excluded]
        if inside != outside:
            break
    low, high = min(inside, outside), max(inside, outside)
    test.column, test.n_listed, test.negated = column, 0, inside > outside
    test.missing = sample.columns[column].has_missing and uniform(state) < 0.5
    if high == MISSING:
        test.cut, test.missing = ANY_VALUE, False
    elif sample.columns[column].nominal:
        # The rarest categories share ANY_VALUE, which has no name to list.
        test.negated = inside == ANY_VALUE or (outside != ANY_VALUE and uniform(state) < 0.5)
        test.listed, test.n_listed = outside if test.negated else inside, 1
    else:
        test.cut = low + random_below(state, high - low)
    return inside != outside


@inlined
def toggle(test: Record, code: int) -> None:
    """Strike a category off a test's list, or else add it if there is room."""
    others = n_others = 0
    for place in range(test.n_listed):
        listed = test.listed >> 8 * place & 255
        if listed != code:
            others, n_others = others << 8 | listed, n_others + 1
    if n_others == 0:
        return
    if n_others == test.n_listed and n_others < MAX_LISTED:
        others, n_others = others << 8 | code, n_others + 1
    test.listed, test.n_listed = others, n_others


@inlined
def perturb(sample: Sample, state: Record, test: Record, row: int) -> None:
    """Change a test a little, mostly so that `row` changes sides."""
    column, code = sample.columns[test.column], sample.codes[test.column, row]
    if test.n_listed == 0 and test.cut == ANY_VALUE:
        return
    if code == MISSING:
        test.missing = not test.missing
    elif test.n_listed:
        if code != ANY_VALUE:
            toggle(test, code)
    else:
        # Cubing makes short steps the most common.
        distance = abs(code - np.int64(test.cut))
        step = 1 + int(distance * uniform(state) ** 3)
        cut = test.cut + (step if uniform(state) < 0.5 else -step)
        test.cut = max(0, min(cut, column.n_codes - 2))


@step
def narrow(
    sample: Sample,
    tree: Tree,
    scratch: Scratch,
    state: Record,
    node: int,
    rows: Span,
    free: int,
    n_tests: int,
) -> bool:
    """Add tests to a node that keep one of `rows`, and each exclude a row of another stratum."""
    included = any_row(scratch.parts, state, rows)
    while True:
        slot = tree.nodes[node].n_tests
        excluded = contrasting_row(sample, scratch.parts, state, rows, included)
        if slot == MAX_TESTS:
            return False
        if not separate(sample, state, tree.tests[node, slot], included, excluded):
            return False
        tree.nodes[node].n_tests += 1
        n_tests -= 1
        if n_tests == 0:
            return True
        _, rows = divide(sample, tree, scratch, state, node, rows, free)
        free = rows[0]


@inlined
def same_test(first: Record, second: Record) -> bool:
    return (
        (first.column == second.column)
        & (first.negated == second.negated)
        & (first.n_listed == second.n_listed)
        & ((first.listed == second.listed) if first.n_listed else True)
    )


@step
def rearrange(tree: Tree, state: Record, old: int) -> Move:
    """A move that guesses no new test. In the comments the node is IF a THEN x ELSE z."""
    match, fail, n_tests = tree.nodes[old].match, tree.nodes[old].fail, tree.nodes[old].n_tests
    inner, after = tree.nodes[match], tree.nodes[fail]
    kind = random_below(state, SINK + 1)
    if kind == COLLAPSE:  # a leaf
        return new_leaf(tree, state), old, ALL, ALL
    if kind == RETRACT:  # z
        return fail, old, ALL, NONE
    if kind == GENERALIZE:  # x
        return match, old, NONE, ALL
    if kind <= SPLIT:
        new = branch(tree, state, old, match, fail)
        slot = random_below(state, n_tests)
        if n_tests == 1:  # IF NOT a THEN z ELSE x
            tree.tests[new, 0].negated = not tree.tests[new, 0].negated
            tree.nodes[new].match, tree.nodes[new].fail = fail, match
            return new, old, NONE, NONE
        if kind == DROP:  # a loses a test
            remove_test(tree, new, slot)
            return new, new, NONE, INSIDE
        # SPLIT: a test becomes an exception, so that the rows it sheds get their own leaf.
        tree.tests[new, 0], tree.nodes[new].n_tests = tree.tests[old, slot], 1
        tree.nodes[new].fail = new_leaf(tree, state)
        outer = branch(tree, state, old, new, fail)
        remove_test(tree, outer, slot)
        return outer, outer, NONE, INSIDE
    if kind <= UNFOLD and inner.match != LEAF:  # x is IF b THEN v ELSE w
        if kind == LIFT:  # IF b THEN v ELSE IF a THEN w ELSE z
            rest = branch(tree, state, old, inner.fail, fail)
            return branch(tree, state, match, inner.match, rest), match, NONE, INSIDE
        if n_tests + inner.n_tests > MAX_TESTS:
            return NO_MOVE
        # IF a AND b THEN v, and else z (MERGE), w (SPREAD) or IF a THEN w ELSE z (UNFOLD)
        rest = fail if kind == MERGE else inner.fail
        if kind == UNFOLD:
            rest = branch(tree, state, old, inner.fail, fail)
        new = branch(tree, state, old, inner.match, rest)
        append_tests(tree, new, match)
        return new, match, OUTSIDE if kind == MERGE else NONE, ALL if kind == SPREAD else NONE
    if kind >= SWAP and after.match != LEAF:  # z is IF b THEN v ELSE w
        if kind == SWAP:  # IF b THEN v ELSE IF a THEN x ELSE w
            rest = branch(tree, state, old, match, after.fail)
            return branch(tree, state, fail, after.match, rest), fail, INSIDE, NONE
        # SINK: IF b THEN (IF a THEN x ELSE v) ELSE w, where a no longer repeats a test of b
        nested = branch(tree, state, old, match, after.match)
        slot = random_below(state, n_tests)
        for other in range(after.n_tests):
            if n_tests > 1 and same_test(tree.tests[old, slot], tree.tests[fail, other]):
                remove_test(tree, nested, slot)
                return branch(tree, state, fail, nested, after.fail), fail, OUTSIDE, ALL
        return branch(tree, state, fail, nested, after.fail), fail, OUTSIDE, NONE
    return NO_MOVE


@inlined
def propose(
    sample: Sample,
    tree: Tree,
    scratch: Scratch,
    state: Record,
    old: int,
    reach: Span,
    matched: Span,
    free: int,
) -> Move:
    """A random move at the node `old`, which `reach` comes to and `matched` satisfies."""
    node = tree.nodes[old]
    kind = 0.0 if node.match == LEAF else uniform(state)
    if kind > PERTURB:
        return rearrange(tree, state, old)

    new = branch(tree, state, old, node.match, node.fail)
    rows, n_added = reach, 1
    move = (new, new, OUTSIDE, INSIDE)
    if kind < INSERT:  # A new rule takes some of the node's rows, or all but some.
        tree.nodes[new].n_tests = 0
        n_added = 1 + int(2.5 * uniform(state) ** 2)
        leaf = new_leaf(tree, state)
        if node.match == LEAF or uniform(state) < 0.8:
            tree.nodes[new].match, tree.nodes[new].fail = leaf, old
            move = (new, new, INSIDE, INSIDE)
        else:
            tree.nodes[new].match, tree.nodes[new].fail = old, leaf
            move = (new, new, OUTSIDE, OUTSIDE)
    elif kind < ADD:  # One more test.
        rows, move = matched, (new, new, OUTSIDE, NONE)
    elif kind < REPLACE:  # Another test in the place of one.
        remove_test(tree, new, random_below(state, node.n_tests))
    else:
        test = tree.tests[new, random_below(state, node.n_tests)]
        perturb(sample, state, test, any_row(scratch.parts, state, reach))
        return move
    if rows[0] == rows[1]:
        return NO_MOVE
    # A test that serves elsewhere may serve here.
    if n_added == 1 and uniform(state) < REUSE_SHARE:
        source = TOP + random_below(state, new - TOP)
        slot = tree.nodes[new].n_tests
        if tree.nodes[source].n_tests and not tree.nodes[source].is_given and slot < MAX_TESTS:
            reused = random_below(state, tree.nodes[source].n_tests)
            tree.tests[new, slot] = tree.tests[source, reused]
            tree.tests[new, slot].negated = uniform(state) < 0.5
            tree.nodes[new].n_tests += 1
            return move
    return move if narrow(sample, tree, scratch, state, new, rows, free, n_added) else NO_MOVE
