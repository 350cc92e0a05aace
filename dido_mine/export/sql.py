"""The rules as SQL: the columns that `predict` adds, and one SELECT that adds the same.

The SELECT cleans each column once, finds the rule's number with one CASE, and looks up a row of
values for that rule. The dialects differ in how they keep the cleaned columns out of the result.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count

from sqlglot import exp
from sqlglot.errors import SqlglotError

from dido_connectors.errors import DidoError
from dido_connectors.spelling import ZONED
from dido_mine.formatting import inert
from dido_mine.metrics.summary import Predictions, Summary
from dido_mine.rules.dialects import dialect_named
from dido_mine.rules.dialects.base import Dialect
from dido_mine.rules.network import Label, Rule
from dido_mine.rules.printing import definition_words
from dido_mine.rules.schema import Column, Schema, key_of
from dido_mine.rules.simplify import surprises
from dido_mine.rules.sql import by_rule, literal, rule_number

NUMBER = "dido_number"
"""The deciding rule's, until it is looked up."""
AS_BOOLEAN = {"yes": "true", "no": "false", "t": "true", "f": "false"}
TEXT_FILE = re.compile(r"(?i).*\.(csv|tsv|txt)(\.gz|\.zst)?")

HIDING = """\
WITH cleaned AS (
  SELECT dido_source.*,
    {cleaned}
  FROM {table} AS dido_source
), decided AS (
  SELECT cleaned.*, {case} AS dido_number
  FROM cleaned
)
"""
QUERIES = {
    # A join would not keep the order of the rows.
    "duckdb": HIDING
    + """\
SELECT decided.* EXCLUDE ({hidden}), UNNEST(CAST([
  {rows}
][dido_number] AS STRUCT({fields})))
-- Fails as ambiguous if the table already has one of these columns.
FROM decided, (SELECT 1 AS dido_prediction, 1 AS dido_rule) WHERE dido_prediction = dido_rule""",
    "bigquery": HIDING
    + """\
SELECT decided.* EXCEPT ({hidden}), {added}
FROM decided
LEFT JOIN ({selects}) AS rules ON dido_rule = dido_number""",
    "postgres": """\
SELECT dido_source.*, {added}
FROM {table} AS dido_source
CROSS JOIN LATERAL (
  SELECT
    {cleaned}{fence}
) AS cleaned
CROSS JOIN LATERAL (
  SELECT {case} AS dido_number
) AS decided
LEFT JOIN (VALUES
  {rows}
) AS rules ({names}) ON dido_rule = dido_number""",
    # MariaDB has no LATERAL, but a JSON_TABLE sees the row too.
    "mysql": """\
{in_utc}SELECT {hint}dido_source.*, {added}
FROM {table} AS dido_source
CROSS JOIN JSON_TABLE(JSON_ARRAY(
    {unnamed}
), '$' COLUMNS ({paths})) AS cleaned
LEFT JOIN ({selects}) AS rules ON dido_rule = {case}""",
    "sqlite": """\
WITH dido_rules ({names}) AS (VALUES
  {rows}
)
SELECT dido_source.*, {added}
FROM {table} AS dido_source
LEFT JOIN dido_rules AS rules ON dido_rule = (
  SELECT {case}
  FROM (SELECT
    {cleaned}
  ) AS cleaned
)""",
    # Where nothing can hide a column, each condition does its own cleaning.
    "": """\
SELECT dido_source.*, {added}
FROM {table} dido_source
LEFT JOIN ({selects}) rules ON dido_rule = {case}""",
}
QUERIES |= {
    "spark": QUERIES["postgres"],
    "snowflake": QUERIES["bigquery"].replace("EXCEPT", "EXCLUDE"),
}
DUCKDB_TYPES = {str: "VARCHAR", bool: "BOOLEAN", int: "BIGINT", float: "DOUBLE"}
JSON_TYPES = {"number": "DOUBLE", "time": "DATETIME(6)", "text": "LONGBLOB", "boolean": "INT"}

PREDICTION = "dido_prediction"
RULE = "dido_rule"
WHY = "dido_why"
_ITEM_FROM_1 = {"duckdb": "list_extract", "spark": "element_at"}


