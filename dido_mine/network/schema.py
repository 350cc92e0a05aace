"""What each column means. It is decided once, stored in the model, and replayed ever after."""

from dataclasses import dataclass, field

from sqlglot import exp

from dido_connectors.spelling import Kind, trimmed, typed
from dido_connectors.table import Levels
from dido_mine.network.sql import literal

__all__ = ["Column", "Kind", "Levels", "Schema"]

MOST_OUTCOMES = 1_000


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
    levels: tuple[str, ...] = ()
    """Ordered categories, from the lowest. Conditions test a value's place here, from 0."""
    cuts: tuple[float, ...] = ()
    """For a measured target, the highest number of each band but the last."""

    @property
    def bands(self) -> list[str]:
        ends = [str(cut).removesuffix(".0") for cut in self.cuts]
        lows, highs = ["", *(f"over {end}" for end in ends)], [f"up to {end}" for end in ends]
        return [f"{low} {high}".strip() for low, high in zip(lows, [*highs, ""], strict=True)]

    @property
    def recoded_kind(self) -> Kind:
        return "number" if self.levels else "text" if self.cuts else self.kind

    def sql(self) -> exp.Expr:
        """The column's value in a query of the source that was learned from."""
        column = exp.column(self.alias or self.name, quoted=True)
        return self.recoded(typed(column, self.kind, self.spelling))

    def recoded(self, value: exp.Expr) -> exp.Expr:
        """A typed value as rules see it: its level's place, its band, or its merged label."""
        if self.levels:
            places = [exp.If(this=literal(v), true=literal(n)) for n, v in enumerate(self.levels)]
            return exp.Case(this=value.copy(), ifs=places)
        if self.cuts:
            tests = [*(value <= literal(cut) for cut in self.cuts), value > literal(self.cuts[-1])]
            bands = zip(tests, self.bands, strict=True)
            return exp.Case(ifs=[exp.If(this=test, true=literal(band)) for test, band in bands])
        if not self.merged:
            return value
        labels = exp.case(exp.Lower(this=trimmed(value)))
        for folded, label in self.merged:
            labels.when(exp.Literal.string(folded), exp.Literal.string(label), copy=False)
        return labels.else_(exp.cast(value, "TEXT"), copy=False)


@dataclass(frozen=True)
class Schema:
    features: tuple[Column, ...]
    """The columns that rules may test, in the source's order."""
    target: Column
    notes: tuple[str, ...] = ()
    """Each decision about a column that the user should hear of, in one sentence."""

    @property
    def levels(self) -> Levels:
        return {column.name: column.levels for column in self.features if column.levels}
