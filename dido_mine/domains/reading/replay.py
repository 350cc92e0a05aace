"""Replays a stored schema on an opened table, which may be in another format than the first."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from sqlglot import exp

from dido_connectors.errors import DidoError, find_name
from dido_connectors.spelling import WHOLE, WRITTEN, misfit, typed
from dido_connectors.table import Field, Table
from dido_mine.network.schema import Column

HOLDS = {"number": "numbers", "time": "times", "text": "text", "boolean": "booleans"}
SQL_TYPES = {"number": "DOUBLE", "time": "TIMESTAMP", "text": "TEXT", "boolean": "BOOLEAN"}


def expressions(table: Table, columns: Iterable[Column]) -> dict[str, exp.Expr]:
    """The typed value of each column in a query of `table`, under the column's name."""
    found = needed_names(columns, table.fields)
    # The codes 250.10 and 250.1 differ, though this file may have none with a letter to show it.
    table.read_as_text([name for name, column in found.items() if column.kind == "text"])
    return {
        column.name: column.recoded(_value(table, table.fields[name], column))
        for name, column in found.items()
    }


def needed_names(columns: Iterable[Column], names: Collection[str]) -> dict[str, Column]:
    """The columns that the rules need, each under the name that a table gives it."""
    lacking = "The rules need a column that the data lacks."
    found: dict[str, Column] = {}
    for column in columns:
        try:
            name = column.name if column.name in names else find_name(column.name, names)
        except DidoError as error:
            raise DidoError(f"{lacking} {error}") from None
        if name in found:
            both = f"{found[name].name!r} and {column.name!r}"
            raise DidoError(f"{lacking} They test both {both}, and it has only {name!r}.")
        found[name] = column
    return found


def retyped(column: Column, found: str) -> DidoError:
    expected = f"The rules need {HOLDS[column.kind]} in column {column.name!r}"
    return DidoError(f"{expected}, but it holds {found}. Correct or convert the column.")


def first_misfit(table: Table, field: Field) -> str | None:
    """A cell of a text column that cannot be read in the kind and spelling of `field`."""
    assert field.kind is not None
    text = table.value(field.name)
    unread = exp.case().when(misfit(text, field.kind, field.spelling), text)
    return table.summarize([exp.Min(this=unread)])[0]


def _value(table: Table, field: Field, column: Column) -> exp.Expr:
    value = table.value(field.name)
    if field.kind == column.kind:
        is_padded = field.kind == "text" and column.spelling == WRITTEN and not table.is_text
        return typed(value, "text", WRITTEN) if is_padded else value
    if field.kind == "text":
        spelling = WRITTEN if column.spelling in ("", WHOLE) else column.spelling
        if cell := first_misfit(table, replace(field, kind=column.kind, spelling=spelling)):
            raise retyped(column, repr(cell))
        return typed(value, column.kind, spelling)
    # A column without values has whatever type its writer fell back on.
    if table.summarize([exp.Count(this=value)]) == (0,):
        return exp.cast(exp.null(), SQL_TYPES[column.kind])
    raise retyped(column, HOLDS.get(field.kind or "", "values of another type"))