def as_sql(summary: Summary, dialect: str, table: str) -> str:
    engine, root = dialect_named(dialect), summary.root
    engine.line_break = "\n      "
    columns = summary.schema.tested(root.columns)
    relation = _relation(table, engine, columns)
    template = QUERIES.get(engine.name, QUERIES[""]) if columns else QUERIES[""]
    cleaning = _cleaning(columns, root, engine, template)
    values = _values(summary.predictions, engine, template)
    return template.format(table=relation, **cleaning, **values)


def _cleaning(
    columns: Sequence[Column], root: Rule, engine: Dialect, template: str
) -> dict[str, str]:
    """The parts of a query that read the table's columns and give the rule's number."""
    if engine.name == "duckdb":
        columns = [_with_booleans(column, root) for column in columns]
    values = [engine.column(engine.identifier(c.alias or c.name), c) for c in columns]
    # Within a query of the table, a name must differ from those of its columns.
    prefix, qualifier = ("dido_", "") if template.startswith(HIDING) else ("", "cleaned.")
    wanted = (prefix + re.sub(r"(?a)\W+", "_", column.name)[:40] for column in columns)
    taken = [PREDICTION, RULE, NUMBER]
    names = [engine.identifier(name) for name in distinct([*taken, *wanted], engine)[len(taken) :]]
    is_inline = template == QUERIES[""]
    references = {
        column.name: exp.Var(this=f"({value})" if is_inline else qualifier + name)
        for column, name, value in zip(columns, names, values, strict=True)
    }
    numbers = range(1, root.n_rules + 1)
    case = by_rule(root, references, numbers, lambda v: exp.Var(this=engine.literal(v)))
    types = (_json_type(column) for column in columns)
    # A TIMESTAMP column is shown in the session's zone, and nothing tells it from a DATETIME.
    is_zoned = any(column.spelling.form == ZONED for column in columns)
    return {
        "cleaned": ",\n    ".join(f"{v} AS {name}" for v, name in zip(values, names, strict=True)),
        "unnamed": ",\n    ".join(values),
        "paths": ", ".join(
            f"{name} {type_} PATH '$[{place}]'"
            for place, (name, type_) in enumerate(zip(names, types, strict=True))
        ),
        "hidden": ", ".join([*names, NUMBER]),
        "case": "\n  ".join(_lines(case, engine)),
        # Or PostgreSQL would clean a column again for each condition.
        "fence": "\n  OFFSET 0" * (engine.name == "postgres"),
        "in_utc": "/*M! SET STATEMENT time_zone = '+00:00' FOR */\n" * is_zoned,
        "hint": "/*+ SET_VAR(time_zone = '+00:00') */ " * is_zoned,
    }


def _values(predictions: Predictions, engine: Dialect, template: str) -> dict[str, str]:
    """The parts of a query that give each rule's prediction and rates."""
    rules = enumerate(zip(predictions.labels, predictions.numbers, strict=True), start=1)
    is_number = not predictions.names

    def constant(label: Label) -> str:
        return _double(float(label)) if is_number else engine.literal(label)

    rows = [[constant(p), str(n), *map(_double, its.tolist())] for n, (p, its) in rules]
    rates = list(map(engine.identifier, number_names(predictions, engine)))
    names = [PREDICTION, RULE, *(f"p{n}" for n in range(1, len(rates) + 1))]
    double = engine.NUMBER if engine.name == "postgres" else "{0}"
    named = (
        f",\n  {double.format(f'rules.{p}')} AS {n}" for p, n in zip(names[2:], rates, strict=True)
    )
    prediction = f"{double.format(PREDICTION)} AS {PREDICTION}" if is_number else PREDICTION
    parts = {"added": f"{prediction}, {RULE}{''.join(named)}", "names": ", ".join(names)}
    if "{selects}" in template:
        rows[0] = [f"{value} AS {name}" for value, name in zip(rows[0], names, strict=True)]
        end = " FROM dual" * (engine.name == "oracle")
        selects = "\n  UNION ALL ".join(f"SELECT {', '.join(row)}{end}" for row in rows)
        return parts | {"selects": f"\n  {selects}\n"}
    label = DUCKDB_TYPES[type(predictions.labels[0])]
    fields = [f"{PREDICTION} {label}", f"{RULE} INTEGER", *(f"{name} DOUBLE" for name in rates)]
    rows_text = ",\n  ".join(f"({', '.join(row)})" for row in rows)
    return parts | {"rows": rows_text, "fields": ", ".join(fields)}


