"""Near misses: the rows just outside a small rule, which alone can show where its border is."""

from dataclasses import replace

import numpy as np

from dido_mine.data.experiences import Experiences
from dido_mine.learn.search.thresholds import at
from dido_mine.rules.conditions import Categories, Condition, Rows, Threshold
from dido_mine.rules.network import Rule

SMALL = 0.01
"""The largest share of all rows that a rule with a margin may have."""
REACH = 3
"""A margin goes past this many of the most thinly drawn rows."""


def with_margins(root: Rule, seen: Experiences) -> Rule:
    """The theory, with a wider copy after each small rule, so that it can be drawn from apart."""
    small = SMALL * seen.weights.sum()

    def widened(rule: Rule, condition: Condition, rows: Rows) -> Condition:
        values = seen.cases[condition.column]
        if not isinstance(condition, Threshold) or isinstance(values, Categories):
            return condition
        others = Rule(tuple(other for other in rule.conditions if other is not condition))
        rows = rows[others.matching(seen.cases, rows) & np.isfinite(values[rows])]
        if not len(rows):
            return condition
        rows = rows[np.argsort(np.abs(values[rows] - condition.cut), kind="stable")]
        stand_for = 1 / seen.probabilities[rows]
        last = np.searchsorted(np.cumsum(stand_for), REACH * stand_for.max())
        cut = float(values[rows[min(last, len(rows) - 1)]])
        return at(condition, float(np.nextafter(cut, -np.inf)) if condition.above else cut)

    def visit(rule: Rule, rows: Rows) -> Rule:
        exceptions = []
        for exception in rule.exceptions:
            taken = exception.matching(seen.cases, rows)
            inside, rows = rows[taken], rows[~taken]
            if seen.weights[inside].sum() > small:
                exceptions.append(visit(exception, inside))
                continue
            wider = tuple(widened(exception, test, rows) for test in exception.conditions)
            exceptions += [exception] if wider == exception.conditions else [exception, Rule(wider)]
        return replace(rule, exceptions=tuple(exceptions))

    return visit(root, np.arange(len(seen)))
