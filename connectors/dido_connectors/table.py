"""What every connector offers, whichever engine holds the rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from sqlglot import exp

from dido_connectors.files import PathLike
from dido_connectors.spelling import Kind

if TYPE_CHECKING:
    import pyarrow as pa

Levels: TypeAlias = Mapping[str, tuple[Any, ...]]


@dataclass(frozen=True)
class Field:
    """A column as its source holds it."""

    name: str
    kind: Kind | None
    """None for lists, durations and whatever else no condition can test."""
    spelling: str = ""
    """How the source writes its values: see `dido_connectors.spelling`."""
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


class Table(Protocol):
    @property
    def fields(self) -> Mapping[str, Field]:
        """The columns by name, in the source's order."""

    @property
    def paths(self) -> tuple[Path, ...]:
        """The files that hold the rows, if any do."""

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should hear of how the source was read."""

    @property
    def is_text(self) -> bool:
        """Whether the source has no types of its own, so that they were told from its cells."""

    @property
    def position(self) -> exp.Expr:
        """A whole number below 2**52 that tells a row from the others, in every pass.

        In a local source it is the row's place, and so the same whatever format holds the rows.
        """

    def lot(self, salt: int, group: str | None = None) -> exp.Expr:
        """A number in [0, 1) for each row, or each value of `group`, independent between salts."""

    def value(self, name: str) -> exp.Expr:
        """A column in its kind: NaN is NULL, and a time is a timestamp in UTC without a zone."""

    def levels(self) -> Levels:
        """The categories, from the lowest, of each column that the source declares ordered."""

    def read_as_text(self, names: Collection[str]) -> None:
        """Take these columns as they are written, if the source has no types of its own."""

    def count(
        self, keys: Sequence[exp.Expr], weight: exp.Expr | None = None, limit: int | None = None
    ) -> list[tuple[Any, ...]]:
        """One `(*key, rows, weight)` for each key that occurs. A row weighs 1 by default."""

    def summarize(self, aggregates: Sequence[exp.Expr]) -> tuple[Any, ...]:
        """The value of each aggregate over all the rows."""

    def draw(
        self,
        columns: Mapping[str, exp.Expr],
        where: exp.Expr | None = None,
        limit: int | None = None,
    ) -> "pa.Table":
        """The named expressions for the rows that satisfy `where`, by position."""

    def write(self, path: PathLike, added: Mapping[str, exp.Expr]) -> int:
        """Stream the input, plus `added`, to a CSV or Parquet file, and count the rows.

        An added expression may refer to the others by name.
        """