def _double(rate: float) -> str:
    """With an exponent, a number is a double in every engine but PostgreSQL."""
    digits = repr(rate)
    return digits if "e" in digits else f"{digits}e0"


def _lines(value: exp.Expr, engine: Dialect) -> Iterator[str]:
    """A CASE with a line for each rule, indented as the printed rules are."""
    if not isinstance(value, exp.Case):
        yield value.sql(engine.name)
        return
    yield "CASE"
    for branch in value.args["ifs"]:
        first, *rest = _lines(branch.args["true"], engine)
        yield f"  WHEN {branch.this.sql(engine.name, copy=False)} THEN {first}"
        yield from (f"  {line}" for line in rest)
    yield f"  ELSE {value.args['default'].sql(engine.name)} END"


def _json_type(column: Column) -> str:
    if column.is_whole_code:
        return "DECIMAL(38, 9)"
    return JSON_TYPES[column.recoded_kind]


def _with_booleans(column: Column, root: Rule) -> Column:
    """DuckDB's own reader makes booleans of yes and no, and the query may meet those."""
    labels = {key_of(label): label for label in root.labels[column.name] if isinstance(label, str)}
    has_own = column.seen is not None and column.seen.has_numbers
    if has_own or not labels.keys() <= AS_BOOLEAN.keys():
        return column
    added = {AS_BOOLEAN[key]: label for key, label in labels.items()}
    return replace(column, merged=tuple((added | dict(column.merged)).items()))


def _relation(name: str, engine: Dialect, columns: Sequence[Column]) -> str:
    try:
        table = exp.to_table(name, dialect=engine.name)
    except SqlglotError as error:
        raise DidoError(f"{name!r} is not a table's name. Write it as you would in SQL.") from error
    if engine.name != "duckdb":
        return table.sql(engine.name)
    # Left to itself, DuckDB would guess the file's quotes and the spelling of its values.
    written = table.sql("duckdb")
    if isinstance(table.this, exp.Identifier) and TEXT_FILE.fullmatch(table.name):
        written = f"""READ_CSV({engine.string(table.name)}, quote = '"', comment = '')"""
    has_types = re.search(r"(?i)(types|columns|all_varchar) *:?=", written)
    if written.lower().startswith("read_csv") and not has_types:
        texts = ", ".join(f"{engine.string(c.alias or c.name)}: 'VARCHAR'" for c in columns)
        engine.all_text = True
        return f"{written[:-1]}, types = {{{texts}}})" if texts else written
    return written


def added_columns(
    root: Rule,
    predictions: Predictions,
    columns: Mapping[str, exp.Expr],
    explained: Schema | None = None,
    *,
    dialect: str = "duckdb",
    as_text: bool = False,
) -> dict[str, exp.Expr]:
    """The columns that `predict` adds, in order, for a connector. The others look up the rule's.

    Given the schema as `explained`, the last is the deciding rule's definition. For a text
    file, each rule's values are written out once, and in a way that no spreadsheet would run.
    """

    def item(array: exp.Expr) -> exp.Expr:
        array = exp.cast(array, "ARRAY<TEXT>", copy=False) if as_text else array
        return exp.Anonymous(this=_ITEM_FROM_1[dialect], expressions=[array, exp.column(RULE)])

    def looked_up(values: Iterable[Label]) -> exp.Expr:
        items = [literal(inert(value) if as_text else value) for value in values]
        return item(exp.Array(expressions=items))

    def why(schema: Schema) -> exp.Expr:
        usual = looked_up(definition_words(schema, root))
        if not (unusual := surprises(schema, root)).exceptions:
            return usual
        is_unusual = rule_number(unusual, columns) < unusual.n_rules
        exact = looked_up(definition_words(schema.open_ended, root))
        return exp.case().when(is_unusual, exact, copy=False).else_(usual, copy=False)

    rates = (item(_doubles(values.tolist())) for values in predictions.numbers.T)
    return {
        PREDICTION: looked_up(predictions.labels),
        RULE: rule_number(root, columns),
        **dict(zip(number_names(predictions), rates, strict=True)),
        **({WHY: why(explained)} if explained else {}),
    }


def number_names(predictions: Predictions, dialect: Dialect | None = None) -> list[str]:
    return distinct((f"dido_{name}" for name in predictions.names), dialect)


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
