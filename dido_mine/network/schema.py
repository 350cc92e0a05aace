"""What each column means. It is decided once, stored in the model, and replayed ever after."""

from dataclasses import dataclass, field

from sqlglot import exp

from dido_connectors.spelling import Kind, trimmed, typed

__all__ = ["Column", "Kind", "Schema"]


@dataclass(frozen=True)
class Column:
    """Two columns are equal if they mean the same, however their sources wrote them."""

    name: str
    kind: Kind
    nominal: bool
    """Tested by lists of categories rather than thresholds: text, booleans and numeric codes."""
    spelling: str = field(default="", compare=False)
    """How the source wrote the values: see `dido_connectors.spelling`."""
    alias: str | None = field(default=None, compare=False)
    """The name that DuckDB gives the column when it reads that source, if that is another."""
    merged: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    """Categories that came in several letter cases: each in lower case, with its label."""

    def sql(self) -> exp.Expr:
        """The column's value in a query of the source that was learned from."""
        column = exp.column(self.alias or self.name, quoted=True)
        return self.merging(typed(column, self.kind, self.spelling))

    def merging(self, text: exp.Expr) -> exp.Expr:
        """`text`, with one label for all the letter cases of each merged category."""
        if not self.merged:
            return text
        labels = exp.case(exp.Lower(this=trimmed(text)))
        for folded, label in self.merged:
            labels.when(exp.Literal.string(folded), exp.Literal.string(label), copy=False)
        return labels.else_(exp.cast(text, "TEXT"), copy=False)


@dataclass(frozen=True)
class Schema:
    features: tuple[Column, ...]
    """The columns that rules may test, in the source's order."""
    target: Column
    notes: tuple[str, ...] = ()
    """Each decision about a column that the user should hear of, in one sentence."""
