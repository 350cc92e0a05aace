"""Conjectures and retractions: the ways in which one place in the tree can change.

Each move builds a replacement for the node, and says which rows may end in another leaf: of the
node's matching rows and of its failing rows, NONE, ALL, or those INSIDE or OUTSIDE the conjunction
of one other node, the *sieve*. Only those rows are routed again.
"""

from dido_mine.learn.kernels.compiling import inlined, step
from dido_mine.learn.kernels.guesses import any_row, below, chance, nudge, rival_row, separate
from dido_mine.learn.kernels.layout import LEAF, MOST_TESTS, TOP, Record, Sample, Scratch, Tree
from dido_mine.learn.kernels.nodes import append_tests, branch, new_leaf, remove_test
from dido_mine.learn.kernels.sets import Span, divide

NONE, ALL, INSIDE, OUTSIDE = range(4)

Move = tuple[int, int, int, int]
"""The replacement, the sieve, and which of the matching and of the failing rows move."""

NO_MOVE = (LEAF, LEAF, NONE, NONE)

INSERT, ADD, REPLACE, NUDGE = 0.22, 0.32, 0.45, 0.7
"""Cumulative shares of the moves that guess a test. The other moves rearrange."""
BORROWING = 0.2

COLLAPSE, RETRACT, GENERALIZE, DROP, SPLIT, LIFT, MERGE, SPREAD, UNFOLD, SWAP, SINK = range(11)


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
    """Add tests to a node that keep one of `rows`, each shedding a rival that was still in."""
    kept = any_row(scratch.parts, state, rows)
    while True:
        slot = tree.nodes[node].n_tests
        shed = rival_row(sample, scratch.parts, state, rows, kept)
        if slot == MOST_TESTS or not separate(sample, state, tree.tests[node, slot], kept, shed):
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
    kind = below(state, SINK + 1)
    if kind == COLLAPSE:  # a leaf
        return new_leaf(tree, state), old, ALL, ALL
    if kind == RETRACT:  # z
        return fail, old, ALL, NONE
    if kind == GENERALIZE:  # x
        return match, old, NONE, ALL
    if kind <= SPLIT:
        new = branch(tree, state, old, match, fail)
        slot = below(state, n_tests)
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
        if n_tests + inner.n_tests > MOST_TESTS:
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
        slot = below(state, n_tests)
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
    kind = 0.0 if node.match == LEAF else chance(state)
    if kind > NUDGE:
        return rearrange(tree, state, old)

    new = branch(tree, state, old, node.match, node.fail)
    rows, n_added = reach, 1
    move = (new, new, OUTSIDE, INSIDE)
    if kind < INSERT:  # A new rule takes some of the node's rows, or all but some.
        tree.nodes[new].n_tests = 0
        n_added = 1 + int(2.5 * chance(state) ** 2)
        leaf = new_leaf(tree, state)
        if node.match == LEAF or chance(state) < 0.8:
            tree.nodes[new].match, tree.nodes[new].fail = leaf, old
            move = (new, new, INSIDE, INSIDE)
        else:
            tree.nodes[new].match, tree.nodes[new].fail = old, leaf
            move = (new, new, OUTSIDE, OUTSIDE)
    elif kind < ADD:  # One more test.
        rows, move = matched, (new, new, OUTSIDE, NONE)
    elif kind < REPLACE:  # Another test in the place of one.
        remove_test(tree, new, below(state, node.n_tests))
    else:
        test = tree.tests[new, below(state, node.n_tests)]
        nudge(sample, state, test, any_row(scratch.parts, state, reach))
        return move
    if rows[0] == rows[1]:
        return NO_MOVE
    if n_added == 1 and chance(state) < BORROWING:  # A test that serves elsewhere may serve here.
        lender = TOP + below(state, new - TOP)
        slot = tree.nodes[new].n_tests
        if tree.nodes[lender].n_tests and slot < MOST_TESTS:
            tree.tests[new, slot] = tree.tests[lender, below(state, tree.nodes[lender].n_tests)]
            tree.tests[new, slot].negated = chance(state) < 0.5
            tree.nodes[new].n_tests += 1
            return move
    return move if narrow(sample, tree, scratch, state, new, rows, free, n_added) else NO_MOVE
