"""MySQL and SQLite, whose casts make a number of any text."""

import re
from collections.abc import Mapping
from datetime import datetime

from dido_connectors.casting import Casts
from dido_connectors.spelling import (
    DECIMAL_COMMA,
    DECIMAL_POINT,
    PADDING,
    SPACES,
    Spelling,
    replacements,
)
from dido_mine.rules.dialects.base import Branches, Dialect, translated
from dido_mine.rules.network import Label
from dido_mine.rules.schema import Column


class LenientDialect(Dialect):
    """An engine without NaN or booleans, whose casts make a number of any text."""

    IS_NUMBER: str

    def tidy_number(self, stored: str, column: Column) -> str:
        is_number = self.IS_NUMBER.format(stored)
        number = (self.CODE if column.is_whole_code else self.NUMBER).format
        failure = number(self.NO_NUMBER.format(stored))
        return f"CASE WHEN {is_number} THEN {number(stored)} WHEN {stored} <> '' THEN {failure} END"

    def tidy_boolean(self, stored: str, column: Column) -> str:
        return self.written(stored, column)

    def number(self, column: str, spelling: Spelling) -> Branches:
        # As text, a float might lose digits.
        typed = self.HOLDS_NUMBER.format(column), self.NUMBER.format(column)
        return [typed, *Casts.number(self, column, spelling)]

    def double(self, cell: str) -> str:
        lowest, highest = (self.string(self.INFINITY.format(sign)) for sign in ("-", ""))
        lines = [
            f"CASE WHEN {self.IS_NUMBER.format(cell)} THEN {cell}",
            f"WHEN LOWER({cell}) IN ('inf', '+inf', 'infinity', '+infinity') THEN {highest}",
            f"WHEN LOWER({cell}) IN ('-inf', '-infinity') THEN {lowest}",
            f"ELSE {self.NO_NUMBER.format(cell)} END",
        ]
        return self.NUMBER.format(self.line_break.join(lines))

    def boolean(self, column: str, spelling: Spelling) -> Branches:
        cell = self.trimmed(column)
        return [
            (f"LOWER({cell}) IN ('true', '1')", "1"),
            (f"LOWER({cell}) IN ('false', '0')", "0"),
            (self.is_present(cell), self.NO_NUMBER.format(cell)),
        ]


class MySqlDialect(LenientDialect):
    """MySQL from 8.0, and MariaDB from 10.6."""

    name, longest_name = "mysql", 64
    TEXT = "CONVERT({0} USING utf8mb4)"
    MATCHES = "{0} REGEXP {1}"
    EXACT = "CAST({0} AS BINARY)"
    HOLDS_NUMBER = "CHARSET({0}) = 'binary'"
    IS_NUMBER = "{0} REGEXP '^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?$'"
    INFINITY = "{0}1.7976931348623157e308"
    NO_NUMBER = "EXP(1000 + LENGTH(CONCAT('cannot be read: ', {0})))"
    """An overflow is the one error that a query can raise."""
    NO_TIME = f"FROM_UNIXTIME({NO_NUMBER})"
    WITHOUT_ZEROS = "TRIM(LEADING '0' FROM {0})"
    CHARACTER = "CONVERT(CHAR({0} USING utf32) USING utf8mb4)"
    TIME = f"COALESCE(CAST(LEFT({{0}}, 26) AS DATETIME(6)), {NO_TIME})"
    _ZONE = "RPAD(REPLACE(REGEXP_SUBSTR(SUBSTR({0}, 17), '[-+].*'), ':', ''), 7, '0')"
    """As the number that a time is to MySQL: +02:30 is 23000."""
    OFFSET_TIME = (
        "CAST(LEFT(REGEXP_SUBSTR({0}, '^.{{16}}[0-9:.]*'), 26) AS DATETIME(6))"
        f" - INTERVAL TIME_TO_SEC(CAST({_ZONE} AS SIGNED)) SECOND"
    )
    PLUS_YEARS = "{0} + INTERVAL {1} YEAR"
    CODES = "%Y %y %m %d %b %M %H %h %i %s %f %p"

    def trimmed(self, column: str) -> str:
        return f"REGEXP_REPLACE({self.TEXT.format(column)}, '^[{PADDING}]+|[{PADDING}]+$', '')"

    def is_present(self, cell: str) -> str:
        return (
            super().is_present(cell).replace(f"LOWER({cell})", self.EXACT.format(f"LOWER({cell})"))
        )

    def replaced(self, cell: str, changes: dict[str, str]) -> str:
        dropped = "".join(old for old, new in changes.items() if not new)
        cell = f"REGEXP_REPLACE({cell}, {self.string(f'[{dropped}]')}, '')"
        return self.replaced_in_turn(cell, {old: new for old, new in changes.items() if new})

    def parsed(self, cell: str, form: str) -> str:
        if "%d" not in form:
            cell, form = f"CONCAT('1 ', {cell})", f"%d {form}"
        time = f"STR_TO_DATE({cell}, '{translated(form, self.CODES)}')"
        return f"COALESCE(CAST({time} AS DATETIME(6)), {self.NO_TIME.format(cell)})"

    def labelled(self, text: str, column: Column) -> str:
        # JSON takes no binary text. The query makes it binary afterwards.
        return self.looked_up(text, dict(column.merged), text)

    def joined(self, pieces: list[str]) -> str:
        return f"CONCAT({', '.join(pieces)})"

    def allowed_name(self, name: str) -> str:
        return super().allowed_name(re.sub("[^ -\uffff]", "_", name)).rstrip()


