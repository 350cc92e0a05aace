"""Making nodes. A move never changes one: it builds new nodes over the old subtrees."""

from dido_mine.learn.kernels.compiling import inlined, kernel
from dido_mine.learn.kernels.layout import ANCHOR, LEAF, TOP, Record, Records, Tree

COST_OF_A_RULE = 0.5


@inlined
def new_leaf(tree: Tree, state: Record) -> int:
    index = state.n_nodes
    state.n_nodes += 1
    node = tree.nodes[index]
    node.match = node.fail = LEAF
    node.n_tests = node.size = node.n_splits = node.longest = node.touched = 0
    node.cost = node.loss = 0.0
    for outcome in range(tree.counts.shape[1]):
        tree.counts[index, outcome] = 0.0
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
    append_tests(tree, index, like)
    return index


@kernel
def measure(nodes: Records, tests: Records, columns: Records, index: int) -> None:
    """Work out a node's measures from its tests and its two children."""
    node = nodes[index]
    if node.match == LEAF:
        return
    match, fail = nodes[node.match], nodes[node.fail]
    node.size = node.n_tests + match.size + fail.size
    node.n_splits = 1 + match.n_splits + fail.n_splits
    node.longest = max(node.n_tests + match.longest, fail.longest)
    node.cost = COST_OF_A_RULE + match.cost + fail.cost
    for slot in range(node.n_tests):
        test = tests[index, slot]
        node.cost += columns[test.column].costs[test.n_listed]


@inlined
def move_node(tree: Tree, target: int, source: int) -> None:
    tree.nodes[target] = tree.nodes[source]
    for slot in range(tree.nodes[source].n_tests):
        tree.tests[target, slot] = tree.tests[source, slot]
    for outcome in range(tree.counts.shape[1]):
        tree.counts[target, outcome] = tree.counts[source, outcome]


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
    state.n_nodes, state.size, state.n_splits = n_nodes, tree.nodes[TOP].size, n_nodes // 2 - 1
