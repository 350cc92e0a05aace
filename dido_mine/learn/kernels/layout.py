"""Every array that the kernels share, declared once."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dido_mine.objectives.base import Loss
from dido_mine.rules.network import MAX_LISTED, Numbers

type Record = Any
type Records = Any

MISSING = 255
"""A cell is one byte: its bin or its category, or this."""
ANY_VALUE = 254
"""No value has a higher code, so a cut here asks whether a value is present."""

MAX_TESTS = 8
MAX_DEPTH = 40
"""The most tests that a row must pass on its way to any one leaf."""
LEAF = -1
ANCHOR = 0
"""This node's `match` is the tree's top, so that the top can be replaced like any other node."""

TOP = 1
"""Where the top is once the tree is compact."""

COLUMN = np.dtype(
    [
        ("n_codes", "i8"),
        ("lengths", "f8", (MAX_LISTED + 1,)),  # of a threshold, then of a list of each length
        ("safe", "u1"),  # no rule of a list may take this code...
        ("risky", "u1"),  # ...and leave this one. They are equal unless the column is monotone
        ("nominal", "?"),
        ("has_missing", "?"),
    ],
    align=True,
)

WORD = np.dtype(
    [
        ("rows", "i8"),  # the bits that are rows and not padding
        ("stratum", "i8"),
        ("weight", "f8"),  # of each of its rows, except...
        ("uneven", "i8"),  # ...these, which must be weighed one by one
    ]
)

PART = np.dtype([("word", "u8"), ("rows", "i8")])

TEST = np.dtype(
    [
        ("listed", "i8"),  # category codes, a byte each
        ("column", "i4"),
        ("n_listed", "u1"),  # 0 for a threshold, which takes the codes up to `cut`
        ("cut", "u1"),
        ("missing", "?"),  # missing values go with the listed or low codes
        ("negated", "?"),
    ]
)

NODE = np.dtype(
    [
        ("match", "i8"),
        ("fail", "i8"),
        ("n_tests", "i8"),
        ("size", "i8"),  # tests in the subtree
        ("n_splits", "i8"),  # inner nodes in the subtree
        ("depth", "i8"),  # the most tests passed on the way down to a leaf
        ("touched", "i8"),  # a leaf whose `trial` counts are in use
        ("is_given", "i4"),  # it only sends rows to the user's own rules, and costs nothing
        ("is_last", "i4"),  # the leaf of the last ELSE
        ("length", "f8"),  # of the subtree's description, in nats
        ("loss", "f8"),  # of a leaf
        ("trial_loss", "f8"),
    ]
)

PLACE = np.dtype(
    [
        ("node", "i8"),
        ("start", "i8"),  # of the set of rows that reach it
        ("stop", "i8"),
        ("parent", "i8"),
        ("passed", "i8"),  # tests on the way here
    ]
)

STATE = np.dtype(
    [
        ("random", "u8"),
        ("n_nodes", "i8"),
        ("n_touched", "i8"),
        ("size", "i8"),
        ("n_splits", "i8"),
        ("work", "i8"),  # words tested so far, and a fixed charge for each move
        ("penalty", "f8"),  # loss to be saved for each nat of length
        ("temperature", "f8"),
        ("free_size", "i8"),  # tests that pay no size penalty
        ("size_penalty", "f8"),  # for each further test
        ("max_size", "i8"),  # no move may raise the size past this
        ("rule_penalty", "f8"),  # for each inner node
        ("max_splits", "i8"),
        ("max_depth", "i8"),
        ("min_rows", "f8"),  # in a leaf that has any
        ("retracting", "i8"),  # every move must lower the length
        ("length", "f8"),  # of the tree, were the move accepted
        ("stiffness", "f8"),  # how dearly a list pays for missing its goal
        ("reserve", "f8"),  # the share of its capacity that it already pays for using
    ]
)


class Goal(NamedTuple):
    """What is asked of a list. Rows are in the search's cases, and outcomes in standard deviations.

    A row's *excess* is its outcome less what the overall rate expects of it.
    """

    strata: Numbers = np.zeros((0, 4))
    """(strata + 1, 4): the weight, exposure, excess and squared excess of one counted row, and
    last of the whole table. It is empty if the tree need not be a list."""
    reward: float = 0.0
    """For each unit of excess that is flagged."""
    capacity: float = np.inf
    """The most weight to flag."""
    target: float = -np.inf
    """The least excess for each unit of flagged exposure."""
    variance: float = 0.0
    """The least that a flagged row is taken to have."""
    luck: float = 0.0
    luck_of_length: float = 0.0
    """The standard errors to spare: `luck`, and this many for each nat of length."""


class Sample(NamedTuple):
    codes: NDArray[np.uint8]
    """(columns, 64 * words)"""
    words: Records
    scattered: NDArray[np.int64]
    """Every word once, in an order of which any stretch is spread evenly over them all."""
    weights: Numbers
    """(64 * words,)"""
    columns: Records
    loss: Loss
    goal: Goal = Goal()


class Tree(NamedTuple):
    nodes: Records
    tests: Records
    """(nodes, MAX_TESTS)"""
    counts: Numbers
    """(nodes, strata), for leaves."""


class Scratch(NamedTuple):
    parts: Records
    """A stack of sets of rows."""
    trial: Numbers
    """(nodes, strata): the counts of touched leaves, were the move accepted."""
    touched: NDArray[np.int64]
    routing: Records
    """The places that `accumulate` has yet to reach."""
    visiting: Records
    """The places that `sweep` has yet to reach."""
