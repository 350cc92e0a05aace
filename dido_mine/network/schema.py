"""What each column means. It is decided once, stored in the model, and replayed ever after."""

from dataclasses import dataclass, field

from sqlglot import exp

from dido_connectors.spelling import Kind, trimmed, typed
from dido_connectors.table import Levels
from dido_mine.network.cases import Label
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
    positive: Label | None = None
    """For a target, the outcome that is set against all the rest."""
    has_gaps: bool = field(default=True, compare=False)
    """False if none of the rows that were learned from lacked a value. Only wording uses it."""

    @property
    def sides(self) -> tuple[str, str]:
        """What the rest and the positive outcome are called."""
        label = str(self.positive)
        return f"not {label}", label

    @property
    def bands(self) -> list[str]:
        ends = [str(cut).removesuffix(".0") for cut in self.cuts]
        lows, highs = ["", *(f"over {end}" for end in ends)], [f"up to {end}" for end in ends]
        return [f"{low} {high}".strip() for low, high in zip(lows, [*highs, ""], strict=True)]

    @property
    def recoded_kind(self) -> Kind:
        return (
            "number"
            if self.levels
            else "text"
            if self.cuts or self.positive is not None
            else self.kind
        )

    def sql(self) -> exp.Expr:
        """The column's value in a query of the source that was learned from."""
        column = exp.column(self.alias or self.name, quoted=True)
        return self.recoded(typed(column, self.kind, self.spelling))

    def recoded(self, value: exp.Expr) -> exp.Expr:
        """A typed value as rules see it: its level's place, its band, its label or its side."""
        value = self._labelled(value)
        if self.positive is None:
            return value
        rest, positive = map(literal, self.sides)
        chosen = literal(self.positive)
        return exp.case().when(value.eq(chosen), positive).when(value.neq(chosen), rest)

    def _labelled(self, value: exp.Expr) -> exp.Expr:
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
    weight: str | None = None
    """The column that says how many cases each row stands for."""
    group: str | None = None
    """The column whose rows belong together, such as a patient's visits."""

    @property
    def levels(self) -> Levels:
        return {column.name: column.levels for column in self.features if column.levels}
