"""The schema step: decides, once, what each column means and whether rules may test it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from dido_connectors.errors import DidoError, find_name, listed
from dido_connectors.sniffing import MANY_VALUES, sniff
from dido_connectors.spelling import WHOLE, WRITTEN
from dido_connectors.table import Field, Table
from dido_mine.domains.letter_case import letter_cases, merged_labels
from dido_mine.domains.replay import first_misfit
from dido_mine.domains.useless import useless_columns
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
) -> Schema:
    """`ignore`, `categorical` and `keep` hold names, or patterns such as `*_id`."""
    fields = table.fields
    target = find_name(target, fields)
    ignored, kept = _matching(ignore, fields) - {target}, _matching(keep, fields)
    nominal = _matching(categorical, fields) | {target}
    unread = [name for name in fields if fields[name].kind is None and name not in ignored]
    if unfit := next((name for name in unread if name in nominal | kept), None):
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
    candidates = [read[name] for name in names if name != target and name not in kept]
    useless = useless_columns(table, candidates, head, complete, categorical=nominal)

    used = [read[name] for name in names if name not in useless]
    columns = {field.name: _column(field, field.name in nominal) for field in used}
    remarks = {field.name: field.remark for field in used if field.remark}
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


def _matching(patterns: Iterable[str], fields: Mapping[str, Field]) -> set[str]:
    found = set()
    for pattern in [patterns] if isinstance(patterns, str) else map(str, patterns):
        matches = [name for name in fields if fnmatchcase(name.lower(), pattern.lower())]
        is_pattern = pattern not in fields and any(wildcard in pattern for wildcard in "*?[")
        found.update(matches if is_pattern and matches else [find_name(pattern, fields)])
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


def _grouped(sayings: Mapping[str, str], most: int = 8) -> dict[str, str]:
    """The columns of which each thing is said, as a phrase."""
    groups = defaultdict(list)
    for name, saying in sayings.items():
        groups[saying].append(name)
    return {
        saying: ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
        for saying, names in groups.items()
    }
