"""A table whose rows DuckDB scans, wherever they lie."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from dido_connectors.casting import typed
from dido_connectors.engine import Engine, quoted, sql
from dido_connectors.scan import POSITION, Scan
from dido_connectors.table import Field, Levels

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass
class DuckTable:
    """See `Table` for what each member means."""

    engine: Engine
    scan: Scan
    paths: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()
    queried: tuple[Field, ...] = ()
    condition: str = "true"
    """The user's choice of rows. It leaves their positions as they are in the whole source."""
    is_text = is_workbook = False
    dialect = "duckdb"

    @property
    def fields(self) -> Mapping[str, Field]:
        return self.scan.fields

    @property
    def position(self) -> exp.Expr:
        return exp.column(POSITION, quoted=True)

    def row_hash(self, salt: int, group: str | None = None) -> exp.Expr:
        # Samples by hash(position, salt) would not be independent, as these are.
        identity = self.position
        if group is not None:
            value = self.value(group)
            is_number = self.fields[group].kind == "number"
            # One format's integers are another's doubles.
            value = exp.cast(value, "DOUBLE") if is_number else value
            identity = exp.Anonymous(this="hash", expressions=[value])
        salted = exp.BitwiseXor(this=identity, expression=exp.Literal.number(salt))
        hashed = exp.cast(exp.Anonymous(this="hash", expressions=[salted]), "DOUBLE")
        return hashed * exp.Literal.number(2.0**-64)

    def value(self, name: str) -> exp.Expr:
        return typed(self.scan.column(name), self.fields[name])

    def levels(self) -> Levels:
        return self.scan.levels()

    def sql(self, value: exp.Expr) -> str:
        return sql(value)

    def count(
        self,
        keys: Sequence[exp.Expr],
        weight: exp.Expr | None = None,
        limit: int | None = None,
        summed: Sequence[exp.Expr] = (),
    ) -> list[tuple[Any, ...]]:
        total = "count(*)::DOUBLE" if weight is None else f"fsum({sql(weight)})"
        selected = ", ".join(
            [*map(sql, keys), "count(*)", total, *(f"fsum({sql(v)})" for v in summed)]
        )
        places = ", ".join(str(place + 1) for place in range(len(keys)))
        grouping = f"GROUP BY {places} ORDER BY {places}" if keys else "HAVING count(*) > 0"
        if limit is not None:
            grouping += f" LIMIT {limit:d}"
        return self.engine.rows(f"SELECT {selected} FROM {self.rows} {grouping}", self._reading)

    def summarize(self, aggregates: Sequence[exp.Expr]) -> tuple[Any, ...]:
        if not aggregates:
            return ()
        selected = ", ".join(map(sql, aggregates))
        return self.engine.rows(f"SELECT {selected} FROM {self.rows}", self._reading)[0]

    def draw(
        self,
        columns: Mapping[str, exp.Expr],
        where: exp.Expr | None = None,
        limit: int | None = None,
    ) -> "pa.Table":
        # DuckDB keeps the order of a plain scan, so nothing needs sorting.
        query = f"SELECT {', '.join(map(sql, columns.values())) or 'NULL'} FROM {self.rows}"
        if where is not None:
            query += f" WHERE {sql(where)}"
        if limit is not None:
            query += f" LIMIT {limit:d}"
        drawn = self.engine.arrow(query, self._reading)
        return drawn.rename_columns(list(columns)) if columns else drawn.select([])

    def as_given(self) -> tuple[str, dict[str, str]]:
        """The rows to copy from, and the expression of each column's unchanged value."""
        return self.rows, {name: quoted(alias) for name, alias in self.scan.aliases.items()}

    @property
    def rows(self) -> str:
        return f"(SELECT * FROM ({self.scan.query}) WHERE {self.condition})"

    @property
    def _reading(self) -> str:
        return f"read {self.paths[0] if len(self.paths) == 1 else 'the table'}"
