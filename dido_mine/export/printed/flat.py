"""The rules as one ordered list of whole conjunctions, of which the first match decides."""

from dido_mine.export.printed.listing import Clause
from dido_mine.export.printed.page import page
from dido_mine.export.words.definitions import definitions
from dido_mine.rules.network import History, Network
from dido_mine.rules.schema import Schema


def render(schema: Schema, network: Network, history: History) -> str:
    clauses = (
        Clause(place == 0, conditions) for place, conditions in enumerate(definitions(network.root))
    )
    return page(schema, network, history, clauses)
