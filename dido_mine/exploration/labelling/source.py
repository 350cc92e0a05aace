"""The rows of a source that one round needs, however large the source is."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import pyarrow as pa
from sqlglot import exp

from dido_connectors.errors import DidoError, find_name, option
from dido_connectors.table import Table
from dido_mine.data.apply_schema import expressions
from dido_mine.data.experiences import Experiences
from dido_mine.data.frames import drawn_cases
from dido_mine.data.sums import seeded_hash
from dido_mine.exploration.labelling.rounds import SAMPLE_ROWS
from dido_mine.exploration.labelling.sheet import LabelsFile
from dido_mine.options import FitOptions
from dido_mine.rules.schema import Schema
from dido_mine.rules.sql import literal

MAX_KNOWN = 5_000
"""The most labels that are taken from the source itself."""


class Drawn(NamedTuple):
    rows: Experiences
    """The first `n_sampled` are an even sample, in random order."""
    n_sampled: int
    n_pool: int
    ids: list[int]
    cells: pa.Table
    """As text."""
    known: list[str]
    """The label that the source has for each row, if any."""
    places: dict[int, int]
    """The row of each of the file's identifiers that the source has."""
    notes: list[str]


def draw(
    table: Table, schema: Schema, options: FitOptions, file: LabelsFile, n_wanted: int
) -> Drawn:
    names = [name for name, field in table.fields.items() if field.kind and name != options.target]
    keys = sorted([find_name(key, names) for key in options.key] or names)
    # A source that has gained a column still has the rows that the file knows by the others.
    earlier = [name for name in keys if name.strip() in file.header]
    ids = {entry.id for entry in file.entries if entry.id is not None}
    positions, notes = _positions(table, [keys, earlier], ids), []

    order, unknown = seeded_hash(table, options.seed, 1), exp.cast(exp.null(), "TEXT")
    known = (
        exp.cast(table.value(options.target), "TEXT") if options.target in table.fields else unknown
    )
    n_pool, n_known = table.summarize([exp.Count(this=exp.Star()), exp.Count(this=known.copy())])
    if n_known == n_pool:
        notes.append(
            f"Ignored the source's own {options.target}, which is full. fit learns from it."
        )
        known, n_known = unknown, 0
    share = (SAMPLE_ROWS + len(positions) + n_wanted) / n_pool
    wanted: exp.Condition = order < literal(share)
    if n_known:
        has_label = known.is_(exp.null()).not_()
        wanted = wanted.or_(has_label.and_(order < literal(MAX_KNOWN / n_known)))
    if positions:
        wanted = wanted.or_(table.position.isin(*map(literal, positions.values())))

    own = {"order": order, "id": _identity(table, keys), "position": table.position, "known": known}
    values = {f"value {n}": v for n, v in expressions(table, schema.features).items()}
    texts = {f"cell {name}": exp.cast(table.value(name), "TEXT") for name in names}
    drawn = table.draw(own | values | texts, wanted).sort_by("order")
    features = drawn.select(list(values)).rename_columns([c.name for c in schema.features])
    cells = drawn.select(list(texts)).rename_columns(names)
    lists = drawn.select(list(own)).to_pydict()
    if options.key and len(set(lists["id"])) < len(drawn.group_by(list(texts)).aggregate([])):
        problem = f"Rows that differ share one value of {option('key')}."
        raise DidoError(f"{problem} Give columns that tell all rows apart, or leave it out.")
    places = {position: place for place, position in enumerate(lists["position"])}
    return Drawn(
        rows=Experiences.unanswered(
            drawn_cases(features, schema.features), len(drawn), schema.features
        ),
        n_sampled=sum(each < share for each in lists["order"]),
        n_pool=n_pool,
        ids=lists["id"],
        cells=cells,
        known=[(label or "").strip() for label in lists["known"]],
        places={id_: places[position] for id_, position in positions.items()},
        notes=notes,
    )


def _identity(table: Table, names: Sequence[str]) -> exp.Expr:
    return exp.cast(exp.Floor(this=table.row_hash(0, names) * literal(2.0**52 - 1)), "BIGINT")


def _positions(table: Table, keys: Sequence[Sequence[str]], ids: Collection[int]) -> dict[int, int]:
    """Of a row of the source for each identifier, by the first of the keys that finds one."""
    found: dict[int, int] = {}
    for names in dict.fromkeys(map(tuple, filter(None, keys))):
        if wanted := sorted(set(ids) - found.keys()):
            identity = _identity(table, names)
            key = exp.case().when(identity.isin(*map(literal, wanted)), identity)
            found |= dict(table.aggregate([key, exp.Min(this=table.position)], 1, None))
    return {id_: position for id_, position in found.items() if id_ is not None}
