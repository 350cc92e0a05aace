"""Decides, once for each fit, what each column means and whether rules may test it."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from sqlglot import exp
lazy import pyarrow as pa

from dido_connectors.errors import DidoError, find_name, listed, option
from dido_connectors.spelling import NA
from dido_connectors.table import Field, Table
from dido_mine.data.apply_schema import typed_value
from dido_mine.data.categories import MAX_MERGED, Counts, count_values, letter_cases
from dido_mine.data.column_types import (
    CLOCK,
    IDENTIFIER_NAME,
    MANY_VALUES,
    as_numbers,
    distinct_values,
    numeric_field,
    reread,
    value_counts,
    with_doubt,
    with_spelling,
)
from dido_mine.data.given import ordered_categories, with_table_names
from dido_mine.data.measures import with_versus
from dido_mine.data.target import (
    checked_cuts,
    is_measurement,
    refuse_options_for_classes,
    refuse_too_many,
)
from dido_mine.options import FitOptions
from dido_mine.rules.parsing import RulesFile
from dido_mine.rules.schema import Column, Schema, lowered
from dido_mine.rules.sql import literal

HEAD_ROWS = 5_000
"""The first rows are the same in every format, and cost next to nothing to read."""

MIN_VALUES = 50
"""Among fewer values, all may differ by chance."""
NEARLY_UNIQUE = 0.95
COUNTED_VALUES = 100_000
LONG_CODE = re.compile("[0-9]{16,38}")
TOO_LONG = "too many digits to tell apart as numbers"


class UnreadableColumnError(DidoError):
    """A column that looks like numbers or times, but cannot be read as such."""

    problem: str
    """The message without the options that would mend it, which an estimator lacks."""


def expecting_uses(
    options: FitOptions, has_target: bool = True
) -> Callable[[Sequence[str]], dict[str, Field]]:
    """For `Reading.expect`: what the user's options say of a text file's columns."""

    def expect(names: Sequence[str]) -> dict[str, Field]:
        if options.query is not None:
            return {}  # The options name the query's columns, and not the file's.
        codes = _matching(options.categorical, names)
        codes |= {find_name(options.target, names)} if has_target else set()
        codes |= {find_name(options.versus[0], names)} if options.versus else set()
        fields = {name: Field(name, None, coded=True) for name in codes}
        return fields | {name: numeric_field(name) for name in _matching(options.numeric, names)}

    return expect


def infer_schema(
    table: Table, options: FitOptions, rules: RulesFile | None = None, *, has_target: bool = True
) -> Schema:
    """`rules` are the user's own, whose columns are read whatever else is left out.

    A table whose outcomes are yet to be asked for need not have the target.
    """
    fields, cut = {name: with_doubt(field) for name, field in table.fields.items()}, options.cut
    target = find_name(options.target, fields) if has_target else options.target
    given = options.weight, options.group, options.exposure, options.versus and options.versus[0]
    roles = weight, group, exposure, arm = [n if n is None else find_name(n, fields) for n in given]
    if target in roles:
        role = ("weight", "group", "exposure", "column of the groups compared")[roles.index(target)]
        raise DidoError(f"The target {target!r} cannot also be the {role}.")
    ignored = (_matching([*options.ignore, *options.key], fields) | set(roles)) - {target}
    if options.use:
        ignored |= fields.keys() - _matching(options.use, fields) - {target}
    kept, codes, numbers = (
        _matching(names, fields) for names in (options.keep, options.categorical, options.numeric)
    )
    rules = with_table_names(rules or RulesFile(""), fields)
    for test in rules.tests:
        if test.column in (target, arm):
            with rules.at(test.line):
                raise DidoError(f"A rule cannot test {test.column!r}, which it is to explain.")
        if test.operator == "in" and any(map(LONG_CODE.fullmatch, test.values)):
            codes.add(test.column)
    needed = {test.column for test in rules.tests}
    reserved, ignored = needed & ignored, ignored - needed
    numbers |= {target} if exposure else set()
    if both := sorted(numbers & codes):
        uses = f"{option('numeric')} and {option('categorical')}"
        raise DidoError(f"Column {both[0]!r} cannot be both {uses}.")
    nominal = codes - {target} if cut else codes | {target}
    unread = [name for name in fields if fields[name].kind is None and name not in ignored]
    if unfit := [name for name in unread if name in nominal | kept | numbers | needed | {target}]:
        advice = f"Convert it with {option('query')}; DuckDB's decode() makes text of binary data."
        raise DidoError(f"Column {unfit[0]!r} holds {_other_type(fields[unfit[0]])}. {advice}")

    names = [name for name in fields if name not in ignored and name not in unread]
    names = [name for name in names if has_target or name != target]
    head = table.draw({name: table.value(name) for name in names}, limit=HEAD_ROWS)
    if not head.num_rows:
        raise DidoError(f"The table has no rows. Check the source, and {option('where')} if given.")
    complete = head.num_rows < HEAD_ROWS
    read = {name: fields[name] for name in names}
    for name in names:
        if name in numbers:
            read[name] = as_numbers(table, fields[name], head[name])
        elif name not in nominal:
            read[name] = reread(table, fields[name], head[name])
    values = distinct_values(read[target], head[target]) if has_target else []
    if has_target and _is_averaged(read[target], values, options, codes, numbers):
        nominal -= {target}
    candidates = [read[name] for name in names if name != target and name not in kept]
    # A pattern such as `*_id` is meant for codes, but it also catches the identifier of a row.
    named = {find_name(n, fields) for n in options.categorical if not _is_pattern(n, fields)}
    named |= kept_columns(options, fields)
    useless = useless_columns(table, candidates, head, complete, named)

    reserved |= needed & useless.keys()
    useless = {name: reason for name, reason in useless.items() if name not in needed}

    used = [read[name] for name in names if name not in useless]
    columns = {}
    for field in used:
        column = _column(field, field.name in nominal or bool(field.doubt and field.name in kept))
        columns[field.name] = with_spelling(column, table, head[field.name])
    # A large typed file is not read once more only to count its blanks.
    remarks = _remarks(
        table, used, counted=table.is_text or complete or bool(numbers) or not table.paths
    )
    if cut:
        cuts = checked_cuts(read[target], cut, values)
        columns[target] = replace(columns[target], nominal=True, cuts=cuts)
        remarks[target] = f"cut into the bands {listed(columns[target].bands)}"
    if any(field.kind == "text" or field.coded for field in used):
        for name, levels in {**table.levels(), **ordered_categories(rules, table)}.items():
            if name in columns and name != target and name not in nominal:
                columns[name] = _ordered(columns[name], levels)
                if columns[name].levels:
                    remarks[name] = f"ordered as {listed(levels)}"
    for order in (order for order in rules.orders if order.column in columns):
        if not columns[order.column].levels:
            with rules.at(order.line):
                use = columns[order.column].use
                raise DidoError(f"ORDER is for text, and {order.column!r} is read as {use}.")
    if table.is_text:
        words = [field.name for field in used if field.kind == "text" and field.name not in kept]
        for name, counts in _few_categories(table, words, head, complete).items():
            if variants := letter_cases(counts):
                pairs = {lowered(v): labels[0] for labels in variants.values() for v in labels}
                merged = tuple(sorted(pairs.items()))
                columns[name] = replace(columns[name], merged=merged)
                example = listed(next(iter(variants.values())))
                remarks[name] = f"letter case is merged, as in {example} (--keep prevents it)"

    if NA in values:
        remarks[target] = (
            "NA is taken for an outcome. If it is a gap, leave its rows out with --where"
        )
    notes = list(table.notes)
    if reasons := {name: _other_type(fields[name]) for name in unread} | useless:
        groups = (f"{names} ({reason})" for reason, names in _grouped(reasons).items())
        notes.append(f"Left out: {'; '.join(groups)}.")
    notes += [f"{names}: {remark}." for remark, names in _grouped(remarks).items()]
    if group is not None and options.test_where is not None:
        notes.append(f"--test-where alone decides the sides, so one {group} may be on both.")
    outcome = columns.pop(target, Column(target, "text", nominal=True))
    queried = tuple(Column(f.name, f.kind, False, f.spelling) for f in table.queried if f.kind)
    features = tuple(columns.values())
    schema = Schema(features, outcome, tuple(notes), weight, group, queried, exposure)
    schema = replace(schema, reserved=tuple(sorted(reserved)))
    if arm is None:
        return schema
    arms = with_spelling(
        _column(fields[arm], nominal=True),
        table,
        table.draw({arm: table.value(arm)}, limit=HEAD_ROWS)[arm],
    )
    return with_versus(table, schema, arms, options)


def _is_averaged(
    target: Field, values: Collection[Any], options: FitOptions, codes: set[str], numbers: set[str]
) -> bool:
    """Also refuses a target that does not suit the options. `values` are from its first rows."""
    name, cut = target.name, options.cut
    is_plain = target.kind == "number" and not (target.coded or name in codes or cut)
    has_many = is_plain and (
        len(values) > 2 and options.positive is None if options.versus else is_measurement(values)
    )
    is_averaged = has_many or (name in numbers and not cut)
    if options.versus or options.exposure or is_averaged:
        refuse_options_for_classes(options)
    elif not cut:
        if name not in codes and len(values) > 2 * MANY_VALUES:
            _refuse_doubt(target)
        refuse_too_many(name, len(values))
    return is_averaged


def kept_columns(options: FitOptions, fields: Collection[str]) -> set[str]:
    """Those that are tested even if they look like identifiers or groups."""
    named = (name for name in options.use if not _is_pattern(name, fields))
    return _matching([*options.keep, *named], fields)


def _is_pattern(text: str, fields: Collection[str]) -> bool:
    return text not in fields and any(wildcard in text for wildcard in "*?[")


def _matching(patterns: Iterable[str], fields: Collection[str]) -> set[str]:
    found = set()
    for pattern in patterns:
        matches = [name for name in fields if fnmatchcase(name.lower(), pattern.lower())]
        is_pattern = matches and _is_pattern(pattern, fields)
        found.update(matches if is_pattern else [find_name(pattern, fields)])
    return found


def _other_type(field: Field) -> str:
    is_binary = field.type.lower() in ("blob", "bytea", "binary")
    return "binary data" if is_binary else "values that are not numbers, text, booleans or times"


def _few_categories(
    table: Table, names: Sequence[str], head: pa.Table, complete: bool
) -> dict[str, Counts]:
    """The counts of each of these columns that has few enough values to merge them."""
    names = [name for name in names if len(head[name].unique()) <= MAX_MERGED]
    if complete:
        return {name: value_counts(head[name]) for name in names}
    # A column may have millions of values after its first rows, too many to count.
    found = table.summarize([exp.ApproxDistinct(this=table.value(name)) for name in names])
    sizes = {name: size for name, size in zip(names, found, strict=True) if size <= MAX_MERGED}
    return count_values(table, {name: table.value(name) for name in sizes}, sizes)


def _refuse_doubt(field: Field) -> None:
    if field.doubt:
        problem = f"Cannot read column {field.name!r}: {field.doubt}"
        numeric = f", read them as missing with {option('numeric')}" * field.has_strays
        others = f"or name the column in {option('ignore')} or {option('categorical')}"
        error = UnreadableColumnError(f"{problem}{numeric}, {others}.")
        error.problem = problem
        raise error


def _column(field: Field, nominal: bool) -> Column:
    assert field.kind is not None
    if not nominal:
        _refuse_doubt(field)
    if field.kind == "time" and nominal:
        raise DidoError(f"Column {field.name!r} holds times, which cannot serve as categories.")
    nominal = field.kind != "time" and (nominal or field.coded or field.kind != "number")
    return Column(field.name, field.kind, nominal, field.spelling, field.alias)


def _ordered(column: Column, levels: tuple[Any, ...]) -> Column:
    if column.kind == "text" and levels and all(isinstance(level, str) for level in levels):
        return replace(column, nominal=False, levels=levels)
    if column.kind == "number" and list(levels) == sorted(levels):
        return replace(column, nominal=False)
    return column


def _remarks(table: Table, fields: Sequence[Field], counted: bool) -> dict[str, str]:
    """What to say of how each column was read."""

    def n_missing(field: Field) -> exp.Expr:
        value = typed_value(table, field.name, _column(field, nominal=False))
        return exp.Count(this=exp.Star()) - exp.Count(this=value)

    remarks = {field.name: field.remark for field in fields if field.remark}
    marked = [field for field in fields if field.marks or field.spelling.strays]
    counts = table.summarize(list(map(n_missing, marked))) if counted else [None] * len(marked)
    for field, count in zip(marked, counts, strict=True):
        words = [mark for mark in field.marks if mark]
        cells = ("cell" if words or field.spelling.strays else "blank") + "s" * (count != 1)
        said = f"{cells} read as missing" + f", such as {listed(words, 4)}" * bool(words)
        if count != 0:
            said = f"{count:,} {said}" if count else said
            remarks[field.name] = f"{field.remark}; {said}" if field.remark else said
    return remarks


def _grouped(sayings: Mapping[str, str], most: int = 8) -> dict[str, str]:
    """The columns of which each thing is said, as a phrase."""
    groups = defaultdict(list)
    for name, saying in sayings.items():
        groups[saying].append(name)
    return {
        saying: ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
        for saying, names in groups.items()
    }


def useless_columns(
    table: Table,
    fields: Sequence[Field],
    head: pa.Table,
    complete: bool,
    named: Collection[str],
) -> dict[str, str]:
    """The reason to leave out each such column. `head` has the first rows, or all if `complete`."""
    reasons = {}
    for field in fields:
        values = head[field.name]
        distinct = values.unique()
        if len(distinct) == 1:
            reasons[field.name] = "empty" if values.null_count else _constant(distinct[0].as_py())
        elif field.name not in named and (reason := _unrepeated(field, values, distinct)):
            reasons[field.name] = reason
    if not complete:
        # The file may be sorted, so only all the rows can show that a column is constant.
        suspects = [
            name for name, reason in reasons.items() if reason in ("empty", "constant", TOO_LONG)
        ]
        answers = table.summarize([_varies(table.value(name)) for name in suspects])
        for name, varies in zip(suspects, answers, strict=True):
            if varies:
                del reasons[name]
        for name in _repeating(table, [n for n, why in reasons.items() if why == "identifier"]):
            del reasons[name]
    return reasons


def _repeating(table: Table, names: Sequence[str]) -> list[str]:
    """The columns whose values repeat after all. A sample of the values keeps the count small."""
    if not names:
        return []
    [n_rows] = table.summarize([exp.Count(this=exp.Star())])
    share = literal(min(1.0, COUNTED_VALUES / n_rows))
    values = [exp.case().when(table.row_hash(0, [n]) < share, table.value(n)) for n in names]
    present = [exp.Count(this=table.value(name)) for name in names]
    counts = table.summarize(
        [exp.Count(this=exp.Distinct(expressions=[v])) for v in values] + present
    )
    found = zip(names, counts, counts[len(names) :], strict=False)
    scale = max(1.0, n_rows / COUNTED_VALUES)
    return [name for name, distinct, rows in found if distinct * scale < NEARLY_UNIQUE * rows]


def _constant(value: object) -> str:
    return TOO_LONG if isinstance(value, float) and 2**53 <= abs(value) < math.inf else "constant"


def _unrepeated(field: Field, values: pa.ChunkedArray, distinct: pa.Array) -> str | None:
    n_values, distinct = len(values) - values.null_count, distinct.drop_null()
    if len(distinct) < MIN_VALUES or field.doubt:
        return None
    nearly_unique = len(distinct) >= NEARLY_UNIQUE * n_values
    if field.kind == "text":
        some = distinct[:MIN_VALUES].to_pylist()
        is_prose = sum(len(text.split()) for text in some) >= 4 * len(some)
        if is_prose and 2 * len(distinct) > n_values:
            return "free text"
        is_clock = 2 * sum(bool(CLOCK.fullmatch(text)) for text in some) > len(some)
        if is_clock and (nearly_unique or not field.type.lower().startswith("time")):
            return "times of day or durations"
        return "identifier" if nearly_unique else None
    # An amount may differ in every row too, so a number must also be named like an identifier.
    if field.kind == "number" and nearly_unique and IDENTIFIER_NAME.fullmatch(field.name):
        is_whole = all(isinstance(n, str) or float(n).is_integer() for n in distinct.to_pylist())
        return "identifier" if is_whole else None
    return None


def _varies(value: exp.Expr) -> exp.Expr:
    present, rows = exp.Count(this=value), exp.Count(this=exp.Star())
    differ = exp.Min(this=value.copy()).neq(exp.Max(this=value.copy()))
    return exp.or_(differ, exp.and_(present > 0, present < rows))
