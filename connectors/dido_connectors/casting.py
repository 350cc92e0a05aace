"""A column's value in SQL: the twin of `spelling.read_cell`."""

from sqlglot import exp

from dido_connectors.spelling import (
    DECIMAL_COMMA,
    DECIMAL_POINT,
    MISSING_MARKS,
    OTHER_TYPE,
    PADDING,
    WHOLE,
    WRITTEN,
    ZONED,
    Kind,
    Spelling,
    pattern,
    replacements,
)
from dido_connectors.table import Field


def typed(column: exp.Expr, field: Field) -> exp.Expr:
    """The value of a column that has the type of its kind."""
    form = field.spelling.form
    if field.kind == "number" and form != WHOLE:
        nan = _cast(exp.Literal.string("NaN"), "DOUBLE")
        return exp.Nullif(this=_cast(column, "DOUBLE"), expression=nan)
    if field.kind == "time" and field.type.endswith("_NS"):
        # A cast may round the last instant of a day up to the next.
        micros = exp.IntDiv(this=exp.func("epoch_ns", column), expression=exp.convert(1000))
        return exp.Anonymous(this="make_timestamp", expressions=[micros])
    if field.kind == "time":
        in_utc = exp.AtTimeZone(this=column, zone=exp.Literal.string("UTC"))
        return in_utc if form == ZONED else _cast(column, "TIMESTAMP")
    column = _cast(column, "TIME") if field.type == "TIME WITH TIME ZONE" else column
    value = _cast(column, "TEXT") if form == OTHER_TYPE else column
    exact = exp.to_identifier(field.collation, quoted=True)
    return exp.paren(exp.Collate(this=value, expression=exact)) if field.collation else value


def _cast(value: exp.Expr, to: str) -> exp.Expr:
    # `exp.cast` copies and parses, which shows on a thousand columns.
    return exp.Cast(this=value, to=exp.DataType(this=exp.DataType.Type[to]))


