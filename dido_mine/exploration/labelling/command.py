"""The `label` command's job: matching a labels file with its source, and adding the next rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dido_connectors.errors import DidoError, find_name, listed
from dido_connectors.remote.addresses import engine_of
from dido_connectors.sources import open_table
from dido_connectors.spelling import Spelling, read_cell
from dido_mine.data.experiences import Experiences
from dido_mine.data.frames import frame_cases
from dido_mine.data.infer_schema import expecting_uses, infer_schema
from dido_mine.data.repeats import cell_hashes
from dido_mine.exploration.labelling.rounds import ONE_IN, SKIPS, Round
from dido_mine.exploration.labelling.sheet import (
    CHOSEN,
    PICK,
    RANDOM,
    ROW,
    Entry,
    LabelsFile,
    meanings,
)
from dido_mine.exploration.labelling.source import Drawn, draw
from dido_mine.formatting import plural, value_words
from dido_mine.model import Model
from dido_mine.options import FitOptions
from dido_mine.rules.network import Categories, Label, Mask, Values, is_missing
from dido_mine.rules.schema import Column, Schema, key_of

MAX_NAMED = 12
MAX_MISPLACED = 0.2
"""If more of the lines are unlike their rows, the sheet's columns have come apart."""


class Result(NamedTuple):
    model: Model | None
    """None until there is a label."""
    n_added: int
    n_waiting: int
    """Earlier rows that have no label."""
    notes: Sequence[str]


def label_round(options: FitOptions, path: Path, n_rows: int) -> Result:
    file, reading = LabelsFile.read(path, options.target), options.reading()
    reading["key"] = options.key if engine_of(options.source) else ()
    with open_table(options.source, expect=expecting_uses(options, False), **reading) as table:
        if clash := {ROW, PICK} & table.fields.keys():
            raise DidoError(f"The source has a column {min(clash)!r}. Give the pool without it.")
        with suppress(DidoError):
            options = replace(options, target=find_name(options.target, table.fields))
        schema = infer_schema(table, options, has_target=False)
        drawn = draw(table, schema, options, file, n_rows)
        matching = _Matching(schema, options, file, drawn)
        this = matching.round()
        model = this.model(table, options.provenance()["population"]) if this.labels else None
    chosen, at_random = this.choose(n_rows)
    picks = {drawn.ids[row]: (row, CHOSEN) for row in chosen.tolist()}
    picks |= {drawn.ids[row]: (row, RANDOM) for row in at_random.tolist()}
    if picks:
        names = drawn.cells.column_names
        lines = (
            (id_, pick, {name: drawn.cells[name][row].as_py() or "" for name in names})
            for id_, (row, pick) in sorted(picks.items())
        )
        file.add(names, lines)
    notes = [*(() if model else schema.notes), *drawn.notes, *matching.notes()]
    return Result(model, len(picks), sum(entry.label in SKIPS for entry in file.entries), notes)


