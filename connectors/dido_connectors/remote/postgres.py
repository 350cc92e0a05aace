"""A PostgreSQL table, view or query, read in one read-only snapshot."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import reduce
from typing import Any

import psycopg
import pyarrow as pa
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.postgres import types
from psycopg.pq import Format
from sqlglot import exp
from sqlglot.errors import SqlglotError

from dido_connectors.casting import typed
from dido_connectors.engine import check_names
from dido_connectors.errors import DidoError, option
from dido_connectors.remote.addresses import POSTGRES_SCHEME, without_secrets
from dido_connectors.spelling import OTHER_TYPE, WHOLE, ZONED, Kind, Spelling
from dido_connectors.table import Field
from dido_connectors.waiting import interruptibly

POSTGRES_TYPES: dict[str, tuple[Kind, str, pa.DataType]] = {
    "int2": ("number", WHOLE, pa.int16()),
    "int4": ("number", WHOLE, pa.int32()),
    "int8": ("number", WHOLE, pa.int64()),
    "float4": ("number", "", pa.float32()),
    "float8": ("number", "", pa.float64()),
    "bool": ("boolean", "", pa.bool_()),
    "text": ("text", "", pa.string()),
    "varchar": ("text", "", pa.string()),
    "date": ("time", "", pa.date32()),
    "timestamp": ("time", "", pa.timestamp("us")),
    "timestamptz": ("time", ZONED, pa.timestamp("us", "UTC")),
}
"""The types that Arrow holds as they are. Most others travel as text."""
POSTGRES_WORDS = {"", "bpchar", "name", "uuid", "time", "inet"}
"""Types that read as categories. The unnamed are a database's own, such as enumerations."""

SETTINGS = """
    SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY;
    SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL extra_float_digits = 3;
    SET LOCAL standard_conforming_strings = on; SET LOCAL synchronize_seqscans = off;
    SET LOCAL idle_in_transaction_session_timeout = 0 -- The search runs between statements.
"""
PRIMARY_KEY = """
    SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)
    WHERE indrelid = %s::regclass AND indisprimary ORDER BY attnum
"""
ROWS_PER_BATCH = 20_000


@contextmanager
def connect(
    address: str, table: str | None, query: str | None, where: str | None
) -> Iterator[Postgres]:
    url = POSTGRES_SCHEME.sub("postgresql://", address)
    with _explained("connect to PostgreSQL", address):
        options = {"connect_timeout": 15, "application_name": "dido-mine"}
        try:
            options |= psycopg.conninfo.conninfo_to_dict(url)
        except UnicodeError:
            raise psycopg.ProgrammingError("the address is not in UTF-8") from None
        connection = psycopg.connect(**options | {"client_encoding": "utf8"})  # type: ignore[arg-type]
    # Closing rolls the transaction back. Nothing was written, so nothing is left behind.
    with closing(connection):
        yield Postgres(connection, address, table, query, where)


