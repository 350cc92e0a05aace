"""The last step of a search: say each condition as simply as its rows allow."""

from dataclasses import replace

import numpy as np

from dido_mine.data.experiences import Experiences
from dido_mine.learn.search.thresholds import place
from dido_mine.rules.conditions import (
    Categories,
    Condition,
    IsMissing,
    OneOf,
    Rows,
    Threshold,
    is_missing,
)
from dido_mine.rules.network import Rule

FEW = 8


def reword(root: Rule, seen: Experiences) -> Rule:
    """The same division of these rows, with short thresholds and nothing that decides no row."""
    cases = seen.cases

    def simplest(condition: Condition, rows: Rows) -> Condition:
        """`rows` are those that this condition alone decides."""
        name = condition.column
        values = cases[name][rows]
        if isinstance(condition, IsMissing):
            return condition
        missing = is_missing(values)
        verdicts = condition.matches(values)[~missing]
        if verdicts.all() or not verdicts.any():
            return IsMissing(condition.column, negated=bool(verdicts.any()))
        condition = replace(condition, or_missing=condition.or_missing and bool(missing.any()))
        if isinstance(values, Categories):
            assert isinstance(condition, OneOf)
            met = {values.labels[code] for code in np.unique(values.codes[~missing])}
            listed, others = met & set(condition.labels), met - set(condition.labels)
            # Among a few categories, "is one year" reads better than "is not monthly".
            if condition.negated and len(others) <= len(listed) and seen.n_categories(name) <= FEW:
                return replace(condition, labels=tuple(sorted(others)), negated=False)
            return replace(condition, labels=tuple(sorted(listed)))
        assert isinstance(condition, Threshold)
        probabilities = seen.probabilities[rows][~missing]
        return place(
            condition, values[~missing], probabilities, seen.distinct(name), name in seen.times
        )

    def exceptions(rule: Rule, rows: Rows) -> tuple[Rule, ...]:
        kept: list[Rule] = []
        for exception in rule.exceptions:
            conditions = list(exception.conditions)
            verdicts = [test.matches(cases[test.column][rows]) for test in conditions]
            taken = np.all(verdicts, axis=0)
            if not taken.any():
                continue
            if taken.all():
                return (*kept, *exceptions(exception, rows))
            for slot in reversed(range(len(conditions))):
                others = np.all([*verdicts[:slot], *verdicts[slot + 1 :], taken | True], axis=0)
                values = cases[conditions[slot].column][rows]
                if verdicts[slot][others].all():
                    del conditions[slot], verdicts[slot]
                else:
                    conditions[slot] = simplest(conditions[slot], rows[others])
                    verdicts[slot] = conditions[slot].matches(values)
            kept.append(Rule(tuple(conditions), exceptions(exception, rows[taken])))
            rows = rows[~taken]
        return tuple(kept)

    return Rule((), exceptions(root, np.arange(len(seen))))
