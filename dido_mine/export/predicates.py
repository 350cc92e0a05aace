"""Each rule as an object for programs, with a predicate that selects its rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np
from sqlglot import exp

from dido_connectors.spelling import OFFSETS, ZONED
from dido_mine.metrics.summary import Summary
from dido_mine.rules.dialects import dialect_named
from dido_mine.rules.network import Condition, IsMissing, Label, Threshold
from dido_mine.rules.printing import definition_words
from dido_mine.rules.schema import Column, Schema
from dido_mine.rules.simplify import Definition, definitions
from dido_mine.rules.sql import predicate


@dataclass(frozen=True)
class RuleView:
    """One numbered rule. Its predicates are true of exactly the rows that it decides."""

    number: int
    definition: str
    prediction: Label
    conditions: tuple[Condition, ...]
    """Its own, after those that it is nested in. It takes the rows that no rule above has."""
    _clauses: Definition = field(repr=False)
    _schema: Schema = field(repr=False, compare=False)

    def sql(self, dialect: str = "duckdb") -> str:
        """For a WHERE clause, on the table as its source holds it."""
        engine = dialect_named(dialect)

        def words(test: Condition, column: Column) -> str:
            value = engine.column(engine.identifier(column.alias or column.name), column)
            written = predicate(
                test, exp.Var(this=f"({value})"), lambda v: exp.Var(this=engine.literal(v))
            )
            return written.sql(engine.name)

        return self._joined(words, " AND ", " OR ", never="1 = 0") or "1 = 1"

    def pandas(self) -> str:
        """For `DataFrame.query`, on columns that have their proper types."""
        return self._joined(_in_pandas, " and ", " or ", never="index != index") or "index == index"

    def _joined(
        self, words: Callable[[Condition, Column], str], both: str, either: str, never: str
    ) -> str:
        if self._clauses is None:
            return never
        columns = {column.name: column for column in self._schema.features}
        clauses = ([words(test, columns[test.column]) for test in each] for each in self._clauses)
        return both.join(f"({either.join(each)})" if each[1:] else each[0] for each in clauses)


def rule_views(summary: Summary) -> Iterator[RuleView]:
    schema, root = summary.schema, summary.root
    exact = definitions(schema.open_ended, replace(root, is_list=False))
    rules = zip(summary.rules, definition_words(schema, root), root.paths(), exact, strict=True)
    for rule, words, path, clauses in rules:
        yield RuleView(rule.number, words, rule.prediction, path, clauses, schema)


def _in_pandas(test: Condition, column: Column) -> str:
    name = "`" + column.name.replace("`", "``") + "`"
    if column.levels:
        matches = test.matches(np.append(np.arange(len(column.levels), dtype=float), np.nan))
        # A value that is no level counts as missing.
        listed = [
            level
            for level, match in zip(column.levels, matches, strict=False)
            if match != matches[-1]
        ]
        return f"{'~' * bool(matches[-1])}{name}.astype('string').isin({listed!r})"
    if isinstance(test, IsMissing):
        return f"{name}.{'notna' if test.negated else 'isna'}()"
    if isinstance(test, Threshold) and isinstance(test.value, datetime):
        form = column.spelling.form
        zone, offset = (", UTC", "+00:00") if form in (ZONED, OFFSETS) else ("", "")
        times = f"{name}.astype('datetime64[us{zone}]')"
        if form.startswith("%d") and "%m" in form:  # pandas would take the month to come first.
            times = f"@pd.to_datetime({name}, format={form!r})"
        holds = f"{times} {test.comparison} '{test.value}{offset}'"
    elif isinstance(test, Threshold):
        # pandas would round the limit to suit a column of single precision.
        value = test.value
        is_rounded = isinstance(value, float) and (abs(value) > 2**24 or value % 0.5 != 0)
        cell = f"{name}.astype('float64')" if is_rounded else name
        holds = f"{cell} {test.comparison} {value!r}"
    else:
        holds = f"{'~' * test.negated}{name}.isin({list(test.labels)!r})"
        if test.negated and not test.or_missing:
            return f"({holds} and {name}.notna())"
    return f"({holds} or {name}.isna())" if test.or_missing else holds