class Postgres:
    """See `Server` for what each member means."""

    dialect = "postgres"

    def __init__(
        self,
        connection: psycopg.Connection[Any],
        address: str,
        table: str | None,
        query: str | None,
        where: str | None,
    ) -> None:
        self._connection, self._address = connection, address
        connection.adapters.register_loader("date", _Days)
        for type_ in ("timestamp", "timestamptz"):
            connection.adapters.register_loader(type_, _Microseconds)
        self._ask(SETTINGS)
        self.primary_key: list[str] = []
        source = f"({(query or '').strip().rstrip(';')}\n) AS given"
        if table is not None:
            source = self._find(table)
            self.primary_key = [name for (name,) in self._ask(PRIMARY_KEY, [source]).fetchall()]
        self._rows = f"(SELECT * FROM {source} WHERE ({where or 'true'}\n))"
        self._described = self._ask(f"SELECT * FROM {self._rows} AS cases LIMIT 0").description
        check_names([column.name for column in self._described])
        self.fields = {column.name: _field(column) for column in self._described}

    def sql(self, value: exp.Expr) -> str:
        return value.sql(self.dialect)

    def hashed(self, values: Sequence[tuple[exp.Expr, Field]], salt: int) -> exp.Expr:
        def one(place: int, value: exp.Expr, field: Field) -> exp.Expr:
            type_ = "BIGINT" if field.spelling.form == WHOLE else "DOUBLE"
            type_ = type_ if field.kind == "number" else "TEXT"
            name = {"BIGINT": "int8", "DOUBLE": "float8", "TEXT": "text"}[type_]
            seed = exp.Literal.number(salt ^ (place + 1))
            arguments = [typed(value, field) if field.collation else exp.cast(value, type_), seed]
            hashed = exp.Anonymous(this=f"hash{name}extended", expressions=arguments)
            return exp.Coalesce(this=hashed, expressions=[seed.copy()])

        hashes = [one(place, *value) for place, value in enumerate(values)]
        while len(hashes) > 1:  # In pairs, since a chain of a thousand would be too deep to write.
            pairs = (hashes[start : start + 2] for start in range(0, len(hashes), 2))
            hashes = [reduce(_xor, pair) for pair in pairs]
        return hashes[0]

    def fetch(self, query: exp.Select) -> pa.Table:
        booleans = {f"c{n}" for n, f in enumerate(self.fields.values()) if f.kind == "boolean"}
        for node in list(query.find_all(exp.Literal, exp.Min, exp.Max)):
            if isinstance(node, exp.Literal):
                # PostgreSQL reads 1e0 as a decimal, and would convert every row to match.
                if not node.is_string and "e" in node.name:
                    node.replace(exp.cast(node.copy(), "DOUBLE"))
            elif node.this.name in booleans:  # They have no least or greatest here.
                node.set("this", exp.cast(node.this, "INT"))
        numbered = ", ".join(f"c{place}" for place in range(len(self.fields)))
        cases = f"WITH cases ({numbered}) AS NOT MATERIALIZED {self._rows}"
        statement = f"{cases} {query.sql('postgres', copy=False)}"
        cursor = self._ask(statement, cursor=self._connection.cursor(binary=True))
        schema = _schema(cursor.description)
        return pa.Table.from_batches(self._batches(cursor, schema), schema)

    def stream(self) -> pa.RecordBatchReader:
        def selected(column: psycopg.Column) -> str:
            name = _quoted(column.name)
            if pa.types.is_decimal(_arrow_type(column)):
                return f"NULLIF({name}, 'NaN')"  # Arrow's decimals have no NaN.
            return name if _type_name(column) in POSTGRES_TYPES else f"{name}::text"

        cursor, schema = self._connection.cursor("dido", binary=True), _schema(self._described)
        columns = ", ".join(map(selected, self._described))
        self._ask(f"SELECT {columns} FROM {self._rows} AS cases", cursor=cursor)
        return pa.RecordBatchReader.from_batches(schema, self._batches(cursor, schema))

    def _batches(self, cursor: Any, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        with _explained("read from PostgreSQL", self._address):
            while rows := cursor.fetchmany(ROWS_PER_BATCH):
                yield pa.record_batch(list(zip(*rows, strict=True)), schema=schema)

    def _find(self, table: str) -> str:
        """The table's name for SQL, whether the user gave it as it is or quoted."""
        try:
            as_sql = exp.to_table(table, dialect="postgres").sql("postgres")
        except SqlglotError:
            as_sql = _quoted(table)
        asked = "SELECT coalesce(to_regclass(%s), to_regclass(%s))::text"
        [(name,)] = self._ask(asked, [_quoted(table), as_sql]).fetchall()
        if name is None:
            raise DidoError(f"There is no table {table!r}. Check its name, schema and database.")
        return name

    def _ask(self, statement: str, values: Any = None, cursor: Any = None) -> Any:
        cursor = cursor or self._connection.cursor()
        with _explained("read from PostgreSQL", self._address):
            return interruptibly(
                lambda: cursor.execute(statement, values), self._connection.cancel_safe
            )


class _Days(Loader):
    """A time as its count from 1970, since Python's own lack `infinity` and years past 9999."""

    format = Format.BINARY
    year_2000, infinity = 10_957, 2**31 - 1

    def load(self, data: Buffer) -> int:
        count = int.from_bytes(data, signed=True)
        if count < -self.infinity:
            return -self.infinity  # As DuckDB writes it.
        return min(count + self.year_2000, self.infinity)


class _Microseconds(_Days):
    year_2000, infinity = 10_957 * 86_400_000_000, 2**63 - 1


@contextmanager
def _explained(doing: str, address: str) -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        reason = error.diag.message_primary or str(error).strip().split("\n")[0]
        advice = {
            "42501": "Ask for the right to SELECT from it.",
            "57014": f"Raise statement_timeout, or narrow the table with {option('where')}.",
            "25P04": "Raise transaction_timeout, since a whole fit is one transaction.",
            "55P03": "Try again when the other session lets go of it, or raise lock_timeout.",
            "40001": "Use the primary, or raise the replica's max_standby_streaming_delay.",
        }.get("40001" if "with recovery" in reason else error.sqlstate or "", "")
        if doing.startswith("connect"):
            advice = "Check the server, the address and the password, and try again."
        elif isinstance(error, psycopg.OperationalError) and ("request" in reason or not advice):
            advice = "Try again, or ask the server's administrator."  # A cancel is 57014 too.
        message = f"Cannot {doing}: {without_secrets(reason, address).rstrip('.')}. {advice}"
        # The driver's own error may hold the password, so it is not chained.
        raise DidoError(message.strip()) from None


def _type_name(column: psycopg.Column) -> str:
    known = types.get(column.type_code)
    return "" if not known else known.name if known.oid == column.type_code else "array"


def _field(column: psycopg.Column) -> Field:
    type_ = _type_name(column)
    other: Kind | None = (
        "number" if type_ == "numeric" else "text" if type_ in POSTGRES_WORDS else None
    )
    kind, form, *_ = POSTGRES_TYPES.get(type_, (other, OTHER_TYPE * (other == "text")))
    return Field(column.name, kind, Spelling(form), type=type_, collation="C" * (kind == "text"))


def _arrow_type(column: psycopg.Column) -> pa.DataType:
    digits, decimals = column.precision or 0, column.scale or 0
    if _type_name(column) == "numeric" and 0 <= decimals <= digits and 0 < digits <= 38:
        return pa.decimal128(digits, decimals)
    return POSTGRES_TYPES.get(_type_name(column), POSTGRES_TYPES["text"])[2]


def _schema(columns: Sequence[psycopg.Column]) -> pa.Schema:
    return pa.schema({column.name: _arrow_type(column) for column in columns})


def _xor(first: exp.Expr, second: exp.Expr) -> exp.Expr:
    return exp.paren(exp.BitwiseXor(this=first, expression=second), copy=False)


def _quoted(name: str) -> str:
    return exp.to_identifier(name, quoted=True).sql("postgres")
