"""The sizes that a network may not exceed."""

from dataclasses import dataclass

from dido_mine.learn.kernels.layout import MAX_DEPTH
from dido_mine.rules.network import Rule

NO_LIMIT = 10**9


@dataclass(frozen=True)
class Limits:
    conditions: int = NO_LIMIT
    rules: int = NO_LIMIT
    conditions_per_rule: int = MAX_DEPTH
    """Counting those of the rules that it is an exception to."""
    min_rows: float = 0.0
    """The fewest learning rows that a rule may decide."""

    def allow(self, root: Rule) -> bool:
        return (
            root.n_conditions <= self.conditions
            and root.n_rules <= self.rules
            and _longest(root) <= self.conditions_per_rule
        )


def _longest(rule: Rule) -> int:
    return len(rule.conditions) + max(map(_longest, rule.exceptions), default=0)
