"""The rules nested, each premise written once: the shortest form to read."""

from collections.abc import Iterator

from dido_mine.export.printed.listing import Clause
from dido_mine.export.printed.page import page
from dido_mine.rules.network import History, Network, Rule
from dido_mine.rules.schema import Schema


def render(schema: Schema, network: Network, history: History) -> str:
    return page(schema, network, history, clauses(network.root))


def clauses(rule: Rule, depth: int = 0) -> Iterator[Clause]:
    for place, exception in enumerate(rule.exceptions):
        yield Clause(place == 0, exception.conditions, depth, decides=not exception.exceptions)
        if exception.exceptions:
            yield from clauses(exception, depth + 1)
    yield Clause(first=not rule.exceptions, depth=depth)
