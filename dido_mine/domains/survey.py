"""The schema step: decides, once, what each column means and whether rules may test it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from sqlglot import exp

from dido_connectors.errors import DidoError, find_name
from dido_connectors.sniffing import MANY_VALUES, sniff
from dido_connectors.spelling import WHOLE, WRITTEN
from dido_connectors.table import Field, Table
from dido_mine.domains.replay import first_misfit
from dido_mine.domains.useless import useless_columns
from dido_mine.network.schema import Column, Schema

if TYPE_CHECKING:
    import pyarrow as pa

HEAD_ROWS = 5_000
"""The first rows are the same in every format, and cost next to nothing to read."""
MOST_MERGED = 200
"""Letter case is merged among categories, and not among the many values of names or codes."""
YES_AND_NO = {"yes": "true", "no": "false", "t": "true", "f": "false"}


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

    notes = list(table.notes)
    reasons = dict.fromkeys(unread, "not numbers, text, booleans or times") | useless
    if reasons:
        notes.append(f"Left out: {_by_reason(reasons)}.")
    columns = {}
    for field in (read[name] for name in names if name not in useless):
        column = _column(field, field.name in nominal)
        if field.remark:
            notes.append(f"{field.name}: {field.remark}.")
        if table.is_text and field.kind == "text" and field.name not in kept:
            column = _merge_cases(table, column, head[field.name], complete, notes)
        columns[field.name] = column
    outcome = columns.pop(target)
    return Schema(tuple(columns.values()), outcome, tuple(notes))


def _matching(patterns: Iterable[str], fields: Mapping[str, Field]) -> set[str]:
    found = set()
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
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
        options = "Or name the column in --ignore or --categorical."
        raise DidoError(f"Cannot read column {field.name!r}: {field.doubt}. {options}")
    if field.kind == "time" and nominal:
        raise DidoError(f"Column {field.name!r} holds times, which cannot serve as categories.")
    nominal = field.kind != "time" and (nominal or field.coded or field.kind != "number")
    return Column(field.name, field.kind, nominal, field.spelling, field.alias)


def _merge_cases(
    table: Table, column: Column, head: "pa.ChunkedArray", complete: bool, notes: list[str]
) -> Column:
    """`Yes`, `yes` and `YES` are one category, under the commonest of these labels."""
    if len(head.unique()) > MOST_MERGED:
        return column
    if complete:
        counts = [(item["values"], item["counts"]) for item in head.value_counts().to_pylist()]
    else:
        # Only the categories of the first rows are counted, so that memory stays bounded.
        value = table.value(column.name)
        known = {label.lower() for label in head.unique().drop_null().to_pylist()}
        if not known:
            return column
        key = exp.case().when(exp.Lower(this=value).isin(*sorted(known)), value)
        counts = [(label, rows) for label, rows, _ in table.count([key])]
    variants = defaultdict(list)
    for _, label in sorted((-rows, label) for label, rows in counts if label is not None):
        variants[label.lower()].append(label)
    # A lone letter often means something else as a capital.
    merged = {
        folded: labels[0]
        for folded, labels in sorted(variants.items())
        if len(labels) > 1 and (len(folded) > 1 or set(variants) <= set("yntfm"))
    }
    if not merged:
        return column
    example = " and ".join(map(repr, variants[next(iter(merged))]))
    notes.append(f"{column.name}: letter case is merged, as in {example} (--keep prevents it).")
    if set(variants) <= set(YES_AND_NO):
        # DuckDB's own reader makes booleans of such a column, and the exported SQL meets those.
        merged |= {YES_AND_NO[folded]: labels[0] for folded, labels in variants.items()}
    return replace(column, merged=tuple(merged.items()))


def _by_reason(reasons: Mapping[str, str], most: int = 8) -> str:
    groups = defaultdict(list)
    for name, reason in reasons.items():
        groups[reason].append(name)
    return "; ".join(
        ", ".join(names[:most])
        + (f" and {len(names) - most:,} more" if len(names) > most else "")
        + f" ({reason})"
        for reason, names in groups.items()
    )
