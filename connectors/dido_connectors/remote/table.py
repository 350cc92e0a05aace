"""Everything about a remote table that does not depend on its engine."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from sqlglot import exp
lazy import pyarrow as pa

from dido_connectors.casting import typed
from dido_connectors.engine import distinct_names
from dido_connectors.errors import DidoError, find_name
from dido_connectors.spelling import WHOLE, Spelling
from dido_connectors.table import POSITION, Field, Table

POSITIONS = 2**52
"""A position travels as a double."""
BUCKETS = 4_096
MAX_COPIES = 1.2
"""Rows with one hash are drawn together. That does no harm while a row has so few copies."""


class Server(Protocol):
    """One table in one engine. It calls the table `cases`, and its columns c0, c1 and so on."""

    fields: Mapping[str, Field]
    primary_key: Sequence[str]
    dialect: str

    def sql(self, value: exp.Expr) -> str: ...

    def hashed(self, values: Sequence[tuple[exp.Expr, Field]], salt: int) -> exp.Expr:
        """A signed 64-bit hash of some values, any of which may be NULL."""

    def fetch(self, query: exp.Select) -> pa.Table: ...

    def stream(self) -> pa.RecordBatchReader:
        """The whole table, under its own names."""


class RemoteTable(Table):
    """A row's position is a hash of its key, or else of its values."""

    def __init__(self, server: Server, key: Sequence[str] = ()) -> None:
        names = list(server.fields)
        self._server, self.fields, self.dialect = server, server.fields, server.dialect
        # Expressions use the names that the local engine would, as --test-where does.
        self._aliases = dict(zip(names, distinct_names(names), strict=True))
        self._key = [find_name(name, names) for name in key]

    def row_hash(self, salt: int, columns: Sequence[str] = ()) -> exp.Expr:
        values = list(map(self._stored, columns)) or [(self.position, _WHOLE)]
        hashed = exp.cast(self._server.hashed(values, salt), exp.DataType.Type.DOUBLE)
        return exp.paren(hashed * _double(2.0**-64) + _double(0.5))

    def value(self, name: str) -> exp.Expr:
        return typed(*self._stored(name))

    def sql(self, value: exp.Expr) -> str:
        return self._server.sql(self.on_server(value))

    def aggregate(self, values: Sequence[exp.Expr], n_keys: int, limit: int | None) -> list[Any]:
        query = self._select(values)
        if places := [exp.Literal.number(place + 1) for place in range(n_keys)]:
            query = query.group_by(*places).order_by(*places)
        found = self._server.fetch(query if limit is None else query.limit(limit))
        return list(zip(*map(_listed, found.columns), strict=True))

    def draw(
        self,
        columns: Mapping[str, exp.Expr],
        where: exp.Expr | None = None,
        limit: int | None = None,
    ) -> pa.Table:
        if limit is not None:
            query = self._select([*columns.values(), exp.true()], where).limit(limit)
            drawn = self._server.fetch(query)
        else:
            drawn = self._server.fetch(self._select([*columns.values(), self.position], where))
            # Parallel workers answer in any order.
            drawn = drawn.sort_by(drawn.column_names[-1])
        return drawn.select(range(len(columns))).rename_columns(list(columns))

    def on_server(self, expression: exp.Expr) -> exp.Expr:
        """A copy of `expression` that calls the columns as the server does."""
        numbered = {alias.lower(): f"c{n}" for n, alias in enumerate(self._aliases.values())}
        expression = exp.paren(expression)
        for column in expression.find_all(exp.Column):
            if name := numbered.get(column.name.lower()):
                column.set("this", exp.to_identifier(name))
            elif column.name != POSITION and not column.name.startswith("dido_"):
                find_name(column.name, self.fields)
        return expression.this

    def _stored(self, name: str) -> tuple[exp.Expr, Field]:
        return exp.column(self._aliases[name], quoted=True), self.fields[name]

    def _select(self, values: Sequence[exp.Expr], where: exp.Expr | None = None) -> exp.Select:
        named = [self.on_server(value).as_(f"v{place}") for place, value in enumerate(values)]
        query = exp.Select(expressions=named).where(where and self.on_server(where), copy=False)
        if all(column.name != POSITION for column in query.find_all(exp.Column)):
            return query.from_("cases", copy=False)
        rows = exp.select("*", self._identity.as_(POSITION, quoted=True)).from_("cases")
        return query.from_(rows.subquery("placed"), copy=False)

    @cached_property
    def _identity(self) -> exp.Expr:
        """A number that tells a row from the others, and is the same in every pass and fit."""
        readable = [name for name, field in self.fields.items() if field.kind]
        names = self._key or self._server.primary_key or readable
        hashed = self.on_server(self._server.hashed(list(map(self._stored, names)), 0))
        is_known_unique = self._server.primary_key and not self._key
        if not is_known_unique and self._copies(hashed) > MAX_COPIES:
            if self._key:
                key = ", ".join(self._key)
                raise DidoError(f"The key {key} has repeats. Give a unique key, or none.")
            # Copies are interchangeable, so it does not matter which gets which number.
            copy = exp.Window(this=exp.RowNumber(), partition_by=[hashed], order=_any_order(hashed))
            hashed = self._server.hashed([(hashed, _WHOLE), (copy, _WHOLE)], 0)
        return _low_bits(hashed, POSITIONS)

    def _copies(self, hashed: exp.Expr) -> float:
        """How many rows share the average row's hash: the dispersion of the counts in buckets."""
        bucket = _low_bits(hashed, BUCKETS).as_("v0")
        query = exp.select(bucket, "COUNT(*) AS v1").from_("cases").group_by("1")
        counts = np.array(self._server.fetch(query)["v1"].to_pylist(), float)
        counts = np.pad(counts, (0, BUCKETS - len(counts)))
        return float(counts.var() / counts.mean()) if counts.any() else 1.0


_WHOLE = Field("", "number", Spelling(WHOLE))


def _low_bits(hashed: exp.Expr, n_values: int) -> exp.Expr:
    mask = exp.Literal.number(n_values - 1)
    return exp.paren(exp.BitwiseAnd(this=exp.paren(hashed), expression=mask))


def _any_order(value: exp.Expr) -> exp.Order:
    """Spark wants an order even where all rows tie."""
    return exp.Order(expressions=[exp.Ordered(this=value.copy(), nulls_first=True)])


def _double(number: float) -> exp.Expr:
    return exp.Literal(this=f"{number:.17e}", is_string=False)


def _listed(column: pa.ChunkedArray) -> list[Any]:
    """A time that Python cannot hold becomes its first or last, as `infinity` does in DuckDB."""
    if str(column.type) != "timestamp[us]":
        return column.to_pylist()
    times = np.array(column.cast("int64").to_pylist(), "datetime64[us]")
    return times.clip(np.datetime64(datetime.min), np.datetime64(datetime.max)).tolist()