class Casts:
    """SQL that reads text in a spelling, and fails on a cell that it cannot read.

    The templates are DuckDB's. Another engine changes them, and the logic stays.
    """

    name = "duckdb"
    line_break = " "
    TEXT = "CAST({0} AS VARCHAR)"
    MATCHES = "REGEXP_FULL_MATCH({0}, {1})"
    NUMBER = "CAST({0} AS DOUBLE)"
    TIME = "CAST({0} AS TIMESTAMP)"
    OFFSET_TIME = (
        r"(CAST(REGEXP_REPLACE(REGEXP_REPLACE({0}, ' ([-+Z])', '\1'), '^([^:]*:..)([^:])',"
        r" '\1:00\2') AS TIMESTAMPTZ) AT TIME ZONE 'UTC')"
    )
    """The cast wants seconds, and no space before the offset."""
    PLUS_YEARS = "{0} + INTERVAL ({1}) YEAR"
    NO_NUMBER = "CAST('not a number: ' || {0} AS FLOAT8)"
    NO_TIME = "CAST('not a time: ' || {0} AS TIMESTAMP)"

    def value(self, column: str, kind: Kind, spelling: Spelling) -> str:
        cell = self.trimmed(column)
        if kind == "text":
            return f"NULLIF({cell}, '')" if spelling.form == WRITTEN else self.TEXT.format(column)
        read = {"number": self.number, "time": self.time, "boolean": self.boolean}[kind]
        branches = (
            f"WHEN {test}{self.line_break}THEN {value}" for test, value in read(column, spelling)
        )
        return f"CASE {self.line_break.join(branches)} END"

    def misfit(self, column: str, kind: Kind, spelling: Spelling) -> str:
        """Whether a cell is neither in this spelling nor missing. Casts alone let more through."""
        cell, forms = self.trimmed(column), [spelling.form, *[""] * ("%" in spelling.form)]
        fits = self.matches(cell, "|".join(pattern(kind, f, spelling.percent) for f in forms))
        if not spelling.strays:
            return f"NOT {fits} AND {self.is_present(cell)}"
        numbers = (pattern(kind, form, "hundredths") for form in (DECIMAL_POINT, DECIMAL_COMMA))
        return f"NOT {fits} AND {self.matches(cell, '|'.join(numbers))}"

    def number(self, column: str, spelling: Spelling) -> list[tuple[str, str]]:
        """Like `time` and `boolean`, the tests and the values of a CASE."""
        cell = self.trimmed(column)
        if spelling.form in (DECIMAL_POINT, DECIMAL_COMMA):
            plain = self.replaced(cell, replacements(spelling.form, spelling.percent))
            is_number = self.matches(cell, pattern("number", spelling.form, spelling.percent))
            misfit = self.is_present(cell), self.NO_NUMBER.format(cell)
            return [(is_number, self.double(plain)), *[misfit] * (not spelling.strays)]
        return [(self.is_present(cell), self.double(cell))]

    def time(self, column: str, spelling: Spelling) -> list[tuple[str, str]]:
        cell, form, branches = self.trimmed(column), spelling.form, []
        if "%" in form:
            time = self.parsed(cell, form)
            if "%y" in form:
                ahead = f"{spelling.first_year + 99} - EXTRACT(YEAR FROM {time})"
                time = self.PLUS_YEARS.format(time, f"100 * FLOOR(({ahead}) / 100.0)")
            branches.append((self.matches(cell, pattern("time", form)), time))
        has_offset = self.matches(cell, "[0-9]{4}-.*:[0-9.]+ ?(z|utc|[-+][0-9:]+)")
        return [
            *branches,
            (has_offset, self.OFFSET_TIME.format(f"UPPER({cell})")),
            (f"{cell} LIKE '____-__-__%'", self.TIME.format(f"UPPER({cell})")),
            (self.is_present(cell), self.NO_TIME.format(cell)),
        ]

    def boolean(self, column: str, spelling: Spelling) -> list[tuple[str, str]]:
        cell = self.trimmed(column)
        return [(self.is_present(cell), f"CAST({cell} AS BOOLEAN)")]

    def string(self, text: str) -> str:
        return exp.Literal.string(text).sql(self.name)

    def trimmed(self, column: str) -> str:
        return f"TRIM({self.TEXT.format(column)}, {self.string(PADDING)})"

    def is_present(self, cell: str) -> str:
        return f"LOWER({cell}) NOT IN ({', '.join(map(self.string, MISSING_MARKS))})"

    def matches(self, cell: str, regex: str) -> str:
        return self.MATCHES.format(f"LOWER({cell})", self.string(f"^({regex})$"))

    def replaced(self, cell: str, changes: dict[str, str]) -> str:
        single = {old: new for old, new in changes.items() if len(new) < 2}
        # TRANSLATE drops the characters beyond the end of its last argument.
        olds, news = "".join(sorted(single, key=lambda old: not single[old])), single.values()
        cell = f"TRANSLATE({cell}, {self.string(olds)}, {self.string(''.join(news))})"
        for old in changes.keys() - single.keys():
            cell = f"REPLACE({cell}, {self.string(old)}, {self.string(changes[old])})"
        return cell

    def double(self, cell: str) -> str:
        return self.NUMBER.format(cell)

    def parsed(self, cell: str, form: str) -> str:
        return f"STRPTIME({cell}, {self.string(form)})"


_PADDED = "{0} < '!' OR PREFIX({0}, '\xa0') OR SUFFIX({0}, ' ') OR SUFFIX({0}, '\t')"
_ODD_NUMBER = "{0} NOT BETWEEN '-' AND ':' OR {0} BETWEEN '00' AND '0:' OR CONTAINS({0}, '_')"
_ODD_TIME = r"NOT REGEXP_FULL_MATCH({0}, '\d{{4}}-\d\d-\d\d([ T]\d\d:[\d:.]+)?')"
SHORTCUTS = {
    ("number", WHOLE): ("TRY_CAST({0} AS BIGINT)::VARCHAR <> {0}", "BIGINT"),
    ("number", ""): (_ODD_NUMBER, "DOUBLE"),
    ("time", ""): (_ODD_TIME, "TIMESTAMP"),
    ("boolean", ""): ("LOWER({0}) NOT IN ('true', 'false')", "BOOLEAN"),
    ("text", ""): (_PADDED + " OR SUFFIX({0}, '\xa0')", "VARCHAR"),
}
"""For each tidy spelling, a quick test for the cells that a plain cast would misread, and its type.
On all others it gives what `Casts.value` would, or fails, in a third of the time."""
