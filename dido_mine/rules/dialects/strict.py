"""PostgreSQL and Spark, whose columns hold only what their types say."""

import re

from dido_connectors.spelling import PADDING, Spelling
from dido_mine.rules.dialects.base import CONTROL, Branches, Dialect, translated


class PostgresDialect(Dialect):
    name, longest_name = "postgres", 63
    TEXT = "CAST({0} AS TEXT)"
    MATCHES = "{0} ~ {1}"
    NUMBER = "CAST({0} AS DOUBLE PRECISION)"
    FINITE = f"NULLIF({NUMBER}, 'NaN')"
    EXACT = '{0} COLLATE "C"'
    HOLDS_NUMBER = "CAST(PG_TYPEOF({0}) AS TEXT) ~ 'int|double|real|numeric'"
    INFINITY = "CAST('{0}Infinity' AS DOUBLE PRECISION)"
    _MICROSECONDS = r"REGEXP_REPLACE({0}, '([.][0-9]{{6}})[0-9]+', E'\\1')"
    """A cast would round the last instant of a day up to the next."""
    TIME = f"CAST({_MICROSECONDS} AS TIMESTAMP)"
    OFFSET_TIME = f"(CAST({_MICROSECONDS} AS TIMESTAMPTZ) AT TIME ZONE 'UTC')"
    PLUS_YEARS = "{0} + {1} * INTERVAL '1 year'"
    CODES = "YYYY YY MM DD Mon FMMonth HH24 HH12 MI SS US AM"

    def trimmed(self, column: str) -> str:
        # A collation that ignores case also forbids patterns.
        return f"BTRIM({self.EXACT.format(self.TEXT.format(column))}, {self.string(PADDING)})"

    def lowered(self, text: str, letters: str) -> str:
        small = sorted({c for c in letters.lower() if not c.isascii() and len(c.upper()) == 1})
        if not (small := [letter for letter in small if letter != letter.upper()]):
            return f"LOWER({text})"
        capitals = self.string("".join(map(str.upper, small)))
        return f"TRANSLATE(LOWER({text}), {capitals}, {self.string(''.join(small))})"

    def parsed(self, cell: str, form: str) -> str:
        # Without a zone of its own, a time would pass through the session's.
        zoned = f"TO_TIMESTAMP({cell} || ' +00', '{translated(form, self.CODES)} TZH')"
        return f"({zoned} AT TIME ZONE 'UTC')"


class SparkDialect(Dialect):
    name = "spark"
    TEXT = "CAST({0} AS STRING)"
    MATCHES = "{0} RLIKE {1}"
    EXACT = "{0}"
    """The cast to STRING has dropped any collation."""
    NUMBER = "COALESCE(TRY_CAST({0} AS DOUBLE), RAISE_ERROR('A cell is not a number'))"
    FINITE = "NANVL(CAST({0} AS DOUBLE), NULL)"
    HOLDS_NUMBER = "TYPEOF({0}) NOT LIKE 'string%'"
    WITHOUT_ZEROS = "TRIM(LEADING '0' FROM {0})"
    MOMENT = "TIMESTAMP_NTZ '{0}'"
    NO_NUMBER = "RAISE_ERROR('Not a number: ' || {0})"
    NO_TIME = "RAISE_ERROR('Not a time: ' || {0})"
    TIME = f"COALESCE(TRY_CAST({{0}} AS TIMESTAMP_NTZ), {NO_TIME})"
    _IN_UTC = (
        "TIMESTAMP_NTZ '1970-01-01'"
        " + UNIX_MICROS(CAST({0} AS TIMESTAMP_LTZ)) * INTERVAL '0.000001' SECOND"
    )
    OFFSET_TIME = _IN_UTC.format("REGEXP_REPLACE({0}, '^([^:]*:..)([^:])', '$1:00$2')")
    PLUS_YEARS = "TIMESTAMPADD(YEAR, {1}, {0})"
    CODES = "yyyy yy M d MMM MMMM H h m s SSSSSS a"

    def time(self, column: str, spelling: Spelling) -> Branches:
        # As text, Spark's own TIMESTAMP is in the session's zone and does not say so.
        zoned = f"TYPEOF({column}) IN ('timestamp', 'timestamp_ltz')", self._IN_UTC.format(column)
        return [zoned, *super().time(column, spelling)]

    def trimmed(self, column: str) -> str:
        return f"BTRIM({self.TEXT.format(column)}, {self.string(PADDING)})"

    def parsed(self, cell: str, form: str) -> str:
        return f"TO_TIMESTAMP_NTZ({cell}, '{translated(form, self.CODES)}')"

    def string(self, text: str) -> str:
        # PySpark fills in {name}, and Spark ${name}, even within a string.
        escaped = re.sub(r"[{}\\']|" + CONTROL.pattern, lambda c: f"\\u{ord(c[0]):04x}", text)
        return "'" + escaped.replace(r"\u005c", r"\\").replace(r"\u0027", r"\'") + "'"

    def identifier(self, name: str) -> str:
        quoted = super().identifier(name)
        return f"IDENTIFIER({self.string(quoted)})" if "${" in name else quoted
