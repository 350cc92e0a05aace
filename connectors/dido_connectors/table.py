"""What every connector offers, whichever engine holds the rows."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from sqlglot import exp

if TYPE_CHECKING:
    import pyarrow as pa


class Table(Protocol):
    @property
    def position(self) -> exp.Expr:
        """Each row's place in the source, from 0: the same whatever format holds the rows."""

    def count(
        self, keys: Sequence[exp.Expr], weight: exp.Expr | None = None
    ) -> list[tuple[Any, ...]]:
        """One `(*key, rows, weight)` for each key that occurs."""

    def draw(self, columns: Mapping[str, exp.Expr], where: exp.Expr | None = None) -> "pa.Table":
        """The named expressions for the rows that satisfy `where`, in the source's order."""
