"""Each rule as one whole conjunction: its own conditions and those of the rules above it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from dido_mine.rules.conditions import Condition, IsMissing, OneOf, Threshold
from dido_mine.rules.network import Rule


def definitions(
    rule: Rule, premises: tuple[Condition, ...] = ()
) -> Iterator[tuple[Condition, ...]]:
    """One conjunction for each rule of `rule.walk()`. The first that a row satisfies decides it."""
    conditions = premises + rule.conditions
    for exception in rule.exceptions:
        yield from definitions(exception, conditions)
    yield simplified(conditions)


def simplified(conditions: Sequence[Condition]) -> tuple[Condition, ...]:
    """An equivalent conjunction with at most one list, or two bounds, on each column."""
    by_column: dict[str, list[Condition]] = {}
    for condition in conditions:
        by_column.setdefault(condition.column, []).append(condition)
    return tuple(merged for tests in by_column.values() for merged in _merged(tests))


def _merged(tests: list[Condition]) -> list[Condition]:
    """Tests of one column. They stay as they are if they contradict each other."""
    only_missing = IsMissing(tests[0].column)
    or_missing = all(
        not test.negated if isinstance(test, IsMissing) else test.or_missing for test in tests
    )
    lists = _common_list([test for test in tests if isinstance(test, OneOf)])
    if only_missing in tests or any(not (each.labels or each.negated) for each in lists):
        return [only_missing] if or_missing else tests
    bounds = _tightest([test for test in tests if isinstance(test, Threshold)])
    kept: list[Threshold | OneOf] = [*bounds, *lists]
    return [replace(test, or_missing=or_missing) for test in kept] or tests[:1]


def _tightest(bounds: list[Threshold]) -> list[Threshold]:
    lower = [bound for bound in bounds if bound.comparison in (">", ">=")]
    upper = [bound for bound in bounds if bound.comparison in ("<", "<=")]
    # Between bounds at one value, the strict one is the tighter.
    lower.sort(key=lambda bound: (bound.value, bound.comparison == ">"))
    upper.sort(key=lambda bound: (bound.value, bound.comparison == "<="))
    return lower[-1:] + upper[:1]


def _common_list(lists: list[OneOf]) -> list[OneOf]:
    if not lists:
        return []
    column = lists[0].column
    barred = dict.fromkeys(label for each in lists if each.negated for label in each.labels)
    allowed = [each.labels for each in lists if not each.negated]
    if not allowed:
        return [OneOf(column, tuple(barred), negated=True)]
    common = set(allowed[0]).intersection(*allowed).difference(barred)
    return [OneOf(column, tuple(label for label in allowed[0] if label in common))]
