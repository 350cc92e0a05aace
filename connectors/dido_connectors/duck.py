"""A table whose rows DuckDB scans, wherever they lie."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from dido_connectors.engine import Engine, distinct_names, parquet_options, quoted, sql
from dido_connectors.errors import DidoError
from dido_connectors.files import PathLike, replacing
from dido_connectors.scan import POSITION, Scan
from dido_connectors.spelling import typed
from dido_connectors.table import Field, Levels

if TYPE_CHECKING:
    import pyarrow as pa

TEXT_OUTPUTS = {
    ".csv": "FORMAT csv",
    ".csv.gz": "FORMAT csv, COMPRESSION gzip",
    ".tsv": "FORMAT csv, DELIMITER '\t'",
}
PARQUET_OUTPUTS = (".parquet", ".pq")


@dataclass
class DuckTable:
    """See `Table` for what each member means."""

    engine: Engine
    scan: Scan
    paths: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()
    condition: str = "true"
    """The user's choice of rows. It leaves their positions as they are in the whole source."""
    is_text = False

    @property
    def fields(self) -> Mapping[str, Field]:
        return self.scan.fields

    @property
    def position(self) -> exp.Expr:
        return exp.column(POSITION, quoted=True)

    def lot(self, salt: int, group: str | None = None) -> exp.Expr:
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
        field = self.fields[name]
        return typed(self.scan.column(name), field.kind or "text", field.spelling)

    def levels(self) -> Levels:
        return self.scan.levels()

    def read_as_text(self, names: Collection[str]) -> None:
        pass

    def count(
        self, keys: Sequence[exp.Expr], weight: exp.Expr | None = None, limit: int | None = None
    ) -> list[tuple[Any, ...]]:
        total = "count(*)::DOUBLE" if weight is None else f"fsum({sql(weight)})"
        selected = ", ".join([*map(sql, keys), "count(*)", total])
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

    def write(self, path: PathLike, added: Mapping[str, exp.Expr]) -> int:
        taken = {name.lower() for name in self.fields}
        if clash := next((name for name in added if name.lower() in taken), None):
            raise DidoError(f"The input already has a column {clash!r}. Drop or rename it.")
        n_columns = len(self.fields) + len(added)
        options = _output_options(path, n_columns)
        rows, inputs = self._as_given(typed_output=str(path).lower().endswith(PARQUET_OUTPUTS))

        # An expression that others use gets a subquery of its own, to be computed only once.
        used = {column.name for value in added.values() for column in value.find_all(exp.Column)}
        aliases = dict(zip(added, map(quoted, distinct_names(list(added))), strict=True))
        outputs = {name: f"{sql(value)} AS {aliases[name]}" for name, value in added.items()}
        for name in filter(used.__contains__, added):
            rows, outputs[name] = f"(SELECT *, {outputs[name]} FROM {rows})", aliases[name]
        selected = ", ".join([*inputs, *outputs.values()])
        with replacing(path, self.paths) as partial, self.engine.streaming(n_columns):
            query = f"SELECT {selected} FROM {rows}"
            return self.engine.copy(query, partial, options, f"write {path}")

    @property
    def rows(self) -> str:
        return f"(SELECT * FROM ({self.scan.query}) WHERE {self.condition})"

    @property
    def _reading(self) -> str:
        return f"read {self.paths[0] if len(self.paths) == 1 else 'the table'}"

    def _as_given(self, typed_output: bool) -> tuple[str, list[str]]:
        """The rows to write from, and the expressions of their unchanged input values."""
        return self.rows, [quoted(alias) for alias in self.scan.aliases.values()]


def _output_options(path: PathLike, n_columns: int) -> str:
    name = str(path).lower()
    if name.endswith(PARQUET_OUTPUTS):
        return parquet_options(n_columns)
    for suffix, options in TEXT_OUTPUTS.items():
        if name.endswith(suffix):
            return options
    raise DidoError(f"Cannot tell what format {path} should have. End it in .csv or .parquet.")
