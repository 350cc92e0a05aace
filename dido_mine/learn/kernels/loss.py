"""What a leaf loses by giving all its rows the same rates."""

import math

from dido_mine.learn.kernels.compiling import inlined
from dido_mine.learn.kernels.layout import Floats, Record

NOTHING = 1e-7
"""Counts are kept by adding and subtracting, so an empty one may hold rounding error."""


@inlined
def leaf_loss(counts: Floats, leaf: int, stakes: Floats, state: Record) -> float:
    total = squares = logs = at_stake = saved = 0.0
    for outcome in range(counts.shape[1]):
        count = counts[leaf, outcome]
        if count > NOTHING:
            total += count
            squares += count * count
            logs += count * math.log(count)
            at_stake += count * stakes[outcome]
            saved = max(saved, count * stakes[outcome])
    if total == 0.0:
        return 0.0
    brier = total - squares / total
    log_loss = total * math.log(total) - logs
    k = state.knobs
    return (k[0] * brier + k[1] * (at_stake - saved) + k[2] * log_loss) * (1 + k[3] / (total + 1))
