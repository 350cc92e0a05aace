"""The columns that prediction adds to a table, as expressions for a connector."""

from collections.abc import Iterable, Mapping
from itertools import count

from sqlglot import exp

from dido_mine.export.words.standalone import definitions
from dido_mine.formatting import inert
from dido_mine.rules.conditions import Label
from dido_mine.rules.dialects.base import Dialect
from dido_mine.rules.network import Network
from dido_mine.rules.schema import Schema
from dido_mine.rules.sql import literal, quick_rule_number

PREDICTION = "dido_prediction"
RULE = "dido_rule"
WHY = "dido_why"
_ITEM_FROM_1 = {"duckdb": "list_extract", "spark": "element_at"}


def added_columns(
    network: Network,
    columns: Mapping[str, exp.Expr],
    explained: Schema | None = None,
    *,
    dialect: str = "duckdb",
    for_spreadsheets: bool = False,
) -> dict[str, exp.Expr]:
    """The columns in order. The others look up the rule's.

    Given the schema as `explained`, the last is the deciding rule's definition.
    """

    def item(array: exp.Expr) -> exp.Expr:
        return exp.Anonymous(this=_ITEM_FROM_1[dialect], expressions=[array, exp.column(RULE)])

    def looked_up(values: Iterable[Label]) -> exp.Expr:
        items = [literal(inert(value) if for_spreadsheets else value) for value in values]
        return item(exp.Array(expressions=items))

    def why(schema: Schema) -> exp.Expr:
        usual = looked_up(definitions(schema, network))
        whole = [c.name for c in schema.features if not c.has_gaps and c.name in columns]
        if not whole:
            return usual
        gaps = [exp.case().when(exp.paren(columns[n]).is_(exp.null()), exp.true()) for n in whole]
        has_gap = exp.Coalesce(this=gaps[0], expressions=[*gaps[1:], exp.false()])
        exact = looked_up(definitions(schema, network, any_gaps=True))
        return exp.case().when(has_gap, exact, copy=False).else_(usual, copy=False)

    rates = (item(_doubles(values.tolist())) for values in network.rates.T)
    return {
        PREDICTION: looked_up(network.outcomes[place] for place in network.predictions),
        RULE: quick_rule_number(network.root, columns),
        **dict(zip(rate_names(network.outcomes), rates, strict=True)),
        **({WHY: why(explained)} if explained else {}),
    }


def rate_names(outcomes: Iterable[Label], dialect: Dialect | None = None) -> list[str]:
    return distinct((f"dido_p_{outcome}" for outcome in outcomes), dialect)


def distinct(wanted: Iterable[str], dialect: Dialect | None = None) -> list[str]:
    """Names that differ even to an engine that ignores letter case, or cuts them short."""
    allowed = dialect.allowed_name if dialect else str
    names: dict[str, str] = {}
    for whole in wanted:
        name, numbers = whole, count(len(names) + 1)
        while allowed(name).lower() in names:
            is_cut = allowed(f"{name}_") == allowed(name)
            name = f"{allowed(whole)[:-6]}_{next(numbers)}" if is_cut else f"{name}_"
        names[allowed(name).lower()] = allowed(name)
    return list(names.values())


def _doubles(values: list[float]) -> exp.Expr:
    """An array as one string, which costs a parser far less than a constant for each number."""
    items = exp.Split(this=literal(" ".join(map(repr, values))), expression=literal(" "))
    return exp.cast(items, "ARRAY<DOUBLE>", copy=False)
