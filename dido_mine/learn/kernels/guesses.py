"""Random guesses at tests. Each is made from real rows, so that it falls where the rows are."""

import numpy as np

from dido_mine.learn.kernels.bits import popcount
from dido_mine.learn.kernels.compiling import inlined, kernel
from dido_mine.learn.kernels.layout import ANY_VALUE, MISSING, Record, Records, Sample
from dido_mine.learn.kernels.sets import Span
from dido_mine.network.conditions import MOST_LISTED

# Knuth's linear congruential generator. Only its high bits are used.
MULTIPLIER, INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)
SHIFT, SCALE = np.uint64(11), 2.0**-53
TRIES = 8


@inlined
def chance(state: Record) -> float:
    state.random = state.random * MULTIPLIER + INCREMENT
    return np.int64(state.random >> SHIFT) * SCALE


@inlined
def below(state: Record, stop: int) -> int:
    return int(chance(state) * stop)


@kernel
def any_row(parts: Records, state: Record, rows: Span) -> int:
    """A row of a set. Words are equally likely, which favours outcomes that are rare in the set."""
    part = parts[rows[0] + below(state, rows[1] - rows[0])]
    later = part.rows & (-1 << below(state, 64))
    mask = later if later else part.rows
    return 64 * np.int64(part.word) + popcount(~mask & (mask - 1))


@inlined
def rival_row(sample: Sample, parts: Records, state: Record, rows: Span, row: int) -> int:
    """A row of a set with another outcome than `row`'s, if one is soon found."""
    rival = row
    for _ in range(TRIES):
        rival = any_row(parts, state, rows)
        if sample.words[rival >> 6].outcome != sample.words[row >> 6].outcome:
            break
    return rival


@inlined
def separate(sample: Sample, state: Record, test: Record, kept: int, shed: int) -> bool:
    """Make a test that one row passes and another fails, if they are soon seen to differ."""
    column = inside = outside = 0
    for _ in range(4 * TRIES):
        column = below(state, len(sample.columns))
        inside, outside = sample.codes[column, kept], sample.codes[column, shed]
        if inside != outside:
            break
    low, high = min(inside, outside), max(inside, outside)
    test.column, test.n_listed, test.negated = column, 0, inside > outside
    test.missing = sample.columns[column].has_missing and chance(state) < 0.5
    if high == MISSING:
        test.cut, test.missing = ANY_VALUE, False
    elif sample.columns[column].nominal:
        # The rarest categories share ANY_VALUE, which has no name to list.
        test.negated = inside == ANY_VALUE or (outside != ANY_VALUE and chance(state) < 0.5)
        test.listed, test.n_listed = outside if test.negated else inside, 1
    else:
        test.cut = low + below(state, high - low)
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
    if n_others == test.n_listed and n_others < MOST_LISTED:
        others, n_others = others << 8 | code, n_others + 1
    test.listed, test.n_listed = others, n_others


@inlined
def nudge(sample: Sample, state: Record, test: Record, row: int) -> None:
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
        step = 1 + int(distance * chance(state) ** 3)
        cut = test.cut + (step if chance(state) < 0.5 else -step)
        test.cut = max(0, min(cut, column.n_codes - 2))
