"""The categories of a table's columns: merging their letter cases, remembering them in the model,
and counting those of later rows that the fit never saw."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from unicodedata import normalize

from sqlglot import exp

from dido_connectors.errors import DidoError, listed
from dido_connectors.spelling import is_number
from dido_connectors.table import Table
from dido_mine.data.apply_schema import needed_names, recoded, retyped, typed_value
from dido_mine.data.experiences import Experiences
from dido_mine.rules.dialects import dialect_named
from dido_mine.rules.network import MAX_LISTED, Categories, Label, Rule
from dido_mine.rules.schema import MAX_SEEN, Column, Schema, Seen, category, digest, key_of, lowered

type Counts = Counter[Any]
"""The rows that have each value of a column."""

MAX_MERGED = 500
"""More values than this are names or codes, in which case may matter."""
INITIALS = {"y", "n", "t", "f", "m"}
"""Other lone letters often mean something else as capitals."""
MAX_COUNTED = 100_000
COMBINATIONS_PER_PASS = 20_000
MIN_UNSEEN_SHARE = 0.01
"""The share of a table's rows from which unseen values are a shift."""


def count_values(
    table: Table, values: Mapping[str, exp.Expr], sizes: Mapping[str, int]
) -> dict[str, Counts]:
    """Each column's counts, in few passes. `sizes` says about how many values each has.

    A column with more than `MAX_COUNTED` values gives only that many.
    """
    passes: list[list[str]] = []
    combinations = COMBINATIONS_PER_PASS
    for name in sorted(values, key=sizes.__getitem__):
        if (combinations := combinations * (sizes[name] + 1)) >= COMBINATIONS_PER_PASS:
            passes.append([])
            combinations = sizes[name] + 1
        passes[-1].append(name)
    counts: dict[str, Counts] = {name: Counter() for name in values}
    while passes:
        names = passes.pop()
        groups = table.count([values[name] for name in names], limit=MAX_COUNTED)
        if len(groups) == MAX_COUNTED and names[1:]:
            passes += ([name] for name in names)
            continue
        for *cells, rows, _ in groups:
            for name, cell in zip(names, cells, strict=True):
                counts[name][cell] += rows
    return counts


def letter_cases(counts: Counts) -> dict[str, list[str]]:
    """Each category that was typed in several letter cases, with them, the commonest first."""
    variants = defaultdict(list)
    for _, label in sorted((-rows, label) for label, rows in counts.items() if label is not None):
        variants[normalize("NFC", lowered(label))].append(label)
    return {
        key: labels
        for key, labels in variants.items()
        if len(labels) > 1 and (len(key) > 1 or variants.keys() <= INITIALS)
    }


def with_seen_categories(
    table: Table, schema: Schema, root: Rule, outcomes: Sequence[Label], seen: Experiences
) -> Schema:
    """The schema with the table's values of tested categories and flags, and of the outcomes."""
    drawn = {name: len(v.labels) for name, v in seen.cases.items() if isinstance(v, Categories)}
    labels, tested = dict(root.labels), schema.tested(root.columns)
    columns = [c for c in tested if c.levels or (c.nominal and c.kind != "boolean")]
    target = schema.target
    if target.kind == "text" and target.positive is not None:
        columns.append(target)
        labels[target.name] = [target.positive]
    elif target.kind == "text" and not schema.is_averaged:
        target = _with_categories(target, outcomes, Counter(outcomes), whole=True)

    sizes = {c.name: len(c.levels) or drawn.get(c.name) or len(outcomes) for c in columns}
    values = {column.name: typed_value(table, column.name, column) for column in columns}
    for name in (name for name, size in sizes.items() if size > MAX_SEEN):
        values[name] = _among(table, values[name], labels[name])
    numbers = (c for c in tested if c.kind == "number" and not c.nominal)
    flags = [column for column in numbers if len(seen.distinct(column.name)) == 2]
    values |= {column.name: typed_value(table, column.name, column) for column in flags}
    counts = count_values(table, values, sizes | {column.name: 2 for column in flags})
    found = {
        c.name: _with_categories(c, labels[c.name], counts[c.name], sizes[c.name] <= MAX_SEEN)
        for c in columns
    }
    features = [found.get(column.name, column) for column in schema.features]
    for place, column in enumerate(features):
        if column.name in counts and not column.levels and sizes.get(column.name, 2) <= MAX_LISTED:
            features[place] = _with_values(column, counts[column.name], set(labels[column.name]))
    return replace(schema, features=tuple(features), target=found.get(target.name, target))


def _with_values(column: Column, counts: Counts, named: Collection[Label]) -> Column:
    """A model names no category that its rules would not print."""
    cells = (cell for cell in counts if cell is not None)
    values = {category(c, *column.known) if column.kind == "text" else as_label(c) for c in cells}
    is_few = len(values) <= min(2 * len(named), MAX_LISTED) if column.nominal else len(values) == 2
    if not is_few or not all(isinstance(v, str) or math.isfinite(v) for v in values):
        return column
    return replace(column, values=tuple(sorted(values)))


def as_label(value: Any) -> Any:
    """A code is 3 and never 3.0, whichever type its source stored it in."""
    if value is None or isinstance(value, str | int):
        return value
    number = float(value)
    return None if math.isnan(number) else int(number) if number.is_integer() else number


