"""The `label` command's job: one round, from a source of any size and a labels file."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from sqlglot import exp

from dido_connectors.errors import DidoError, find_name
from dido_connectors.remote.addresses import engine_of
from dido_connectors.sources import open_table
from dido_connectors.spelling import Spelling, read_cell
from dido_connectors.table import Table
from dido_mine.data.apply_schema import expressions
from dido_mine.data.experiences import Experiences
from dido_mine.data.frames import drawn_cases, frame_cases
from dido_mine.data.infer_schema import expecting_uses, infer_schema
from dido_mine.data.repeats import cell_hashes
from dido_mine.data.table import seeded_hash
from dido_mine.exploration.labelling.rounds import ONE_IN, SAMPLE_ROWS, Round
from dido_mine.exploration.labelling.sheet import (
    CHOSEN,
    PICK,
    RANDOM,
    ROW,
    SKIPS,
    Entry,
    LabelsFile,
    meanings,
)
from dido_mine.formatting import plural
from dido_mine.model import Model
from dido_mine.options import FitOptions
from dido_mine.rules.schema import Column, Schema
from dido_mine.rules.sql import literal

MAX_KNOWN = 5_000
"""The most labels that are taken from the source itself."""
MAX_QUERIES = 10


class Outcome(NamedTuple):
    model: Model | None
    """None until there is a label."""
    n_added: int
    n_waiting: int
    """Earlier rows that have no label."""
    notes: Sequence[str]


class _Drawn(NamedTuple):
    """Rows of the source. The first `n_sampled` are an even sample, in random order."""

    rows: Experiences
    n_sampled: int
    n_pool: int
    ids: list[int]
    cells: pa.Table
    """As text."""
    known: list[str]
    """The label that the source has for each row, if any."""


def label_round(options: FitOptions, path: Path, n_rows: int) -> Outcome:
    file, reading = LabelsFile.read(path, options.target), options.reading()
    reading["key"] = options.key if engine_of(options.source) else ()
    with open_table(options.source, expect=expecting_uses(options, False), **reading) as table:
        if clash := {ROW, PICK} & table.fields.keys():
            raise DidoError(f"The source has a column {min(clash)!r}. Give the pool without it.")
        with suppress(DidoError):
            options = replace(options, target=find_name(options.target, table.fields))
        schema, notes = infer_schema(table, options, has_target=False), list[str]()
        names = [n for n, field in table.fields.items() if field.kind and n != options.target]
        keys = [find_name(key, names) for key in options.key] or names
        identity = _identity(table, keys)
        # A source that has gained a column still has the rows that the file knows by the others.
        earlier = [name for name in keys if name.strip() in file.header]
        positions = _positions(table, [keys, earlier], {e.id for e in file.entries} - {None})
        drawn, places = _draw(table, schema, options, names, identity, positions, n_rows, notes)
        this, n_waiting = _round(schema, options, file, drawn, places, notes)
        model = this.model(table, options.provenance()["population"]) if this.labels else None
    chosen, at_random = this.choose(n_rows)
    picks = {drawn.ids[row]: (row, CHOSEN) for row in chosen.tolist()}
    picks |= {drawn.ids[row]: (row, RANDOM) for row in at_random.tolist()}
    if picks:
        cells = drawn.cells
        file.add(
            names,
            (
                (id_, pick, {name: cells[name][row].as_py() or "" for name in names})
                for id_, (row, pick) in sorted(picks.items())
            ),
        )
    return Outcome(model, len(picks), n_waiting, notes if model else [*schema.notes, *notes])


def _identity(table: Table, names: Sequence[str]) -> exp.Expr:
    return exp.cast(exp.Floor(this=table.row_hash(0, names) * literal(2.0**52 - 1)), "BIGINT")


def _positions(table: Table, keys: Sequence[Sequence[str]], ids: set[Any]) -> dict[int, int]:
    """Of a row of the source for each identifier, by the first of the keys that finds one."""
    found: dict[int, int] = {}
    for names in dict.fromkeys(map(tuple, filter(None, keys))):
        if wanted := sorted(ids - found.keys()):
            identity = _identity(table, names)
            key = exp.case().when(identity.isin(*map(literal, wanted)), identity)
            found |= dict(table.aggregate([key, exp.Min(this=table.position)], 1, None))
    return {id_: position for id_, position in found.items() if id_ is not None}


def _draw(
    table: Table,
    schema: Schema,
    options: FitOptions,
    names: Sequence[str],
    identity: exp.Expr,
    positions: dict[int, int],
    n_wanted: int,
    notes: list[str],
) -> tuple[_Drawn, dict[int, int]]:
    """With the place among the drawn rows of each identifier of `positions`."""
    order, known = seeded_hash(table, options.seed, 1), exp.cast(exp.null(), "TEXT")
    if options.target in table.fields:
        known = exp.cast(table.value(options.target), "TEXT")
    n_pool, n_known = table.summarize([exp.Count(this=exp.Star()), exp.Count(this=known.copy())])
    if n_known == n_pool:
        notes.append(
            f"Ignored the source's own {options.target}, which is full. fit learns from it."
        )
        known, n_known = exp.cast(exp.null(), "TEXT"), 0
    share = (SAMPLE_ROWS + len(positions) + n_wanted) / n_pool
    wanted: exp.Condition = order < literal(share)
    if n_known:
        has_label = known.is_(exp.null()).not_()
        wanted = wanted.or_(has_label.and_(order < literal(MAX_KNOWN / n_known)))
    if positions:
        wanted = wanted.or_(table.position.isin(*map(literal, positions.values())))
    values = expressions(table, schema.features)
    columns = {"order": order, "id": identity, "position": table.position, "known": known}
    columns |= {f"value {n}": value for n, value in enumerate(values.values())}
    columns |= {f"cell {n}": exp.cast(table.value(name), "TEXT") for n, name in enumerate(names)}
    drawn = table.draw(columns, wanted).sort_by("order")
    features = drawn.select(range(4, 4 + len(values))).rename_columns(list(values))
    rows = Experiences.unanswered(
        drawn_cases(features, schema.features), len(drawn), schema.features
    )
    cells = drawn.select(range(4 + len(values), len(columns))).rename_columns(list(names))
    n_sampled = sum(each < share for each in drawn["order"].to_pylist())
    places = {position: place for place, position in enumerate(drawn["position"].to_pylist())}
    labels = [(label or "").strip() for label in drawn["known"].to_pylist()]
    result = _Drawn(rows, n_sampled, n_pool, drawn["id"].to_pylist(), cells, labels)
    return result, {id_: places[position] for id_, position in positions.items()}


def _round(
    schema: Schema,
    options: FitOptions,
    file: LabelsFile,
    drawn: _Drawn,
    places: dict[int, int],
    notes: list[str],
) -> tuple[Round, int]:
    """With the number of the file's rows that have no label."""
    lost = [entry for entry in file.entries if entry.id not in places]
    rows = drawn.rows + _from_cells(lost, schema.features) if lost else drawn.rows
    if lost:
        count = plural(len(lost), "row")
        notes.append(
            f"The source no longer has {count} of {file.path}, so they are read from there."
        )
    lines = {entry.line: len(drawn.rows) + n for n, entry in enumerate(lost)}
    meant, doubts = meanings([*(entry.label for entry in file.entries), *drawn.known])
    labels = {row: meant[label] for row, label in enumerate(drawn.known) if label in meant}
    is_asked, is_random = np.zeros((2, len(rows)), np.bool_)
    is_asked[list(labels)] = True
    labelled: dict[int, Entry] = {}
    for entry in file.entries:
        row = lines[entry.line] if entry.line in lines else places[entry.id or 0]
        is_asked[row], is_random[row] = True, entry.is_random
        if entry.label in meant:
            if meant[(other := labelled.setdefault(row, entry)).label] != meant[entry.label]:
                both = f"Lines {other.line:,} and {entry.line:,} of {file.path} are one row"
                raise DidoError(f"{both}, labelled {other.label!r} and {entry.label!r}. Keep one.")
            labels[row] = meant[entry.label]
    queries = [
        f"Line {entry.line:,} of {file.path} says {entry.label!r}. Did you mean "
        f"{doubts[entry.label]!r}? It is left out until it is corrected, or typed three times."
        for entry in file.entries
        if entry.label in doubts
    ]
    notes += queries[:MAX_QUERIES]

    # Copies of a row share its identifier, and so are asked about once.
    ids = np.array([*drawn.ids, *(-1 - n for n in range(len(lost)))], np.int64)
    is_open = np.zeros(len(rows), np.bool_)
    is_open[np.unique(ids, return_index=True)[1]] = True
    cells = cell_hashes(rows)
    is_open &= ~np.isin(ids, ids[is_asked]) & ~np.isin(cells, cells[len(drawn.rows) :])
    is_reserved = ids % ONE_IN == 0
    this = Round(
        schema,
        rows,
        drawn.n_sampled,
        drawn.n_pool,
        is_reserved,
        is_asked,
        is_random,
        labels,
        options,
        is_open,
    )
    return this, sum(entry.label in SKIPS for entry in file.entries)


def _from_cells(entries: Sequence[Entry], columns: Sequence[Column]) -> Experiences:
    """A cell that a spreadsheet has made unreadable counts as missing."""

    def readable(cell: str, column: Column) -> str | None:
        with suppress(ValueError, OverflowError):
            read_cell(cell, column.kind, column.spelling)
            return cell or None
        return None

    plain = [replace(column, spelling=Spelling()) for column in columns]
    cells = {
        c.name: pa.array([readable(e.cells[c.name.strip()], c) for e in entries], pa.string())
        for c in plain
    }
    return Experiences.unanswered(frame_cases(pa.table(cells), plain), len(entries), plain)
