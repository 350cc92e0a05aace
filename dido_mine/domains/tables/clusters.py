"""How much less rows tell when they come in groups, or carry unequal weights.

Whole groups are hashed into batches, whose rates scatter as the groups' do. So one small
aggregate gives the variance, however many groups there are.
"""

from collections.abc import Iterable

import numpy as np
from sqlglot import exp

from dido_mine.network.cases import Numbers, Rows
from dido_mine.network.sql import literal

N_BATCHES = 256


def batch(lot: exp.Expr) -> exp.Expr:
    """By the lot's later digits, since its first ones decide what is held out."""
    return exp.cast(lot * literal(2.0**28), exp.DataType.Type.INT) % literal(N_BATCHES)


def inflations(
    cells: Iterable[tuple[int, int, int, float]], predictions: Rows
) -> tuple[float, ...]:
    """Each rule's design effect, from (batch, rule's place, outcome's place, weight) cells."""
    hits, rows = np.zeros((2, len(predictions), N_BATCHES))
    for place, rule, outcome, weight in cells:
        rows[rule, place] += weight
        hits[rule, place] += weight * (outcome == predictions[rule])
    return tuple(map(_inflation, hits, rows))


def _inflation(hits: Numbers, rows: Numbers) -> float:
    total, n_filled = rows.sum(), np.count_nonzero(rows)
    if n_filled < 2:
        return max(1.0, float(total))
    rate = hits.sum() / total
    if not 0 < rate < 1:
        # No scatter to measure, so assume the worst: a group's rows are all one case.
        size = (rows @ rows - total**2 / N_BATCHES) / (1 - 1 / N_BATCHES) / total
        return max(1.0, float(size))
    scatter = ((hits - rate * rows) ** 2).sum() * n_filled / (n_filled - 1)
    # Few batches measure it roughly. This is (t / z) squared, nearly: Korn and Graubard's remedy.
    doubt = (1 + 1.21 / (n_filled - 1) + 2.2 / (n_filled - 1) ** 2) ** 2
    return float(np.clip(doubt * scatter / (total * rate * (1 - rate)), 1.0, max(1.0, total)))
