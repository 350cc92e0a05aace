"""What every connector offers, whichever engine holds the rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sqlglot import exp
lazy import pyarrow as pa

from dido_connectors.spelling import Kind, Spelling

POSITION = "dido position"

type Levels = Mapping[str, tuple[Any, ...]]


@dataclass(frozen=True)
class Field:
    """A column as its source holds it."""

    name: str
    kind: Kind | None
    """None for lists, durations and whatever else no condition can test."""
    spelling: Spelling = field(default_factory=Spelling)
    alias: str | None = None
    """The name that DuckDB gives the column when left to itself, if that is another."""
    coded: bool = False
    """The source declares that the values are categories."""
    remark: str = ""
    """What the user should hear of how the column was read."""
    marks: tuple[str, ...] = ()
    """What was seen to stand for a missing value. A blank is the empty string."""
    doubt: str = ""
    """Why the column was left as text, though it looks like something else."""
    has_strays: bool = False
    """Whether the doubt is over a few words among numbers."""
    sample: Mapping[str, int] = field(default_factory=dict)
    """For text whose kind was told from its cells, the values looked at, with their rows."""
    type: str = ""
    """What its engine calls its type."""
    collation: str = ""
    """The collation that compares text exactly, if the column's own may not."""


@dataclass(frozen=True)
class Reading:
    """How to read a source that has no types of its own."""

    header: bool = True
    encoding: str | None = None
    expect: Callable[[Sequence[str]], Mapping[str, Field]] = lambda names: {}
    """Given the columns' names, what is known of some of them beforehand."""
    only_expected: bool = False
    """Whether no other column's value will be asked for."""
    copying: bool = False
    """Whether the rows are to be written out again, so that even an empty one counts."""


class Table(ABC):
    fields: Mapping[str, Field]
    """The columns by name, in the source's order."""
    dialect: str
    """Of its engine's SQL."""
    paths: tuple[Path, ...] = ()
    """The files that hold the rows, if any do."""
    notes: tuple[str, ...] = ()
    """What the user should hear of how the source was read."""
    queried: tuple[Field, ...] = ()
    """The columns of the text file that the table is a query of, if it is one."""
    is_text = False
    """Whether the source has no types of its own, so that they were told from its cells."""
    SUM = "SUM"

    @property
    def position(self) -> exp.Expr:
        """A whole number below 2**52 that tells a row from the others, in every pass.

        In a local source it is the row's place, and so the same whatever format holds the rows.
        """
        return exp.column(POSITION, quoted=True)

    @abstractmethod
    def row_hash(self, salt: int, columns: Sequence[str] = ()) -> exp.Expr:
        """A number in [0, 1) for each row, or for its `columns`, independent between salts."""

    @abstractmethod
    def value(self, name: str) -> exp.Expr:
        """A column in its kind: NaN is NULL, and a time is a timestamp in UTC without a zone."""

    def levels(self) -> Levels:
        """The categories, from the lowest, of each column that the source declares ordered."""
        return {}

    @abstractmethod
    def sql(self, value: exp.Expr) -> str:
        """An expression in the engine's own words. `exp.Var` makes an expression of such text."""

    def count(
        self,
        keys: Sequence[exp.Expr],
        weight: exp.Expr | None = None,
        limit: int | None = None,
        summed: Sequence[exp.Expr] = (),
        lacking: Sequence[exp.Expr] = (),
    ) -> list[tuple[Any, ...]]:
        """One `(*key, rows, weight, *sums, *gaps)` for each key that occurs.

        A row weighs 1 by default. The gaps are the rows in which each of `lacking` is NULL.
        """

        def total(value: exp.Expr) -> exp.Expr:
            return exp.Anonymous(this=self.SUM, expressions=[exp.cast(value, "DOUBLE")])

        rows = exp.Count(this=exp.Star())
        sums = [total(weight) if weight else exp.cast(rows, "DOUBLE"), *map(total, summed)]
        gaps = [rows - exp.Count(this=value.copy()) for value in lacking]
        groups = self.aggregate([*keys, rows, *sums, *gaps], len(keys), limit)
        return [group for group in groups if group[len(keys)]]

    def summarize(self, aggregates: Sequence[exp.Expr]) -> tuple[Any, ...]:
        """The value of each aggregate over all the rows."""
        return self.aggregate(aggregates, 0, None)[0] if aggregates else ()

    @abstractmethod
    def aggregate(self, values: Sequence[exp.Expr], n_keys: int, limit: int | None) -> list[Any]:
        """Rows of `values`, grouped and ordered by the first `n_keys` of them."""

    @abstractmethod
    def draw(
        self,
        columns: Mapping[str, exp.Expr],
        where: exp.Expr | None = None,
        limit: int | None = None,
    ) -> pa.Table:
        """The named expressions for the rows that satisfy `where`, by position."""