def _with_categories(
    column: Column, named: Collection[Label], counts: Counts, whole: bool
) -> Column:
    """`whole` says whether `counts` has all the column's values, or only those like `named`."""
    rows: Counts = Counter(dict.fromkeys(column.levels, 0))
    for cell, count in counts.items():
        if cell is not None:
            rows[category(cell, *column.known) if column.kind == "text" else str(cell)] += count
    by_key = defaultdict(list)
    for label in rows:
        by_key[key_of(label)].append(label)
    keys = {key_of(label) for label in (*named, *column.levels) if isinstance(label, str)}
    alike = {key: by_key[key] for key in sorted(keys) if key and by_key.get(key)}
    seen = Seen(
        "".join(sorted(map(digest, by_key))) if whole and len(rows) <= MAX_SEEN else None,
        sum(count == 1 for count in rows.values()) / max(1, counts.total()),
        tuple((key, tuple(sorted(map(digest, each)))) for key, each in alike.items() if each[1:]),
        column.kind == "text" and any(is_number(k) or k in ("true", "false") for k in by_key),
    )
    merged = {key: each[0] for key, each in alike.items() if not each[1:]} | dict(column.merged)
    # An accent may be part of its letter or follow it, as some systems write it.
    forms = {
        normalize(form, key): label for key, label in merged.items() for form in ("NFC", "NFD")
    }
    merged |= {key: label for key, label in forms.items() if key not in by_key}
    return replace(column, merged=tuple(sorted(merged.items())), seen=seen)


def _among(table: Table, value: exp.Expr, labels: Iterable[Label]) -> exp.Expr:
    """The value where it is like one of the labels, and NULL elsewhere."""
    keys = dict.fromkeys((key_of(label) for label in labels if isinstance(label, str)), "")
    if not keys:
        return exp.cast(exp.null(), "TEXT")
    text = table.sql(value)
    found = dialect_named(table.dialect).looked_up(text, keys, "NULL")
    return exp.Var(this=f"CASE WHEN {found} IS NOT NULL THEN {text} END")


@dataclass(frozen=True)
class Unseen:
    """The values of one column that the fit never saw."""

    column: Column
    counts: Counts
    n_rows: int
    lacks_named: bool
    """Whether a category that the rules name is in none of the rows: it may have been renamed."""

    @property
    def is_shift(self) -> bool:
        """Whether there are enough to matter, and more than rare categories would explain."""
        singletons = self.column.seen.singletons if self.column.seen else 0
        rows, usual = self.counts.total(), 2 * singletons * self.n_rows
        matters = rows >= MIN_UNSEEN_SHARE * self.n_rows or self.lacks_named
        return matters and rows > usual + 3 * usual**0.5

    def refuse_codes(self) -> None:
        """Numbers where the fit saw only words are codes without their labels."""
        column, labels = self.column, self.counts
        had_words = column.kind == "text" and column.seen and not column.seen.has_numbers
        are_codes = all(re.fullmatch(r"-?\d+(\.0)?", str(label)) for label in labels)
        if had_words and are_codes and 2 * labels.total() > self.n_rows:
            raise retyped(column, f"codes such as {min(labels)} in place of the labels")

    def __str__(self) -> str:
        rows, values = self.counts.total(), [value for value, _ in self.counts.most_common()]
        share = f"{rows:,} of {self.n_rows:,} rows {'has' if rows == 1 else 'have'} a value"
        return f"{share} of {self.column.name!r} that the fit never saw: {listed(values, 3)}."


def unseen_among(column: Column, labels: Counts, n_rows: int) -> list[Unseen]:
    """Given the rows of each label, those that are new, if there are any."""
    new = Counter({label: n for label, n in labels.items() if n and column.is_new(label)})
    lacks_named = any(not labels[label] for _, label in column.merged)
    return [Unseen(column, new, n_rows, lacks_named)] if new else []


def label_of(cell: Any, column: Column) -> str:
    try:
        return category(cell, *column.known)
    except ValueError:
        problem = f"Column {column.name!r} holds {cell!r}, which may mean one of several categories"
        raise DidoError(f"{problem}. Write it as text, exactly as the fit's table did.") from None


def checked_expressions(
    table: Table, columns: Sequence[Column]
) -> tuple[dict[str, exp.Expr], list[Unseen]]:
    """What `expressions` gives, once a count of the categories has shown that none is in doubt."""
    found = needed_names(columns, table.fields)
    values = {c.name: typed_value(table, name, c) for name, c in found.items()}
    counted, sizes = {}, {}
    for column in columns:
        seen = column.seen
        if column.levels or (seen and seen.digests is not None):
            counted[column.name] = values[column.name]
        elif seen and seen.twins:
            counted[column.name] = _among(table, values[column.name], dict(seen.twins))
        sizes[column.name] = len(column.levels) or (seen.n_categories if seen else 0) + 1
    counts, unseen = count_values(table, counted, sizes), []
    for name, column in found.items():
        if (cells := counts.get(column.name)) is not None:
            labels: Counts = Counter()
            is_typed = table.fields[name].kind == "number"
            for cell, rows in cells.items():
                is_text = column.kind == "text" and cell is not None
                typed = float(cell) if is_text and is_typed and not cell.endswith(".0") else cell
                labels[label_of(typed, column) if is_text else cell] += rows
            unseen += unseen_among(column, labels, cells.total())
            is_whole = len(cells) < MAX_COUNTED and (not column.seen or column.seen.digests)
            if is_whole and labels == cells:
                # Looking up would take time and change nothing.
                column = replace(column, merged=())
        values[column.name] = recoded(table, column, values[column.name])
    return values, unseen
