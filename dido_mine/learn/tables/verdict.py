"""The drawn rows propose, and the whole table decides."""

from typing import NamedTuple

import numpy as np

from dido_mine.data.table import TableDomain
from dido_mine.rules.conditions import Numbers
from dido_mine.rules.network import Rule

NATS_PER_CONDITION = 4


class Tally(NamedTuple):
    """Rules with their exact (rules, outcomes) counts."""

    root: Rule
    learned: Numbers
    held_out: Numbers


def borne_out(tally: Tally) -> Tally:
    """Retract each last exception whose exact counts do not differ from its rule's residual.

    Its rows can only join that residual, so the counts stay exact with no further pass.
    """
    remaining = iter(np.stack([tally.learned, tally.held_out], axis=1))

    def visit(rule: Rule) -> tuple[Rule, list[Numbers]]:
        exceptions = [visit(exception) for exception in rule.exceptions]
        residual = next(remaining)
        while exceptions and not exceptions[-1][0].exceptions:
            last, (its,) = exceptions[-1]
            gain = _log_loss(its[0] + residual[0]) - _log_loss(its[0]) - _log_loss(residual[0])
            if gain > NATS_PER_CONDITION * len(last.conditions):
                break
            residual = residual + its
            exceptions.pop()
        kept = Rule(rule.conditions, tuple(exception for exception, _ in exceptions))
        return kept, [*(row for _, rows in exceptions for row in rows), residual]

    root, rows = visit(tally.root)
    learned, held_out = np.stack(rows, axis=1)
    return Tally(root, learned, held_out)


def counted(root: Rule, domain: TableDomain, min_rows: float) -> Tally:
    """Drawn rows only estimate a rule's size, so the whole table has the last word on it."""
    tally = Tally(root, *domain.tally(root))
    while (pruned := _without_small(tally, min_rows)) is not None:
        tally = Tally(pruned, *domain.tally(pruned))
    return tally


def _without_small(tally: Tally, min_rows: float) -> Rule | None:
    """The rules less one, if some rule decides too few learning rows."""
    rules, sizes = list(tally.root.walk()), tally.learned.sum(axis=1)
    if len(rules) == 1 or sizes.min() >= min_rows:
        return None
    smallest = rules[sizes.argmin()]
    # A residual grows when the exception just before it goes.
    doomed = smallest.exceptions[-1] if smallest.exceptions else smallest

    def without(rule: Rule) -> Rule:
        return Rule(rule.conditions, tuple(without(e) for e in rule.exceptions if e is not doomed))

    return without(tally.root)


def _log_loss(counts: Numbers) -> float:
    counts = counts[counts > 0]
    return float(-(counts * np.log(counts / counts.sum())).sum())
