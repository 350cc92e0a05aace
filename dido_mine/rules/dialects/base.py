"""DuckDB's dialect, on which all build, and PostgreSQL and Spark, which are as strict."""

import re
from collections.abc import Iterable, Mapping
from copy import copy
from datetime import datetime
from math import isinf

from sqlglot import exp

from dido_connectors.casting import Casts
from dido_connectors.errors import DidoError
from dido_connectors.spelling import DECIMAL_COMMA, PADDING, WHOLE, Spelling
from dido_mine.rules.network import Label
from dido_mine.rules.schema import Column

CONTROL = re.compile("([\0-\x08\n-\x1f\x7f-\x9f])")
"""Written as they are, these would act on a terminal or change with a file's line ends."""

Branches = list[tuple[str, str]]


class Dialect(Casts):
    """DuckDB, and what the others have in common with it."""

    all_text = False
    """Whether every column holds text, whatever the source that was learned from held."""
    longest_name = 255
    CHARACTER = "CHR({0})"
    EXACT = '{0} COLLATE "binary"'
    """Text that compares letter for letter, whatever the column's collation."""
    CODE = "CAST({0} AS DECIMAL(38, 9))"
    """As doubles, long codes would run together."""
    FINITE = "NULLIF(CAST({0} AS DOUBLE), 'NaN')"
    HOLDS_NUMBER = "TYPEOF({0}) <> 'VARCHAR'"
    INFINITY = "CAST('{0}Infinity' AS DOUBLE)"
    MOMENT = "TIMESTAMP '{0}'"
    WITHOUT_ZEROS = "LTRIM({0}, '0')"

    def column(self, stored: str, column: Column) -> str:
        """The value that conditions test, of a column whose type in the table is not known."""
        kind, is_tidy = column.kind, column.spelling.form in ("", WHOLE) and not self.all_text
        if kind == "text":
            return self.placed(self.labelled(self.written(stored, column), column), column)
        if kind == "number" and is_tidy:
            return self.tidy_number(stored, column)
        if kind == "boolean" and is_tidy:
            return self.tidy_boolean(stored, column)
        return self.written(stored, column)

    def tidy_number(self, stored: str, column: Column) -> str:
        number = (self.CODE if column.is_whole_code else self.FINITE).format(stored)
        has_blank = f"CASE WHEN {self.TEXT.format(stored)} <> '' THEN {number} END"
        return has_blank if column.has_gaps else number

    def tidy_boolean(self, stored: str, column: Column) -> str:
        return f"CAST(NULLIF({self.TEXT.format(stored)}, '') AS BOOLEAN)"

    def written(self, stored: str, column: Column) -> str:
        """The value of a column that holds text."""
        reader = copy(self)
        if column.is_whole_code:
            reader.NUMBER = reader.FINITE = self.CODE
        return reader.value(stored, column.kind, column.spelling)

    def labelled(self, text: str, column: Column) -> str:
        """The twin of `category`."""
        return self.EXACT.format(self.looked_up(text, dict(column.merged), text))

    def looked_up(self, text: str, labels: Mapping[str, str], otherwise: str) -> str:
        """The label of a text's key."""
        codes = {key.lstrip("0"): label for key, label in labels.items() if _is_digits(key)}
        words = {key: label for key, label in labels.items() if not _is_digits(key)}
        bare = text if text.startswith("NULLIF(") else self.trimmed(text)
        if codes:
            codes |= {f"{key}.0": label for key, label in codes.items()}
            digits = self.EXACT.format(
                self.WITHOUT_ZEROS.format(f"NULLIF({bare}, '')" if "" in codes else bare)
            )
            otherwise = self.chosen(digits, self.strings(codes), otherwise)
        words |= {f"{k}.0": v for k, v in words.items() if k[:1] == "-" and _is_digits(k[1:])}
        return self.by_letters(bare, words, otherwise) if words else otherwise

    def by_letters(self, text: str, labels: Mapping[str, str], otherwise: str) -> str:
        letters = "".join([*labels, *labels.values()])
        if "\u0130" in letters:
            text = f"REPLACE({text}, '\u0130', 'i')"
        text = self.lowered(text, letters)
        if "\u03c3" in letters:
            text = f"REPLACE({text}, '\u03c2', '\u03c3')"
        return self.chosen(self.EXACT.format(text), self.strings(labels), otherwise)

    def lowered(self, text: str, letters: str) -> str:
        return f"LOWER({text})"

    def placed(self, label: str, column: Column) -> str:
        """An ordered category's place among its levels."""
        places = [(self.string(level), str(n)) for n, level in enumerate(column.levels)]
        return self.chosen(self.EXACT.format(label), places, "NULL") if places else label

    def chosen(self, subject: str, branches: Iterable[tuple[str, str]], otherwise: str) -> str:
        whens = (f"WHEN {value} THEN {result}" for value, result in branches)
        return self.line_break.join([f"CASE {subject}", *whens, f"ELSE {otherwise} END"])

    def strings(self, labels: Mapping[str, str]) -> Branches:
        return [(self.string(key), self.string(label)) for key, label in labels.items()]

    def number(self, column: str, spelling: Spelling) -> Branches:
        # As text, the number 2.125 would pass for 2125.
        if spelling.form == DECIMAL_COMMA:
            typed = self.HOLDS_NUMBER.format(column), self.FINITE.format(column)
            return [typed, *super().number(column, spelling)]
        return super().number(column, spelling)

    def replaced_in_turn(self, text: str, changes: Mapping[str, str]) -> str:
        """For an engine without TRANSLATE."""
        for old, new in sorted(changes.items(), key=lambda change: bool(change[1])):
            if old != new:
                text = f"REPLACE({text}, {self.string(old)}, {self.string(new)})"
        return text

    def identifier(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self.name)

    def allowed_name(self, name: str) -> str:
        """As much of a new column's name as the engine takes."""
        return name.encode()[: self.longest_name].decode(errors="ignore")

    def string(self, text: str) -> str:
        pieces = [
            self.CHARACTER.format(ord(piece)) if place % 2 else Casts.string(self, piece)
            for place, piece in enumerate(CONTROL.split(text))
            if piece
        ]
        return self.joined(pieces) if pieces[1:] else (pieces or ["''"])[0]

    def joined(self, pieces: list[str]) -> str:
        return f"({' || '.join(pieces)})"

    def literal(self, value: Label | datetime) -> str:
        match value:
            case bool():
                return exp.Boolean(this=value).sql(self.name)
            case str():
                return self.string(value)
            case datetime():
                return self.MOMENT.format(value.isoformat(" "))
            case float() if isinf(value):
                return self.INFINITY.format("-" * (value < 0))
            case float():
                # Beyond 15 digits, an engine's decimal may not convert to the same double.
                digits = repr(float(value)).removesuffix(".0")
                return digits if len(digits) <= 15 or "e" in digits else f"{digits}e0"
        return str(value)

    def refusal(self, what: str, remedy: str) -> DidoError:
        problem = f"The {self.name} dialect cannot read {what}."
        return DidoError(f"{problem} Learn from {remedy}, or choose another dialect.")


def _is_digits(text: str) -> bool:
    return text.isascii() and text.isdecimal()


def translated(form: str, codes: str) -> str:
    """A `strptime` format in an engine's `codes` for %Y %y %m %d %b %B %H %I %M %S %f %p."""
    return re.sub("%(.)", lambda code: codes.split()["YymdbBHIMSfp".index(code[1])], form)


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
