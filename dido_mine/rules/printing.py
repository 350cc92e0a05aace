"""Conditions and rules in words. Every value is written exactly."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from dido_connectors.spelling import natural_order
from dido_connectors.table import Levels
from dido_mine.formatting import quoted, value_words
from dido_mine.rules.network import Condition, IsMissing, Label, OneOf, Rule, Threshold
from dido_mine.rules.schema import Schema
from dido_mine.rules.simplify import Clause, definitions, simplified


class Range(NamedTuple):
    """Two thresholds on one column, which are printed as one term."""

    lower: Threshold
    upper: Threshold
    or_missing: bool

    def replace(self, or_missing: bool) -> Range:
        return self._replace(or_missing=or_missing)


type Term = Condition | Range


def with_ranges(clauses: Iterable[Clause]) -> list[tuple[Term, ...]]:
    """The clauses of a conjunction, with a range in the place of two opposite bounds."""
    terms: list[tuple[Term, ...]] = []
    bounds: dict[tuple[str, bool], tuple[int, Threshold]] = {}
    for clause in clauses:
        if isinstance(test := clause[0], Threshold) and not clause[1:]:
            if opposite := bounds.pop((test.column, not test.above), None):
                place, other = opposite
                lower, upper = (test, other) if test.above else (other, test)
                terms[place] = (Range(lower, upper, lower.or_missing and upper.or_missing),)
                continue
            bounds[test.column, test.above] = len(terms), test
        terms.append(clause)
    return terms


def terms_of(conditions: Iterable[Condition]) -> list[Term]:
    return [term for [term] in with_ranges((condition,) for condition in conditions)]


class Line(NamedTuple):
    """One IF, ELSE IF or ELSE of the printed rules."""

    first: bool
    conditions: tuple[Condition, ...] = ()
    depth: int = 0
    decides: bool = True
    """False for a premise, whose rows go on to the lines beneath it."""

    def phrases(self, levels: Levels) -> list[list[str]]:
        """A phrase for each term. A list is in pieces, between which a line may break."""
        if not self.conditions:
            return [["ALWAYS" if self.first else "ELSE"]]
        phrases = [condition_pieces(term, levels) for term in terms_of(self.conditions)]
        for place, phrase in enumerate(phrases):
            keyword = "AND" if place else "IF" if self.first else "ELSE IF"
            phrase[0] = f"{keyword} {phrase[0]}"
        return phrases


def nested_lines(rule: Rule, depth: int = 0) -> Iterator[Line]:
    """Each premise is written once, which is the shortest form to read."""
    for place, exception in enumerate(rule.exceptions):
        yield Line(place == 0, exception.conditions, depth, decides=not exception.exceptions)
        if exception.exceptions:
            yield from nested_lines(exception, depth + 1)
    yield Line(first=not rule.exceptions, depth=depth)


def rules_file(schema: Schema, root: Rule) -> str:
    """The text that `parsing` reads: the printed rules without their figures."""
    lines = [
        f"ORDER {quoted(column.name)} = {' < '.join(map(quoted, column.levels))}"
        for column in schema.tested(root.columns)
        if column.levels
    ]
    # `x = 60` is read as just that, so only a flag of 0 and 1 may stand for its threshold.
    levels = {n: v for n, v in schema.levels.items() if v == (0, 1) or isinstance(v[0], str)}
    rules = root.walk()
    for line in nested_lines(root):
        words = [piece for phrase in line.phrases(levels) for piece in phrase]
        if line.decides and (then := next(rules).then) is not None:
            words += ["THEN", value_words(then)]
        lines.append("    " * line.depth + " ".join(words))
    return "\n".join(lines)


def flat_lines(root: Rule) -> list[Line]:
    """One whole conjunction for each rule. The first that a row satisfies decides it."""
    return [Line(place == 0, simplified(path)) for place, path in enumerate(root.paths())]


def condition_pieces(term: Term, levels: Levels) -> list[str]:
    match term:
        case IsMissing(column=column, negated=negated):
            return [f"{quoted(column)} is {'not ' * negated}missing"]
        case Range(lower, upper):
            (above, low), (below, high) = _bound(lower, levels), _bound(upper, levels)
            pieces = [f"{low} {above.replace('>', '<')} {quoted(lower.column)} {below} {high}"]
        case Threshold(column=column):
            pieces = [" ".join([quoted(column), *_bound(term, levels)])]
        case OneOf(column=column, labels=(_,), negated=negated):
            pieces = [f"{quoted(column)} {'!=' if negated else '='} {_listed(term, levels)[0]}"]
        case OneOf(column=column, negated=negated):
            *others, last = _listed(term, levels) or [""]
            items = [*(f"{words}," for words in others), last]
            pieces = _enclosed(f"{quoted(column)} {'not ' * negated}in {{", items, "}")
    return _enclosed("(", pieces, " or missing)") if term.or_missing else pieces


def _listed(test: OneOf, levels: Levels) -> list[str]:
    labels = sorted(test.labels, key=_reading_order)
    match levels.get(test.column):
        case (str(), *_) as names:
            labels = [names[int(place)] for place in labels]
    return list(map(value_words, labels))


def _bound(test: Threshold, levels: Levels) -> tuple[str, str]:
    """The comparison and the value."""
    match levels.get(test.column):
        case (str(), *_) as names:
            assert not isinstance(test.value, datetime)
            return test.comparison, quoted(names[int(test.value)])
        case (low, high) if low <= test.cut < high:
            return "=", value_words(high if test.above else low)
    return test.comparison, value_words(test.value)


def condition_words(term: Term, levels: Levels) -> str:
    return " ".join(condition_pieces(term, levels))


def conjunction_words(conditions: Sequence[Condition], levels: Levels) -> str:
    return " AND ".join(condition_words(term, levels) for term in terms_of(conditions))


def definition_words(schema: Schema, root: Rule) -> list[str]:
    """Each rule's definition in words, which may be `always` or `never`."""

    rest = "none of the rules above" if root.is_list and root.exceptions else "always"

    @cache  # Each later rule repeats most clauses of the one before.
    def words(clause: tuple[Term, ...]) -> str:
        either = " OR ".join(condition_words(term, schema.levels) for term in clause)
        return f"({either})" if clause[1:] else either

    return [
        "never" if clauses is None else " AND ".join(map(words, with_ranges(clauses))) or rest
        for clauses in definitions(schema, root)
    ]


def _reading_order(label: Label) -> Any:
    return natural_order(label) if isinstance(label, str) else label


def _enclosed(opening: str, pieces: list[str], closing: str) -> list[str]:
    enclosed = [opening + pieces[0], *pieces[1:]]
    enclosed[-1] += closing
    return enclosed
