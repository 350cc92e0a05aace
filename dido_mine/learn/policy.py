"""What the user asks of `find`, checked against the table and against the user's own rules."""

from dataclasses import replace

from dido_connectors.errors import DidoError, find_name, listed, option
from dido_mine.learn.settings import Policy
from dido_mine.objectives.base import Objective
from dido_mine.options import FindOptions
from dido_mine.rules.network import Condition, IsMissing, Label, Rule, Threshold
from dido_mine.rules.printing import conjunction_words
from dido_mine.rules.schema import Column, Schema

NO_AND_YES = {"no": False, "n": False, "false": False, "yes": True, "y": True, "true": True}


def sought_outcome(objective: Objective) -> Label | None:
    """What the rules of a list predict. For a number, each has its own mean."""
    if not objective.ARE_CLASSES:
        return None
    if not (is_sought := objective.amounts()[1]).any():
        choices = listed(map(str, objective.strata))
        raise DidoError(f"Say which outcome to find, with {option('positive')}: one of {choices}.")
    return objective.strata[is_sought.argmax()]


def policy_of(options: FindOptions, schema: Schema) -> Policy:
    rate, names = options.least_rate, [column.name for column in schema.features]
    if rate is not None and not schema.is_averaged and not 0 < rate < 1:
        wanted = "Give a share above 0 and below 1, such as 0.65 or 65%."
        raise DidoError(f"{option('min_rate')} cannot be {options.min_rate!r}. {wanted}")
    try:
        monotone = {find_name(name, names): way for name, way in (options.monotone or {}).items()}
    except DidoError as error:
        raise DidoError(
            f"{option('monotone')} needs a column that rules may test. {error}"
        ) from None
    return Policy(rate, options.capacity, monotone)


def as_list(given: Rule, policy: Policy, schema: Schema, flag: Label | None) -> Rule:
    """The user's rules as the start of a list, whose rules all predict `flag`."""
    columns = {column.name: column for column in schema.features}
    for number, rule in enumerate(given.exceptions, start=1):
        if rule.exceptions:
            problem = "find needs a flat list, and the given rules are nested."
            raise DidoError(f"{problem} Write each rule whole, with AND, or use fit.")
        if rule.then not in (None, flag):
            problem = f"find flags every rule, so given rule {number} cannot say THEN {rule.then}."
            raise DidoError(
                f"{problem} Take that out, or leave its rows out with {option('where')}."
            )
        for test in (test for test in rule.conditions if test.column in policy.monotone):
            if not is_monotone(test, columns[test.column], way := policy.monotone[test.column]):
                words = conjunction_words([test], schema.levels)
                raise DidoError(
                    f"Given rule {number} tests {words}, which breaks "
                    f"{option('monotone', {test.column: way})}. Change one of them."
                )
    if given.then is not None and flag in (None, given.then):
        raise DidoError("find never flags the last ELSE. Take its THEN out.")
    return replace(given, then=None, is_list=True)


def is_monotone(test: Condition, column: Column, direction: str) -> bool:
    """Whether a row that satisfies the condition still does when its value moves that way."""
    if isinstance(test, IsMissing):
        return True
    if isinstance(test, Threshold):
        return test.above == (direction == "up")
    if not column.nominal:
        return not test.labels
    ranks = {rank_of(column.name, label) for label in test.labels}
    return len(ranks) != 1 or (ranks.pop() != test.negated) == (direction == "up")


def rank_of(column: str, label: Label) -> bool:
    if (rank := NO_AND_YES.get(str(label).lower())) is None:
        raise unordered(column)
    return rank


def unordered(column: str) -> DidoError:
    return DidoError(
        f"{option('monotone')} needs numbers, times, ordered levels, or yes and no, and "
        f"{column!r} holds other categories. Give their order in a rules file, as in "
        "ORDER size = small < large."
    )
