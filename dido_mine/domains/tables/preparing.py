"""From an opened table and the user's question to a schema and a domain to learn from."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dido_connectors.errors import DidoError, find_name
from dido_connectors.table import Table
from dido_mine.domains.reading.survey import survey
from dido_mine.domains.reading.target import find_outcome
from dido_mine.domains.tables.table import TableDomain
from dido_mine.network.cases import Label
from dido_mine.network.schema import Schema


def prepare(
    table: Table,
    target: str,
    *,
    ignore: Sequence[str] = (),
    positive: Label | None = None,
    weight: str | None = None,
    group: str | None = None,
    test_where: str | None = None,
    holdout: float = 0,
    seed: int = 0,
    **uses: Any,
) -> tuple[Schema, TableDomain]:
    """`uses` are the other options of `survey`."""
    weight, group = (None if n is None else find_name(n, table.fields) for n in (weight, group))
    roles = [name for name in (weight, group) if name is not None]
    if find_name(target, table.fields) in roles:
        raise DidoError(f"The target {target!r} cannot also be the weight or the group.")
    left_out = [*ignore, *roles]
    schema = replace(survey(table, target, ignore=left_out, **uses), weight=weight, group=group)
    if group is not None and test_where is not None:
        note = f"--test-where alone decides the sides, so one {group} may be on both."
        schema = replace(schema, notes=(*schema.notes, note))

    domain = TableDomain(table, schema, holdout=holdout, seed=seed, test_where=test_where)
    chosen = None if positive is None else find_outcome(positive, domain.outcomes)
    if chosen is not None and len(domain.outcomes) > 2:
        schema = replace(schema, target=replace(schema.target, positive=chosen))
        domain = TableDomain(table, schema, holdout=holdout, seed=seed, test_where=test_where)
    return schema, domain