class SqliteDialect(LenientDialect):
    name = "sqlite"
    TEXT = "CAST({0} AS TEXT)"
    EXACT = "{0} COLLATE BINARY"
    NUMBER = "CAST({0} AS REAL)"
    CODE = "CAST({0} AS NUMERIC)"
    HOLDS_NUMBER = "TYPEOF({0}) IN ('integer', 'real')"
    IS_NUMBER = "CAST({0} AS NUMERIC) = {0}"
    """To compare them, SQLite converts the text only if all of it is a number."""
    INFINITY = "{0}9e999"
    NO_NUMBER = NO_TIME = "JSON_EXTRACT('0', 'cannot be read: ' || {0})"
    CHARACTER = "CHAR({0})"
    TIME = (
        "(SELECT COALESCE(DATETIME(SUBSTR(clock, 1, 19), (-60 * SUBSTR(zone, 1, 3)"
        " - (SUBSTR(zone, 1, 1) || SUBSTR(zone, 4))) || ' minutes')"
        f" || '.' || SUBSTR(SUBSTR(clock, 21) || '000000', 1, 6), {NO_TIME.format('clock')})"
        " FROM (SELECT SUBSTR(cell, 1, LENGTH(cell) - LENGTH(tail)) AS clock,"
        " REPLACE(tail, ':', '') AS zone"
        " FROM (SELECT {0} AS cell, LTRIM(SUBSTR({0}, 11), ' T0123456789:.') AS tail)))"
    )
    """Text that sorts as times do. DATETIME alone would round, and misses some offsets."""

    def time(self, column: str, spelling: Spelling) -> Branches:
        if "%" in spelling.form:
            raise self.refusal(f"dates written as {spelling.form!r}", "ISO dates")
        cell = self.trimmed(column)
        return [
            (f"{cell} LIKE '____-__-__%'", self.TIME.format(f"UPPER({cell})")),
            (self.is_present(cell), self.NO_TIME.format(cell)),
        ]

    def number(self, column: str, spelling: Spelling) -> Branches:
        if spelling.form not in (DECIMAL_POINT, DECIMAL_COMMA):
            return super().number(column, spelling)
        # There are no patterns, so a number is what converts once its signs are gone.
        mark, digit = spelling.form[1], "[0-9]"
        misplaced = [*(f"{digit * n}[^0-9{mark}]" for n in range(3)), digit * 4]
        tests = [f"cell || '_' NOT GLOB '*{mark}{after}*'" for after in misplaced]
        tests.append(f"LTRIM(cell, '+-') NOT GLOB '0{mark}*'")
        is_number = " AND ".join([*tests, self.IS_NUMBER.format("plain")])
        is_infinite = "LTRIM(LOWER(cell), '+-') IN ('inf', 'infinity')"
        misfit = f"WHEN {self.is_present('cell')} THEN {self.NO_NUMBER.format('cell')} "
        lines = [
            f"(SELECT CASE WHEN {is_number} THEN CAST(plain AS REAL)",
            f"WHEN {is_infinite} THEN {self.double('cell')}",
            f"{misfit * (not spelling.strays)}END",
            f"FROM {self._plain(self.trimmed(column), spelling)})",
        ]
        typed = self.HOLDS_NUMBER.format(column), self.NUMBER.format(column)
        return [typed, ("TRUE", self.line_break.join(lines))]

    def _plain(self, cell: str, spelling: Spelling) -> str:
        """A row of a `cell` and its `plain` number, in steps, since the parser's stack is small."""
        changes = list(replacements(spelling.form, spelling.percent).items())
        # Currencies stand only at the ends, but a sign may stand before them.
        ends = "".join(old for old, new in changes if not new and old not in ".,")
        signs = self.replaced_in_turn("cell", {old: new for old, new in changes if new == "-"})
        within = {old: new for old, new in changes if old in f".,%{SPACES}"}
        sign = f"CASE WHEN LTRIM({signs}, {self.string(ends)}) GLOB '-*' THEN '-' ELSE '' END"
        digits = f"RTRIM(LTRIM({signs}, {self.string(f'{ends}-+')}), {self.string(ends)})"
        signed = f"(SELECT cell, {sign} || {digits} AS signed FROM (SELECT {cell} AS cell))"
        return f"(SELECT cell, {self.replaced_in_turn('signed', within)} AS plain FROM {signed})"

    def by_letters(self, text: str, labels: Mapping[str, str], otherwise: str) -> str:
        if "".join([*labels, *labels.values()]).isascii():
            return super().by_letters(text, labels, otherwise)
        # LOWER knows only ASCII.
        globs = {"".join(map(_in_any_case, key)): label for key, label in labels.items()}
        whens = (f"WHEN {text} GLOB {glob} THEN {label}" for glob, label in self.strings(globs))
        return f"CASE {self.line_break.join(whens)} ELSE {otherwise} END"

    def literal(self, value: Label | datetime) -> str:
        if isinstance(value, datetime):
            return self.string(value.isoformat(" ", "microseconds"))
        return super().literal(value)


def _in_any_case(char: str) -> str:
    odd = {"i": "\u0130", "\u03c3": "\u03c2"}.get(char, char)
    forms = sorted(form for form in {char, char.upper(), odd} if len(form) == 1)
    return f"[{''.join(forms)}]" if len(forms) > 1 or char in "*?[" else char
