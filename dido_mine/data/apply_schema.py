"""Applies a stored schema to an opened table, which may be in another format than the first."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from sqlglot import exp

from dido_connectors.errors import DidoError, find_name, option
from dido_connectors.spelling import DECIMAL_COMMA, DECIMAL_POINT, WRITTEN, is_too_large
from dido_connectors.table import Field, Table
from dido_mine.rules.dialects import dialect_named
from dido_mine.rules.history import History
from dido_mine.rules.schema import Column, Schema
lazy from dido_connectors.sources import open_table

HOLDS = {"number": "numbers", "time": "times", "text": "text", "boolean": "booleans"}
SQL_TYPES = {"number": "DOUBLE", "time": "TIMESTAMP", "text": "TEXT", "boolean": "BOOLEAN"}


class MissingColumnError(DidoError):
    """The rules test a column that the data lacks."""


@contextmanager
def naming_query(query: str) -> Iterator[None]:
    """Add the fit's query, if it had one, to the error for a missing column."""
    try:
        yield
    except MissingColumnError as error:
        if not query:
            raise
        advice = f"The fit read a query, which may make it: {option('query', query)}"
        raise DidoError(f"{error} {advice}") from None


@contextmanager
def reopen(
    source: Any, schema: Schema, history: History, needed: Sequence[Column], **reading: Any
) -> Iterator[Table]:
    """Open other rows for a model, so that the `needed` columns are read as the fit read them."""
    # Under a query, the source's columns are the query's input.
    expect = expecting(schema.queried if history.query and reading.get("query") else needed)
    with naming_query(history.query), open_table(source, expect=expect, **reading) as table:
        yield table


def expecting(columns: Iterable[Column]) -> Callable[[Sequence[str]], dict[str, Field]]:
    """For `Reading.expect`, so that a text file is read as the fit read its own.

    Left to itself, a file may have no cell to show that 2.500 is thousands, or 250.10 a code.
    """

    def expect(names: Sequence[str]) -> dict[str, Field]:
        fields, known = {}, set(names)
        for column in columns:
            with suppress(DidoError):
                name = column.name if column.name in known else find_name(column.name, names)
                fields[name] = Field(name, column.kind, column.spelling)
        return fields

    return expect


def expressions(table: Table, columns: Iterable[Column]) -> dict[str, exp.Expr]:
    """What the rules see of each column in a query of `table`, under the column's name."""
    found = needed_names(columns, table.fields).items()
    return {c.name: recoded(table, c, typed_value(table, name, c)) for name, c in found}


def recoded(table: Table, column: Column, value: exp.Expr) -> exp.Expr:
    """A typed value as rules see it: its label, its level's place, its band or its side."""
    if column.merged or column.levels:
        dialect = dialect_named(table.dialect)
        value = exp.Var(
            this=f"({dialect.placed(dialect.labelled(table.sql(value), column), column)})"
        )
    return column.as_outcome(value)


def needed_names(columns: Iterable[Column], names: Collection[str]) -> dict[str, Column]:
    """The columns that the rules need, each under the name that a table gives it."""
    lacking = "The rules need a column that the data lacks."
    found: dict[str, Column] = {}
    for column in columns:
        try:
            name = column.name if column.name in names else find_name(column.name, names)
        except DidoError as error:
            raise MissingColumnError(f"{lacking} {error}") from None
        if name in found:
            both = f"{found[name].name!r} and {column.name!r}"
            raise MissingColumnError(f"{lacking} They test both {both}, and it has only {name!r}.")
        found[name] = column
    return found


def retyped(column: Column, found: str) -> DidoError:
    expected = f"The rules need {HOLDS[column.kind]} in column {column.name!r}"
    if "%" in (form := column.spelling.form) or form in (DECIMAL_POINT, DECIMAL_COMMA):
        expected += f", written as {form}"
    return DidoError(f"{expected}, but it holds {found}. Correct or convert the column.")


def refuse_points(column: Column, largest: float) -> None:
    """`largest` is of a column's numbers, which have no percent sign."""
    if is_too_large(largest, column.spelling):
        problem = f"The fit read 40% as 0.4 in column {column.name!r}, which now holds {largest:g}."
        raise DidoError(f"{problem} Add the percent signs, or divide by 100.")


def first_misfit(table: Table, field: Field) -> str | None:
    """A cell of a text column that cannot be read in the kind and spelling of `field`."""
    assert field.kind is not None
    text = table.sql(table.value(field.name))
    misfit = dialect_named(table.dialect).misfit(text, field.kind, field.spelling)
    return table.summarize([exp.Var(this=f"MIN(CASE WHEN {misfit} THEN {text} END)")])[0]


def typed_value(table: Table, name: str, column: Column) -> exp.Expr:
    """The value of the table's column `name` in the kind of `column`, or else an error."""
    field, value = table.fields[name], table.value(name)
    if field.kind == column.kind == "number":
        has_signs = field.spelling.has_percent_signs
        if has_signs and not column.spelling.percent:
            raise retyped(column, "percentages, which the fit did not see: 40% may be 40 or 0.4")
        if column.spelling.largest_bare and not has_signs:
            [largest] = table.summarize([exp.Max(this=exp.Abs(this=value.copy()))])
            refuse_points(column, largest or 0)
        return value
    if field.kind == column.kind == "text" and table.is_text:
        # A text file cannot tell an empty word from a missing one.
        has_blank = (
            column.seen and column.seen.digests and "" in column.seen and not column.has_gaps
        )
        return exp.Coalesce(this=value, expressions=[exp.convert("")]) if has_blank else value
    if field.kind == column.kind and (column.kind != "text" or column.spelling.form != WRITTEN):
        return value
    if field.kind == "text":
        return _from_text(table, field, column)
    if column.kind == "text" and field.kind in ("number", "boolean") and column.known[2]:
        return _as_text(value, field)
    if (column.kind, field.kind) == ("boolean", "number"):  # As SQLite and Stata store them.
        is_other = exp.case().when(value.neq(0).and_(value.neq(1)), exp.true())
        if table.summarize([exp.Count(this=is_other)]) == (0,):
            return exp.paren(value.eq(1))
    # A column without values has whatever type its writer fell back on.
    if table.summarize([exp.Count(this=value)]) == (0,):
        return exp.cast(exp.null(), SQL_TYPES[column.kind])
    raise retyped(column, HOLDS.get(field.kind or "", "values of another type"))


def _from_text(table: Table, field: Field, column: Column) -> exp.Expr:
    if column.kind != "text":
        if cell := first_misfit(table, replace(field, kind=column.kind, spelling=column.spelling)):
            raise retyped(column, repr(cell))
        if field.doubt:
            raise DidoError(f"Cannot read column {field.name!r}: {field.doubt}.")
    text = table.sql(table.value(field.name))
    return exp.Var(this=f"({dialect_named(table.dialect).written(text, column)})")


def _as_text(value: exp.Expr, field: Field) -> exp.Expr:
    """As `category` writes a number or a boolean that stands for a category."""
    text = exp.cast(value, "TEXT")
    if field.kind == "boolean":
        return text
    digits = exp.cast(exp.cast(value, "DECIMAL(38, 0)"), "TEXT")
    whole = exp.DPipe(this=digits, expression=exp.convert(".0"))
    return exp.case().when((exp.paren(value) % 1).eq(0), whole).else_(text)
