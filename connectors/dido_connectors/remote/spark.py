"""A Spark DataFrame, or a table or query over Spark Connect."""

import re
import uuid
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession, types
from sqlglot import exp
lazy from pyspark.sql.connect.client.retries import DefaultPolicy

from dido_connectors.casting import typed
from dido_connectors.engine import check_names
from dido_connectors.errors import DidoError
from dido_connectors.remote.addresses import without_secrets
from dido_connectors.spelling import WHOLE, ZONED, Kind, Spelling
from dido_connectors.table import Field
from dido_connectors.waiting import interruptibly

SPARK_TYPES: dict[type, tuple[Kind, str]] = {
    types.IntegralType: ("number", WHOLE),
    types.FractionalType: ("number", ""),
    types.BooleanType: ("boolean", ""),
    types.StringType: ("text", ""),
    types.DateType: ("time", ""),
    types.TimestampNTZType: ("time", ""),
    types.TimestampType: ("time", ZONED),
}
RETRIES = {"max_retries": 4, "max_backoff": 2_000}
"""Spark Connect would otherwise try for ten minutes to reach a server that is gone."""


@contextmanager
def connect(
    source: Any, table: str | None, query: str | None, where: str | None
) -> Iterator[Spark]:
    if not isinstance(source, str):
        with _explained(""):
            frame = source.where(where) if where else source
        yield Spark(frame)
        return
    with _session(source) as session:
        with _explained(source):
            # `sql` would run a statement at once. As a subquery, only a SELECT is valid.
            selection = f"SELECT * FROM ({(query or '').strip().rstrip(';')}\n)"
            frame = session.table(table) if table else session.sql(selection)
        yield Spark(frame.where(where) if where else frame, source)


@contextmanager
def _session(address: str) -> Iterator[Any]:
    with warnings.catch_warnings():
        # They speak of retries and of pandas, which we never ask PySpark for.
        warnings.filterwarnings("ignore", module="pyspark")
        with _explained(address):
            session: Any = SparkSession.builder.remote(address).create()
        try:
            session.client.set_retry_policies([DefaultPolicy(**RETRIES)])
            yield session
        finally:
            session.stop()


class Spark:
    """See `Server` for what each member means."""

    primary_key: Sequence[str] = ()
    fields: Mapping[str, Field]
    dialect = "spark"

    def __init__(self, frame: DataFrame, address: str = "") -> None:
        self._frame, self._address = frame, address
        with _explained(address):
            check_names(frame.columns)
            self.fields = {each.name: _field(each) for each in frame.schema}
            self._numbered = frame.toDF(*(f"c{place}" for place in range(len(self.fields))))

    def sql(self, value: exp.Expr) -> str:
        return _written(value)

    def hashed(self, values: Sequence[tuple[exp.Expr, Field]], salt: int) -> exp.Expr:
        # Spark's hash skips a NULL, so that (1, NULL) would equal (NULL, 1).
        exact = [typed(value, field) if field.collation else value for value, field in values]
        parts = [part for value in exact for part in (value.copy(), value.is_(exp.null()))]
        return exp.Anonymous(this="xxhash64", expressions=[exp.Literal.number(salt), *parts])

    def fetch(self, query: exp.Select) -> pa.Table:
        for table in query.find_all(exp.Table):
            table.set("this", exp.Var(this="{cases}"))
        statement, session = _written(query), self._frame.sparkSession
        return self._ask(lambda: session.sql(statement, cases=self._numbered).toArrow())

    def stream(self) -> pa.RecordBatchReader:
        def packed(batches: Any) -> Any:
            for batch in batches:
                yield pa.record_batch({"batch": [batch.serialize().to_pybytes()]})

        def unpacked() -> Iterator[pa.RecordBatch]:
            # Only rows can be fetched piece by piece, so each row carries a whole Arrow batch.
            with _explained(self._address):
                for row in self._numbered.mapInArrow(packed, "batch binary").toLocalIterator():
                    yield pa.ipc.read_record_batch(pa.py_buffer(row.batch), schema)

        empty = self._ask(lambda: self._numbered.limit(0).toArrow())
        schema = empty.rename_columns(list(self.fields)).schema
        return pa.RecordBatchReader.from_batches(schema, unpacked())

    def with_columns(self, added: Mapping[str, exp.Expr]) -> DataFrame:
        """The frame with more columns, as native expressions. They may refer to each other."""
        if clash := next((name for name in added if name in self.fields), None):
            raise DidoError(f"The input already has a column {clash!r}. Drop or rename it.")
        used = {column.name for value in added.values() for column in value.find_all(exp.Column)}
        with _explained(self._address):
            frame = self._numbered
            for name in filter(used.__contains__, added):
                frame = frame.selectExpr("*", f"{_written(added[name])} AS {name}")
            values = (name if name in used else _written(value) for name, value in added.items())
            return frame.selectExpr(*self._numbered.columns, *values).toDF(*self.fields, *added)

    def _ask[Result](self, ask: Callable[[], Result]) -> Result:
        session, tag = self._frame.sparkSession, f"dido-{uuid.uuid4()}"

        def tagged() -> Result:
            session.addTag(tag)
            try:
                return ask()
            finally:
                session.removeTag(tag)

        with _explained(self._address):
            return interruptibly(tagged, lambda: session.interruptTag(tag))


def _written(expression: exp.Expr) -> str:
    """Spark SQL that means the same in any session's time zone, and holds no placeholder."""
    expression = exp.paren(expression)
    for zoned in list(expression.find_all(exp.AtTimeZone)):
        micros = exp.Anonymous(this="unix_micros", expressions=[zoned.this])
        epoch = exp.cast(exp.Literal.string("1970-01-01"), "TIMESTAMP")
        parts = [exp.Var(this="MICROSECOND"), micros, epoch]
        zoned.replace(exp.Anonymous(this="timestampadd", expressions=parts))
    for node in list(expression.find_all(exp.DataType, exp.Literal)):
        if isinstance(node, exp.DataType) and node.this == exp.DataType.Type.TIMESTAMP:
            node.set("this", exp.DataType.Type.TIMESTAMPNTZ)
        elif isinstance(node, exp.Literal) and node.is_string and set(node.name) & set("{}"):
            # PySpark fills in {name}, and Spark ${name}, even within a string.
            escaped = node.sql("spark").replace("{", r"\u007b").replace("}", r"\u007d")
            node.replace(exp.Var(this=escaped))
    return expression.this.sql("spark", copy=False)


def _field(column: types.StructField) -> Field:
    type_ = column.dataType
    known = (meaning for base, meaning in SPARK_TYPES.items() if isinstance(type_, base))
    kind, form = next(known, (None, ""))
    exact = "UTF8_BINARY" * (getattr(type_, "collation", "UTF8_BINARY") != "UTF8_BINARY")
    return Field(column.name, kind, Spelling(form), type=type_.simpleString(), collation=exact)


@contextmanager
def _explained(address: str) -> Iterator[None]:
    try:
        yield
    except (PySparkException, Py4JError, ConnectionError) as error:
        # gRPC's reason is on a later line.
        detail = re.search(r'details = "(.*)"', str(error))
        reason = detail[1] if detail else str(error).strip().split("\n")[0]
        reason = without_secrets(reason, address)[:400]
        raise DidoError(f"Cannot read from Spark: {reason}") from None