class _Matching:
    """The file's lines among the drawn rows. Those that the source lacks come after them."""

    def __init__(self, schema: Schema, options: FitOptions, file: LabelsFile, drawn: Drawn) -> None:
        self._schema, self._options, self._file, self._drawn = schema, options, file, drawn
        self._shared = [c.name for c in schema.features if c.name.strip() in file.header]
        self._is_lost = np.array([entry.id not in drawn.places for entry in file.entries], bool)
        if self._is_lost.all() and file.entries and 2 * len(self._shared) < len(schema.features):
            raise DidoError(f"{file.path} holds labels for another table. Name a new file.")
        after = len(drawn.rows) - 1 + self._is_lost.cumsum()
        lines = zip(file.entries, after.tolist(), strict=True)
        self._rows = [drawn.places.get(-1 if e.id is None else e.id, n) for e, n in lines]
        self._typed = _from_cells(file.entries, schema.features)
        self._meant, self._doubts = meanings([*(e.label for e in file.entries), *drawn.known])
        if not options.key:
            self._refuse_misplaced()

    def _refuse_misplaced(self) -> None:
        found = np.flatnonzero(~self._is_lost)
        typed, stored = self._typed[found], self._drawn.rows[np.array(self._rows, np.intp)[found]]
        same, different = np.zeros((2, len(found)))
        for name in set(self._shared) - stored.times:
            is_legible = ~is_missing(typed.cases[name])
            is_same = _are_alike(typed.cases[name], stored.cases[name])
            same, different = same + (is_legible & is_same), different + (is_legible & ~is_same)
        # A spreadsheet may spoil one column, but not most of them.
        is_misplaced = (different > 1) & (2 * different >= same)
        if is_misplaced.sum() > MAX_MISPLACED * len(found):
            line = self._file.entries[found[is_misplaced.argmax()]].line
            raise DidoError(
                f"Line {line:,} of {self._file.path}, and many others, hold another row than their "
                f"{ROW} names. If only some columns were sorted, undo that. Or empty {ROW}'s cells."
            )

    @cached_property
    def _labels(self) -> dict[int, Label]:
        meant, first = self._meant, dict[int, Entry]()
        labels = {row: meant[text] for row, text in enumerate(self._drawn.known) if text in meant}
        for entry, row in zip(self._file.entries, self._rows, strict=True):
            if entry.label in meant:
                if meant[(other := first.setdefault(row, entry)).label] != meant[entry.label]:
                    both = (
                        f"Lines {other.line:,} and {entry.line:,} of {self._file.path} are one row"
                    )
                    raise DidoError(
                        f"{both}, labelled {other.label!r} and {entry.label!r}. Keep one."
                    )
                labels[row] = meant[entry.label]
        return labels

    def round(self) -> Round:
        drawn, lost = self._drawn, self._typed[self._is_lost]
        rows, ids = drawn.rows + lost, np.append(drawn.ids, -1 - np.arange(len(lost)))
        is_asked, is_random, is_reserved, may_ask = np.zeros((4, len(rows)), np.bool_)
        is_asked[[*self._rows, *self._labels]] = True
        is_random[self._rows] = [entry.is_random for entry in self._file.entries]
        is_reserved[ONE_IN - 1 : drawn.n_sampled : ONE_IN] = True

        # Copies of a row share its identifier. They are asked about once, but count as often as
        # they are drawn at random.
        asked = dict(zip(ids[is_asked].tolist(), np.flatnonzero(is_asked).tolist(), strict=True))
        draws: Counter[int] = Counter()
        for id_ in ids[is_reserved].tolist():
            if id_ not in asked:
                break
            draws[asked[id_]] += 1
        repeats = (draws - Counter(np.flatnonzero(is_random).tolist())).elements()
        for side in (is_reserved, ~is_reserved):
            may_ask[np.flatnonzero(side)[np.unique(ids[side], return_index=True)[1]]] = True
        cells = cell_hashes(replace(rows, cases={n: rows.cases[n] for n in self._shared}))
        may_ask &= ~np.isin(ids, ids[is_asked])
        may_ask &= ~np.isin(cells, cells[len(drawn.rows) :])
        return Round(
            schema=self._schema,
            rows=rows,
            n_sampled=drawn.n_sampled,
            n_pool=drawn.n_pool,
            is_reserved=is_reserved,
            is_asked=is_asked,
            is_random=is_random,
            labels=self._labels,
            options=self._options,
            may_ask=may_ask,
            repeats=[row for row in repeats if row in self._labels],
        )

    def notes(self) -> Iterator[str]:
        file = self._file
        if counts := Counter(self._labels.values()).most_common():
            named = ", ".join(f"{value_words(label)} {n:,}" for label, n in counts[:MAX_NAMED])
            yield f"Labels: {named}{', ...' * (len(counts) > MAX_NAMED)}."
        if n_lost := int(self._is_lost.sum()):
            yield f"Not found in the source, and so read from {file.path}: {plural(n_lost, 'row')}."
        unseen = [c.name for c in self._schema.features if c.name not in self._shared]
        if unseen and file.header:
            yield f"{file.path} has no column {listed(unseen, 4)}. Add it to see it in new rows."
        lines = [(f"Line {entry.line:,} of {file.path}", entry.label) for entry in file.entries]
        lines += [("The source", label) for label in dict.fromkeys(self._drawn.known)]
        for where, label in [line for line in lines if line[1] in self._doubts][:MAX_NAMED]:
            yield (
                f"{where} says {label!r}. Did you mean {self._doubts[label]!r}? That row is left "
                "out for now. A label that three rows have is taken as it is."
            )


def _are_alike(typed: Values, stored: Values) -> Mask:
    """But for the digits and the zeros that a spreadsheet drops."""
    if not isinstance(typed, Categories):
        return np.isclose(typed, np.asarray(stored), rtol=0.01, atol=0.01)
    assert isinstance(stored, Categories)
    first, second = (
        np.array([*(key_of(str(label)) for label in each.labels), ""])[each.codes]
        for each in (typed, stored)
    )
    return first == second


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
