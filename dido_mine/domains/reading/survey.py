"""The schema step: decides, once, what each column means and whether rules may test it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from dido_connectors.errors import DidoError, find_name, listed
from dido_connectors.sniffing import MANY_VALUES, sniff
from dido_connectors.spelling import WHOLE, WRITTEN, typed
from dido_connectors.table import Field, Table
from dido_mine.domains.reading.letter_case import letter_cases, merged_labels
from dido_mine.domains.reading.replay import first_misfit
from dido_mine.domains.reading.target import checked_cuts, refuse_measurement, refuse_too_many
from dido_mine.domains.reading.useless import useless_columns
from dido_mine.network.schema import Column, Schema

if TYPE_CHECKING:
    import pyarrow as pa

HEAD_ROWS = 5_000
"""The first rows are the same in every format, and cost next to nothing to read."""


def survey(
    table: Table,
    target: str,
    *,
    ignore: Iterable[str] = (),
    categorical: Iterable[str] = (),
    keep: Iterable[str] = (),
    cut: Sequence[float] = (),
) -> Schema:
    """`ignore`, `categorical` and `keep` hold names, or patterns such as `*_id`."""
    fields = table.fields
    target = find_name(target, fields)
    ignored, kept = _matching(ignore, fields) - {target}, _matching(keep, fields)
    categorical = _names(categorical)
    codes = _matching(categorical, fields)
    nominal = codes - {target} if cut else codes | {target}
    unread = [name for name in fields if fields[name].kind is None and name not in ignored]
    if unfit := next((name for name in unread if name in nominal | kept | {target}), None):
        raise DidoError(f"Column {unfit!r} does not hold numbers, text, booleans or times.")

    names = [name for name in fields if name not in ignored and name not in unread]
    head = table.draw({name: table.value(name) for name in names}, limit=HEAD_ROWS)
    if not head.num_rows:
        raise DidoError("The table has no rows. Check the source, and --where if you gave one.")
    complete = head.num_rows < HEAD_ROWS
    read = {
        name: fields[name] if name in nominal else _reread(table, fields[name], head[name])
        for name in names
    }
    if not cut:
        values = head[target].unique().drop_null()
        if read[target].kind == "number" and not read[target].coded and target not in codes:
            refuse_measurement(target, values.to_pylist())
        refuse_too_many(target, len(values))
    candidates = [read[name] for name in names if name != target and name not in kept]
    # A pattern such as `*_id` is meant for codes, but it also catches the identifier of a row.
    named = {find_name(name, fields) for name in categorical if not _is_pattern(name, fields)}
    useless = useless_columns(table, candidates, head, complete, categorical=named)

    used = [read[name] for name in names if name not in useless]
    columns = {field.name: _column(field, field.name in nominal) for field in used}
    # A large typed file is not read once more only to count its blanks.
    remarks = _remarks(table, used, counted=table.is_text or complete or not table.paths)
    if cut:
        columns[target] = replace(
            columns[target], nominal=True, cuts=checked_cuts(read[target], cut)
        )
        remarks[target] = f"cut into the bands {listed(columns[target].bands)}"
    if any(field.kind == "text" or field.coded for field in used):
        for name, levels in table.levels().items():
            if name in columns and name != target and name not in nominal:
                columns[name] = _ordered(columns[name], levels)
                if columns[name].levels:
                    remarks[name] = f"ordered as {listed(levels)}"
    if table.is_text:
        words = [field.name for field in used if field.kind == "text" and field.name not in kept]
        for name, variants in letter_cases(table, words, head, complete).items():
            columns[name] = replace(columns[name], merged=merged_labels(variants))
            example = listed(next(labels for labels in variants.values() if len(labels) > 1))
            remarks[name] = f"letter case is merged, as in {example} (--keep prevents it)"

    notes = list(table.notes)
    if reasons := dict.fromkeys(unread, "not numbers, text, booleans or times") | useless:
        groups = (f"{group} ({reason})" for reason, group in _grouped(reasons).items())
        notes.append(f"Left out: {'; '.join(groups)}.")
    notes += [f"{group}: {remark}." for remark, group in _grouped(remarks).items()]
    outcome = columns.pop(target)
    return Schema(tuple(columns.values()), outcome, tuple(notes))


def _names(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(map(str, given))


def _is_pattern(text: str, fields: Mapping[str, Field]) -> bool:
    return text not in fields and any(wildcard in text for wildcard in "*?[")


def _matching(patterns: Iterable[str], fields: Mapping[str, Field]) -> set[str]:
    found = set()
    for pattern in _names(patterns):
        matches = [name for name in fields if fnmatchcase(name.lower(), pattern.lower())]
        is_pattern = matches and _is_pattern(pattern, fields)
        found.update(matches if is_pattern else [find_name(pattern, fields)])
    return found


def _reread(table: Table, field: Field, head: "pa.ChunkedArray") -> Field:
    """Finds measurements and dates that a typed source holds as text, as pandas often does."""
    if table.is_text or field.kind != "text" or field.spelling or field.coded:
        return field
    cells = head.unique().drop_null()
    # A few cells rule out most columns, at a fraction of the cost.
    if sniff(field.name, cells[:MANY_VALUES].to_pylist()).kind not in ("number", "time"):
        return field
    found = sniff(field.name, cells.to_pylist())
    # Digits that someone chose to store as text are codes, and so are a few values such as 1.5.
    is_measured = found.kind == "number" and found.spelling != WHOLE and len(cells) >= MANY_VALUES
    if found.kind != "time" and not is_measured:
        return field
    found = replace(found, spelling=found.spelling or WRITTEN, alias=field.alias)
    return field if first_misfit(table, found) else found


def _column(field: Field, nominal: bool) -> Column:
    assert field.kind is not None
    if field.doubt and not nominal:
        options = "or name the column in --ignore or --categorical"
        raise DidoError(f"Cannot read column {field.name!r}: {field.doubt}; {options}.")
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
        value = table.value(field.name)
        if not table.is_text:
            value = typed(value, field.kind or "text", field.spelling)
        return exp.Count(this=exp.Star()) - exp.Count(this=value)

    remarks = {field.name: field.remark for field in fields if field.remark}
    marked = [field for field in fields if field.marks]
    counts = table.summarize(list(map(n_missing, marked))) if counted else [None] * len(marked)
    for field, count in zip(marked, counts, strict=True):
        words = [mark for mark in field.marks if mark]
        cells = ("cell" if words else "blank") + "s" * (count != 1)
        said = f"{cells} read as missing" + f", such as {listed(words)}" * bool(words)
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
