"""The rules as one SELECT, which adds the same columns as the `predict` command."""

from collections.abc import Iterable, Mapping, Sequence

from sqlglot import exp
from sqlglot.errors import SqlglotError

from dido_connectors.errors import DidoError
from dido_mine.export.dialects import dialect_name, written_in
from dido_mine.network.cases import Label
from dido_mine.network.rules import Network
from dido_mine.network.schema import Schema
from dido_mine.network.sql import by_rule, literal, rule_number

PREDICTION = "dido_prediction"
RULE = "dido_rule"


def render(schema: Schema, network: Network, dialect: str, table: str) -> str:
    dialect = dialect_name(dialect)
    columns = {
        column.name: column.sql()
        for column in schema.features
        if column.name in network.root.columns
    }
    # The prediction repeats the conditions: it reads well, and can stand before the rule.
    predictions = (network.outcomes[place] for place in network.predictions)
    decided = exp.select(
        exp.Star(),
        exp.alias_(by_rule(network.root, columns, predictions), PREDICTION, copy=False),
        exp.alias_(rule_number(network.root, columns), RULE, copy=False),
    ).from_(_table(table, dialect), copy=False)
    rates = (
        exp.alias_(rate, name, quoted=True, copy=False) for name, rate in _rates(network).items()
    )
    query = exp.select(exp.Star(), *rates).from_(decided.subquery("decided", copy=False))
    return written_in(dialect, query)


def added_columns(network: Network, columns: Mapping[str, exp.Expr]) -> dict[str, exp.Expr]:
    """The same columns for a connector to append, in order. The others look up the rule's."""
    predictions = [network.outcomes[place] for place in network.predictions]
    return {
        PREDICTION: _by_number(predictions),
        RULE: rule_number(network.root, columns),
        **_rates(network),
    }


def _rates(network: Network) -> dict[str, exp.Expr]:
    rates = (_by_number(values.tolist()) for values in network.rates.T)
    return dict(zip(_rate_names(network.outcomes), rates, strict=True))


def _rate_names(outcomes: Iterable[Label]) -> list[str]:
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
