"""The rules as one SELECT, which adds the same columns as the `predict` command."""

from collections.abc import Iterable, Mapping, Sequence

from sqlglot import exp
from sqlglot.errors import SqlglotError

from dido_connectors.errors import DidoError
from dido_mine.domains.tables.passes import quick_rule_number
from dido_mine.export.programs.dialects import dialect_name, written_in
from dido_mine.export.words.spreadsheets import inert
from dido_mine.export.words.standalone import definitions
from dido_mine.network.cases import Label
from dido_mine.network.rules import Network
from dido_mine.network.schema import Schema
from dido_mine.network.sql import MOST_NESTED, by_rule, literal, rule_number

PREDICTION = "dido_prediction"
RULE = "dido_rule"
WHY = "dido_why"

_SOURCE = "dido_source"
_MOST_NESTED_IN_SQLITE = 2
"""Its parser's stack holds 100 entries, and reading one written number can take 60."""


def render(schema: Schema, network: Network, dialect: str, table: str) -> str:
    dialect = dialect_name(dialect)
    columns = {
        column.name: column.sql()
        for column in schema.features
        if column.name in network.root.columns
    }
    # The prediction repeats the conditions: it reads well, and can stand before the rule.
    predictions = (network.outcomes[place] for place in network.predictions)
    depth = _MOST_NESTED_IN_SQLITE if dialect == "sqlite" else MOST_NESTED
    decided = exp.select(
        exp.Column(this=exp.Star(), table=exp.to_identifier(_SOURCE)),
        exp.alias_(by_rule(network.root, columns, predictions, depth), PREDICTION, copy=False),
        exp.alias_(rule_number(network.root, columns, depth), RULE, copy=False),
    ).from_(exp.alias_(_table(table, dialect), _SOURCE, table=True), copy=False)
    _refuse_clashes(decided)
    rates = (
        exp.alias_(rate, name, quoted=True, copy=False) for name, rate in _rates(network).items()
    )
    query = exp.select(exp.Star(), *rates).from_(
        decided.subquery("decided", copy=False), copy=False
    )
    return written_in(dialect, query)


def added_columns(
    network: Network,
    columns: Mapping[str, exp.Expr],
    explained: Schema | None = None,
    *,
    for_spreadsheets: bool = False,
) -> dict[str, exp.Expr]:
    """The same columns for a connector to append, in order. The others look up the rule's.

    Given the schema as `explained`, the last is the deciding rule's definition.
    """

    def looked_up(values: Iterable[Label]) -> exp.Expr:
        return _by_number([inert(value) if for_spreadsheets else value for value in values])

    def why(schema: Schema) -> exp.Expr:
        usual = looked_up(definitions(schema, network))
        whole = [c.name for c in schema.features if not c.has_gaps and c.name in columns]
        if not whole:
            return usual
        has_gap = exp.or_(*(exp.paren(columns[name]).is_(exp.null()) for name in whole))
        exact = looked_up(definitions(schema, network, any_gaps=True))
        return exp.case().when(has_gap, exact, copy=False).else_(usual, copy=False)

    return {
        PREDICTION: looked_up(network.outcomes[place] for place in network.predictions),
        RULE: quick_rule_number(network.root, columns),
        **_rates(network),
        **({WHY: why(explained)} if explained else {}),
    }


def _refuse_clashes(select: exp.Select) -> None:
    """Some engines would quietly look the rates up by an earlier run's rule numbers."""
    names = (PREDICTION, RULE)
    reserved = exp.select(*(exp.alias_(literal(1), name) for name in names)).subquery("reserved")
    reserved.add_comments(["Fails as ambiguous if the table already has one of these columns."])
    select.join(reserved, join_type="cross", copy=False)
    select.where(*(exp.column(name).is_(exp.null()).not_() for name in names), copy=False)


def _rates(network: Network) -> dict[str, exp.Expr]:
    rates = (_by_number(values.tolist()) for values in network.rates.T)
    return dict(zip(rate_names(network.outcomes), rates, strict=True))


def rate_names(outcomes: Iterable[Label]) -> list[str]:
    """A column name for each outcome, distinct even to an engine that ignores letter case."""
    names: dict[str, str] = {}
    for outcome in outcomes:
        name = f"dido_p_{outcome}"
        while name.lower() in names:
            name += "_"
        names[name.lower()] = name
    return list(names.values())


def _by_number(values: Sequence[Label]) -> exp.Expr:
    branches = [exp.If(this=literal(n), true=literal(value)) for n, value in enumerate(values, 1)]
    return exp.Case(this=exp.column(RULE), ifs=branches)


def _table(name: str, dialect: str) -> exp.Table:
    try:
        return exp.to_table(name, dialect=dialect)
    except SqlglotError as error:
        raise DidoError(f"{name!r} is not a table's name. Write it as you would in SQL.") from error
